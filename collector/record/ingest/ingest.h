/* ingest.h: the state of the draining side, for the files of this folder. Two threads take turns
 * at it under the lock: one woken by descriptors and time, the other by the bell. Neither ever
 * waits for the merge, a client or the disk. */
#ifndef MP_INGEST_H
#define MP_INGEST_H

#include "record/ingest/budget.h"
#include "record/ingest/collector.h"
#include "record/ingest/family_cpu_time.h"
#include "record/merge/merger.h"

/* A descriptor in the epoll set. A pass first notes which are ready, and acts afterwards. */
struct mp_watch {
    bool is_ready;
    bool only_hangup; /* readable is routine; ready means that the other side is gone */
};

struct mp_collector {
    struct mp_collector_options options;
    const struct mp_plan *plan;
    struct mp_writer *writer;
    struct mp_merger *merger;
    char *capture_path, *waited_path;

    GMutex lock;
    GThread *poller, *bell_listener;
    int listener, epoll, nudge_fd, done_fd, idle_event, waited_fd;
    int unheard_epoll; /* the connections whose first message has yet to come */
    struct mp_watch listener_watch;
    struct mp_control_page *bell;
    int bell_fd;
    struct mp_clock clock;
    struct mp_round *round;

    GQueue connections;
    GHashTable *clients;           /* by stream number */
    GHashTable *by_token, *by_pid; /* the same clients; not all have both */
    GHashTable *expected;          /* processes that should say hello, by pid */
    GHashTable *recent_pids;       /* ended in this pass, perhaps before their fork was drained */
    GHashTable *unfollowed_pids;   /* counted as lost already */
    GPtrArray *cpu_rings;
    struct mp_budget budget;
    struct mp_family_cpu_time *family; /* of the process that we attached to, or NULL */
    struct mp_usage total;             /* as the kernel counts it, followed or not */
    uint64_t closed_rings;
    unsigned brief_threads; /* see stagger.h */
    uint32_t last_stream;

    bool paused, closing;
    enum mp_collector_end end;
    uint64_t start_ns, resume_at_ns, last_client_ns, punctual_since_ns, next_chores_ns;
    unsigned sleep_ms;
};

void mp_ingest_watch(struct mp_collector *collector, int fd, struct mp_watch *watch);
/* Also unwatches it, which close alone does not do while the client still has the file. */
void mp_ingest_close_watched(struct mp_collector *collector, int fd);

/* A parcel with room for bytes, which is not yet part of the round. */
struct mp_chunk *mp_chunk_new(enum mp_chunk_kind kind, uint32_t stream, int32_t owner,
                              size_t bytes);
void mp_ingest_add(struct mp_collector *collector, struct mp_chunk *parcel);
void mp_ingest_add_copy(struct mp_collector *collector, enum mp_chunk_kind kind, uint32_t stream,
                        int32_t owner, const void *data, size_t bytes);

bool mp_ingest_admits(const struct mp_collector *collector, uid_t user);
void mp_ingest_warn_of_late_start(const struct mp_collector *collector, const char *program);
void mp_ingest_set_paused(struct mp_collector *collector, bool paused);

#endif
