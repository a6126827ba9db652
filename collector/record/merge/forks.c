#include "record/merge/forks.h"

#include "util/clock.h"

/* Each is a copy of an address space, so a client must not be able to pile them up. */
enum { MOST_SNAPSHOTS = 4096 };

struct mp_forks {
    GHashTable *by_token;
};

void mp_fork_snapshot_free(struct mp_fork_snapshot *snapshot)
{
    if (snapshot)
        mp_inheritance_discard(snapshot->inheritance);
    g_free(snapshot);
}

static void free_value(void *snapshot)
{
    mp_fork_snapshot_free(snapshot);
}

struct mp_forks *mp_forks_open(void)
{
    struct mp_forks *forks = g_new(struct mp_forks, 1);
    forks->by_token = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_value);
    return forks;
}

void mp_forks_close(struct mp_forks *forks)
{
    g_hash_table_destroy(forks->by_token);
    g_free(forks);
}

void mp_forks_begin(struct mp_forks *forks, uint64_t token, struct mp_tracked_process *parent,
                    enum mp_request request)
{
    if (g_hash_table_contains(forks->by_token, &token) ||
        g_hash_table_size(forks->by_token) >= MOST_SNAPSHOTS)
        return;
    struct mp_fork_snapshot *snapshot = g_new(struct mp_fork_snapshot, 1);
    *snapshot = (struct mp_fork_snapshot){.token = token,
                                          .inheritance = mp_inheritance_new(parent),
                                          .parent_row = parent->row.id,
                                          .owner = parent->owner.uid,
                                          .request = request,
                                          .made_ns = mp_now_ns()};
    mp_inheritance_watch(snapshot->inheritance, parent);
    g_hash_table_insert(forks->by_token, &snapshot->token, snapshot);
}

void mp_forks_end(struct mp_forks *forks, uint64_t token, const struct mp_tracked_process *parent,
                  bool failed)
{
    struct mp_fork_snapshot *snapshot = g_hash_table_lookup(forks->by_token, &token);
    if (!snapshot || snapshot->parent_row != parent->row.id)
        return;
    mp_inheritance_unwatch(snapshot->inheritance);
    if (failed)
        g_hash_table_remove(forks->by_token, &token);
}

struct mp_fork_snapshot *mp_forks_claim(struct mp_forks *forks, uint64_t token, uid_t claimant)
{
    struct mp_fork_snapshot *snapshot = g_hash_table_lookup(forks->by_token, &token);
    /* A parent that was root at its hello may have changed user since. */
    if (!snapshot || snapshot->inheritance->watched ||
        (claimant != snapshot->owner && claimant != 0 && snapshot->owner != 0))
        return NULL;
    g_hash_table_steal(forks->by_token, &token);
    return snapshot;
}

static gboolean is_older(void *token, void *snapshot, void *before_ns)
{
    (void)token;
    return ((struct mp_fork_snapshot *)snapshot)->made_ns < *(uint64_t *)before_ns;
}

unsigned mp_forks_expire(struct mp_forks *forks, uint64_t before_ns)
{
    return g_hash_table_foreach_remove(forks->by_token, is_older, &before_ns);
}
