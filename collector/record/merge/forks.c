#include "record/merge/forks.h"

#include "util/clock.h"

/* Each is a copy of an address space, so a client must not be able to pile them up. */
enum { MOST_SNAPSHOTS = 4096 };

void mp_fork_snapshot_free(void *data)
{
    struct mp_fork_snapshot *snapshot = data;
    if (snapshot)
        mp_inheritance_discard(snapshot->inheritance);
    g_free(snapshot);
}

GHashTable *mp_forks_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, mp_fork_snapshot_free);
}

void mp_forks_begin(GHashTable *forks, uint64_t token, struct mp_tracked_process *parent,
                    enum mp_request request)
{
    if (g_hash_table_contains(forks, &token) || g_hash_table_size(forks) >= MOST_SNAPSHOTS)
        return;
    struct mp_fork_snapshot *snapshot = g_new(struct mp_fork_snapshot, 1);
    *snapshot = (struct mp_fork_snapshot){.token = token,
                                          .inheritance = mp_inheritance_new(parent),
                                          .parent_row = parent->row.id,
                                          .owner = parent->owner.uid,
                                          .request = request,
                                          .made_ns = mp_now_ns()};
    mp_inheritance_watch(snapshot->inheritance, parent);
    g_hash_table_insert(forks, &snapshot->token, snapshot);
}

void mp_forks_end(GHashTable *forks, uint64_t token, const struct mp_tracked_process *parent,
                  bool failed)
{
    struct mp_fork_snapshot *snapshot = g_hash_table_lookup(forks, &token);
    if (!snapshot || snapshot->parent_row != parent->row.id)
        return;
    mp_inheritance_unwatch(snapshot->inheritance);
    if (failed)
        g_hash_table_remove(forks, &token);
}

struct mp_fork_snapshot *mp_forks_claim(GHashTable *forks, uint64_t token, uid_t claimant)
{
    struct mp_fork_snapshot *snapshot = g_hash_table_lookup(forks, &token);
    /* A parent that was root at its hello may have changed user since. */
    if (!snapshot || snapshot->inheritance->watched ||
        (claimant != snapshot->owner && claimant != 0 && snapshot->owner != 0))
        return NULL;
    g_hash_table_steal(forks, &token);
    return snapshot;
}

static gboolean is_older(void *token, void *snapshot, void *before_ns)
{
    (void)token;
    return ((struct mp_fork_snapshot *)snapshot)->made_ns < *(uint64_t *)before_ns;
}

unsigned mp_forks_expire(GHashTable *forks, uint64_t before_ns)
{
    return g_hash_table_foreach_remove(forks, is_older, &before_ns);
}
