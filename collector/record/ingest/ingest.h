/* ingest.h: the collector's state, for the files of this folder. Two threads take turns at it under
 * the lock. One is woken by descriptors and timeouts, and the other by a futex in the control page,
 * which a client wakes when its ring is filling up. Neither ever waits for the merge, a client or
 * the disk. */
#pragma once

#include "record/ingest/budget.h"
#include "record/ingest/collector.h"
#include "record/merge/merger.h"

struct mp_client;

/* A descriptor in the epoll set. A pass first notes which are ready, and acts afterwards. */
struct mp_watch {
    bool is_ready;
    bool only_hangup; /* only a hang-up counts as ready, and not mere data */
};

/* Descriptors that came over the socket. The receiver owns them. */
struct mp_descriptors {
    int fds[MP_MAX_EVENTS];
    size_t count;
    bool were_dropped; /* by the kernel, as we had no free numbers for them */
};

struct mp_collector {
    struct mp_collector_options options;
    const struct mp_plan *plan;
    struct mp_writer *writer;
    struct mp_merger *merger;
    char *capture_path, *wait_count_path;

    GMutex lock;
    GThread *poller, *futex_waiter;
    int listener, epoll, done_fd, idle_event, wait_count_fd;
    int wake_fd;       /* an eventfd that wakes the poller */
    int pending_epoll; /* the connections whose first message has yet to come */
    struct mp_watch listener_watch;
    struct mp_control_page *control;
    int control_fd;
    struct mp_clock clock;
    struct mp_round *round; /* what the current pass has found */

    GQueue connections;
    GHashTable *clients;           /* by stream number */
    GHashTable *by_token, *by_pid; /* the same clients; not all have both */
    GHashTable *expected;          /* processes that should say hello, by pid */
    GHashTable *recent_pids;       /* ended in this pass, perhaps before their fork was drained */
    GHashTable *unfollowed_pids;   /* counted as lost already */
    GPtrArray *cpu_rings;
    struct mp_budget budget;                   /* our own, with the rings that we have mapped */
    struct mp_budget root_budget, user_budget; /* without rings; they size a client's tiers */
    GArray *family;                            /* of the process that we attached to, or NULL */
    struct mp_usage total;                     /* as the kernel counts it, followed or not */
    uint64_t closed_rings;
    unsigned brief_threads; /* see first_sample.h */
    uint32_t last_stream;

    bool paused, closing;
    enum mp_collector_end end;
    uint64_t start_ns, resume_at_ns, last_client_ns, on_time_since_ns, next_periodic_ns;
    uint64_t submitted_ns; /* when the last round went to the merge */
    unsigned sleep_ms;
};

void mp_ingest_watch(struct mp_collector *collector, int fd, struct mp_watch *watch);
/* Also unwatches it, which close alone does not do while the client still has the file. */
void mp_ingest_close_watched(struct mp_collector *collector, int fd);
void mp_descriptors_close(struct mp_descriptors *descriptors);
/* Whether the kernel's name for an open file matches a glob pattern. */
bool mp_descriptor_is_named(int fd, const char *pattern);

/* visit may end its client. */
void mp_ingest_each_client(struct mp_collector *collector, void (*visit)(struct mp_client *));

/* Adds the chunk to the current round, which takes it over. */
void mp_ingest_add(struct mp_collector *collector, struct mp_chunk *chunk);
void mp_ingest_add_copy(struct mp_collector *collector, enum mp_chunk_kind kind, uint32_t stream,
                        int32_t owner, const void *data, size_t bytes);

bool mp_ingest_admits(const struct mp_collector *collector, uid_t user);
void mp_ingest_warn_of_late_start(const struct mp_collector *collector, const char *program);
void mp_ingest_set_paused(struct mp_collector *collector, bool paused);
