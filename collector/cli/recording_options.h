/* recording_options.h: what `run` and `collect` share: their options, and a recording's start and
 * end. */
#ifndef MP_RECORDING_OPTIONS_H
#define MP_RECORDING_OPTIONS_H

#include "cli/command.h"
#include "record/ingest/collector.h"
#include "record/ingest/listener.h"

struct mp_recording_request {
    struct mp_source_options source;
    struct mp_collector_options collector; /* a NULL socket_path asks for a private one */
    char *output;                          /* a pattern; NULL for the default name */
    gboolean force;
    bool renumber; /* take the next free name, even though one was given */
    const char *program, *command;
    pid_t pid; /* for %p */
};

/* Adds the options, which parsing stores in *request. */
void mp_recording_add_options(GOptionContext *context, struct mp_recording_request *request);

struct mp_recording {
    struct mp_plan plan;
    struct mp_listener listener;
    struct mp_writer *writer;
    struct mp_collector *collector;
    char *first_path, *path;
    int signal_fd; /* delivers SIGTERM, SIGINT and SIGHUP */
};

/* Makes this process a collector: it takes over signals, and raises its limits. */
bool mp_recording_start(struct mp_recording *recording, const struct mp_recording_request *request,
                        struct mp_error *err);
/* For a program that has this process's limits: warns if `ulimit -f` leaves the library no room
 * for its shared memory. Returns whether it does. */
bool mp_recording_warn_of_file_limit(const struct mp_recording *recording, const char *program);
/* Returns the signal that came, or 0 once the recording has a reason to end, or -1 once other_fd
 * is readable. other_fd may be -1. */
int mp_recording_wait(struct mp_recording *recording, int other_fd);
/* Goes on in the next free name. */
bool mp_recording_rotate(struct mp_recording *recording, struct mp_error *err);
/* Stops collecting. The writer is still open for last words. */
struct mp_collector_outcome mp_recording_stop(struct mp_recording *recording);
/* Finishes the capture, with a progress line if that is slow. */
bool mp_recording_finish(struct mp_recording *recording, enum mp_collector_end reason,
                         struct mp_error *err);
/* Removes the capture instead. A file that it was to overwrite stays. */
void mp_recording_discard(struct mp_recording *recording);

#endif
