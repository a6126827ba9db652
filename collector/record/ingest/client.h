/* client.h: one running program image, and the draining of its rings. The collector owns its
 * clients. Hold the collector's lock. */
#pragma once

#include "record/ingest/perf_ring.h"
#include "util/foreign_program.h"

enum { MP_MAX_PERF_RINGS = 1 << 15 }; /* of one client */

/* The shared memory has room for every thread that the process may ever have, which is gigabytes.
 * Only the rings in use are mapped, so that the collector fits under a limit on address space. */
struct mp_ring_mapping {
    uint8_t *start; /* NULL for a client without shared memory */
    uint32_t mapped, limit;
};

struct mp_client {
    struct mp_collector *collector;
    uint32_t stream;     /* its number in the merge */
    uint32_t generation; /* how many execs came before it */
    uint64_t token;      /* 0 without the library */
    char name[MP_NAME_BYTES];
    struct mp_credentials owner;
    pid_t pid;        /* as we see it; 0 where it is hidden from us */
    bool foreign_ids; /* the process sees other ids than we do */
    bool is_remote;   /* it uses the stream transport, and ends with its connection */
    int pidfd, memory_fd;
    struct mp_watch exit_watch;
    bool has_small_file_limit; /* too small for the shared memory */
    enum mp_foreign foreign;

    struct mp_shared_memory *shared; /* the merge unmaps it, after the END chunk */
    struct mp_ring_mapping record_rings;
    GArray *record_ring_tails; /* our own copies: the client can write to the shared ones */
    GHashTable *perf_rings;    /* by inner thread id, the one that the client sees */
    GHashTable *new_threads;   /* inner thread id to the time by which it should have events */
    GHashTable *waiters;       /* the threads that lacked room for a ring, by inner id */
    uint64_t closed_rings_seen;
    struct mp_tier tiers[MP_MAX_TIERS];
    unsigned brief_threads; /* how many in a row have ended with an almost empty ring */

    uint64_t start_ns, next_exec_check_ns;
    unsigned unsampled_threads, misses; /* held back while the library may still say hello */
    bool was_active;                    /* since the last periodic work */
    bool was_reported; /* as running without the library, or needs no such warning */
    bool was_sampled, is_corrupt;
    bool lacks_room; /* our address space has no room for its record rings */

    /* With the stream transport. The reports' times are on the client's clock; 0 before any. */
    uint64_t first_report_ns, last_report_ns, last_input_ns;
};

/* Checks that the client's descriptor is sealed shared memory, and maps its first ring. Returns the
 * header, a mapping of MP_SHARED_HEADER_BYTES that the caller owns. NULL with errno set; ENOMEM is
 * our own limit, and anything else the client's fault. */
struct mp_shared_memory *mp_ring_mapping_open(struct mp_ring_mapping *mapping, int fd);

/* Fills MP_MAX_TIERS of them. */
void mp_client_choose_tiers(const struct mp_collector *collector,
                            const struct mp_stream_start *start, struct mp_tier *tiers);
/* Takes over what *start owns, and ends the client that had the same process before. */
struct mp_client *mp_client_begin(struct mp_collector *collector, struct mp_stream_start *start,
                                  const struct mp_tier *tiers);
enum mp_client_end { MP_CLIENT_GONE, MP_CLIENT_REPLACED };
void mp_client_end(struct mp_client *client, enum mp_client_end how);

/* Valid until the next call. NULL if there is no such ring, or no room for it; the client is then
 * ended in this pass. */
struct mp_ring *mp_client_record_ring(struct mp_client *client, uint32_t index);

/* One pass: drains, and ends the client if its image is gone. */
void mp_client_serve(struct mp_client *client);
/* Work that is due about twice a second. */
void mp_client_do_periodic_work(struct mp_client *client);
void mp_client_send_usage(struct mp_client *client);
/* Marks the client as corrupt, to be ended. what_was_wrong is NULL if the merge has reported it
 * already. */
void mp_client_reject(struct mp_client *client, const char *what_was_wrong);
/* False once it is known to have exited, or to run another program. */
bool mp_client_has_image(const struct mp_client *client);
bool mp_client_is_sampling(const struct mp_client *client);
