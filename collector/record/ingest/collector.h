/* collector.h: receives records from programs and the kernel, and passes them through the merge to
 * a writer. It runs threads of its own. Call these functions from one thread. */
#pragma once

#include "memprof_wire.h"
#include "record/source/source.h"
#include "record/write/writer.h"

enum { MP_MAX_CLIENTS = 8192, MP_MAX_ADMITTED_USERS = 16 };

/* Zero means no limit. */
struct mp_collector_options {
    const char *socket_path; /* to a session, NULL means a private one */
    /* A session sets these three itself. */
    bool is_daemon;      /* looks for the clients of an earlier daemon on this socket */
    bool ends_with_tree; /* is done once all its processes have ended */
    bool attaches;       /* its processes were running before, and have no library */

    bool paused;
    uint64_t delay_ns, duration_ns;
    uint64_t max_file_bytes, max_memory_bytes;
    uid_t admitted[MP_MAX_ADMITTED_USERS]; /* besides the collector's own user and root */
    size_t admitted_count;
};

enum mp_collector_end {
    MP_END_NOT_YET,
    MP_END_TREE_GONE,
    MP_END_DURATION,
    MP_END_FILE_LIMIT,
    MP_END_WRITE_FAILED,
    MP_END_CUT_OFF, /* set by the session: `memprof run` itself was killed */
};

struct mp_collector_outcome {
    enum mp_collector_end reason;
    unsigned living_processes;
};

/* The requests of `memprof ctl`. They travel by name. */
enum mp_control_request { MP_CONTROL_START, MP_CONTROL_STOP, MP_CONTROL_STATUS, MP_CONTROL_COUNT };
extern const char *const mp_control_request_names[MP_CONTROL_COUNT];
/* MP_CONTROL_COUNT for an unknown name. */
enum mp_control_request mp_control_request_find(const char *name);

struct mp_collector;

/* Borrows the listener, the plan and the writer. Starts threads, so block signals first. */
struct mp_collector *mp_collector_open(const struct mp_collector_options *options, int listener,
                                       const struct mp_plan *plan, struct mp_writer *writer,
                                       const char *capture_path, struct mp_error *err);
/* Becomes readable when the recording has a reason to end. */
int mp_collector_done_fd(const struct mp_collector *collector);
/* Follows a process from outside unless it says hello soon; at once if no preload can reach it. */
void mp_collector_expect(struct mp_collector *collector, pid_t pid, bool lacks_library);
bool mp_collector_rotate(struct mp_collector *collector, const char *path, struct mp_error *err);
/* Takes the CPU time that the kernel gave for the whole command, at its end. */
void mp_collector_note_total(struct mp_collector *collector, const struct mp_usage *usage);
/* Hands all that is left to the writer. Programs that live on go unrecorded from here. */
struct mp_collector_outcome mp_collector_close(struct mp_collector *collector);
