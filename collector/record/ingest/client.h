/* client.h: one running program image, and the draining of its rings. */
#ifndef MP_CLIENT_H
#define MP_CLIENT_H

#include "record/ingest/perf_ring.h"
#include "record/ingest/ring_mapping.h"

struct mp_client {
    struct mp_collector *collector;
    uint32_t stream, generation;
    uint64_t token; /* 0 without the library */
    char name[MP_NAME_BYTES];
    struct mp_credentials owner;
    pid_t pid;        /* as we see it; 0 where it is hidden from us */
    bool foreign_ids; /* the process sees other ids than we do */
    bool is_remote;   /* the stream transport; its connection tells when it ends */
    int pidfd, memory_fd;
    struct mp_watch exit_watch;
    bool has_small_file_limit; /* too small for an arena */

    struct mp_shared_memory *arena; /* the merge unmaps it, after the END parcel */
    struct mp_ring_mapping slots;
    GArray *slot_tails;      /* our own copies: the client can write to the arena */
    GHashTable *rings;       /* by inner thread id */
    GHashTable *new_threads; /* inner thread id to the time by which it should have events */
    GHashTable *waiters;     /* by inner thread id; see waitlist.h */
    uint64_t closed_rings_seen;
    struct mp_tier tiers[MP_MAX_TIERS];
    unsigned brief_threads; /* how many in a row have ended with an almost empty ring */

    uint64_t start_ns, next_exec_check_ns;
    unsigned unsampled_threads, misses; /* without the library: counted only if it never comes */
    bool was_active, was_sampled, was_reported, is_garbled;
    bool lacks_room; /* for its slots, in our address space */
    bool was_heard;  /* the stream transport has sent more than its hello */
};

/* Takes over what *start owns, and ends the client that had the same process before. */
struct mp_client *mp_client_begin(struct mp_collector *collector, struct mp_stream_start *start);
enum mp_client_end { MP_CLIENT_GONE, MP_CLIENT_REPLACED };
void mp_client_end(struct mp_client *client, enum mp_client_end how);

/* Valid until the next call. NULL if there is no such slot, or no room for it; the client is then
 * ended in this pass. */
struct mp_ring *mp_client_slot(struct mp_client *client, uint32_t index);

/* One pass: drains, and ends the client if its image is gone. */
void mp_client_serve(struct mp_client *client);
/* What is due about once a second. */
void mp_client_do_chores(struct mp_client *client);
void mp_client_send_usage(struct mp_client *client);
/* what_was_wrong is NULL if the merge has reported it already. */
void mp_client_reject(struct mp_client *client, const char *what_was_wrong);
/* False once it is known to have exited, or to run another program. */
bool mp_client_has_image(const struct mp_client *client);
bool mp_client_is_sampling(const struct mp_client *client);

#endif
