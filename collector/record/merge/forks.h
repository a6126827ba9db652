/* forks.h: snapshots of a parent's address space at a fork, kept until the child's stream begins. A
 * random token names each fork. Use from the merge thread. */
#pragma once

#include "memprof_shared_memory.h"
#include "record/track/tracked_process.h"

struct mp_fork_snapshot {
    uint64_t token;
    struct mp_inheritance *inheritance;
    uint32_t parent_row;
    uid_t owner;
    enum mp_request request;
    uint64_t made_ns;
};

/* The snapshots by token. Free it with g_hash_table_destroy. */
GHashTable *mp_forks_new(void);

void mp_forks_begin(GHashTable *forks, uint64_t token, struct mp_tracked_process *parent,
                    enum mp_request request);
void mp_forks_end(GHashTable *forks, uint64_t token, const struct mp_tracked_process *parent,
                  bool failed);
/* The caller owns the result, which is NULL until the parent's fork has returned. Only the same
 * user, or root, may claim it. */
struct mp_fork_snapshot *mp_forks_claim(GHashTable *forks, uint64_t token, uid_t claimant);
void mp_fork_snapshot_free(void *snapshot); /* accepts NULL */
/* Frees those made before this time, and returns how many children never came. */
unsigned mp_forks_expire(GHashTable *forks, uint64_t before_ns);
