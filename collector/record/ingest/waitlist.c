#include "record/ingest/waitlist.h"

#include "record/ingest/client_threads.h"
#include "util/procfs.h"

enum { BUSY_MS = 20, IDLE_MS = 500, MOST_WITHDRAWALS = 4 };

/* Stays on the list while it has a ring, so that a thread is counted as unsampled only once. */
struct waiter {
    pid_t outer_tid;
    uint64_t user_ns; /* at the last look */
};

bool mp_waitlist_add(struct mp_client *client, pid_t tid, pid_t outer_tid)
{
    struct waiter waiter = {.outer_tid = outer_tid};
    mp_procfs_thread_user_ns(client->pid, outer_tid, &waiter.user_ns);
    return g_hash_table_insert(client->waiters, GINT_TO_POINTER(tid),
                               g_memdup2(&waiter, sizeof waiter));
}

void mp_waitlist_serve(struct mp_client *client)
{
    if (client->closed_rings_seen == client->collector->closed_rings)
        return;
    client->closed_rings_seen = client->collector->closed_rings;
    if (g_hash_table_size(client->waiters) == 0 || !mp_client_has_image(client))
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, client->waiters);
    for (void *tid, *waiter; g_hash_table_iter_next(&each, &tid, &waiter);) {
        if (g_hash_table_contains(client->perf_rings, tid))
            continue;
        enum mp_opening opening =
            mp_threads_try_open(client, GPOINTER_TO_INT(tid), ((struct waiter *)waiter)->outer_tid);
        if (mp_opening_lacks_room(opening))
            return;
        if (opening != MP_OPENING_DONE)
            g_hash_table_iter_remove(&each);
    }
}

/* Takes the ring of the thread that has been idle longest. All clients share one budget, so it may
 * be any client's, if we can open its events again later. False if no thread is idle. */
static bool withdraw_idlest(struct mp_collector *collector, enum mp_opening shortage)
{
    struct mp_client *owner = NULL;
    const struct mp_perf_ring *idlest = NULL;
    GHashTableIter clients, rings;
    g_hash_table_iter_init(&clients, collector->by_pid);
    for (void *entry; g_hash_table_iter_next(&clients, NULL, &entry);) {
        struct mp_client *client = entry;
        g_hash_table_iter_init(&rings, client->perf_rings);
        for (void *value; !client->is_remote && g_hash_table_iter_next(&rings, NULL, &value);) {
            const struct mp_perf_ring *ring = value;
            if (!idlest || ring->used_ns < idlest->used_ns) {
                idlest = ring;
                owner = client;
            }
        }
    }
    if (!idlest || idlest->used_ns + MP_MILLISECONDS(IDLE_MS) > collector->clock.latest.ns)
        return false;
    mp_threads_withdraw(owner, idlest->owner, shortage);
    return true;
}

/* The ids of the waiting threads that have run since the last look. Forgets those that ended. */
static GSList *find_busy(struct mp_client *client)
{
    GSList *busy = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, client->waiters);
    for (void *tid, *value; g_hash_table_iter_next(&each, &tid, &value);) {
        struct waiter *waiter = value;
        uint64_t before_ns = waiter->user_ns;
        if (g_hash_table_contains(client->perf_rings, tid))
            continue;
        if (!mp_procfs_thread_user_ns(client->pid, waiter->outer_tid, &waiter->user_ns))
            g_hash_table_iter_remove(&each);
        else if (waiter->user_ns >= before_ns + MP_MILLISECONDS(BUSY_MS))
            busy = g_slist_prepend(busy, tid);
    }
    return busy;
}

/* False if no room could be made. */
static bool make_room(struct mp_client *client, pid_t tid)
{
    const struct waiter *waiter = g_hash_table_lookup(client->waiters, GINT_TO_POINTER(tid));
    for (int withdrawn = 0; mp_client_has_image(client); withdrawn++) {
        enum mp_opening opening = mp_threads_try_open(client, tid, waiter->outer_tid);
        if (!mp_opening_lacks_room(opening))
            return true;
        if (withdrawn == MOST_WITHDRAWALS || !withdraw_idlest(client->collector, opening))
            break;
    }
    return false;
}

void mp_waitlist_favour_busy(struct mp_client *client)
{
    g_autoptr(GSList) busy = mp_client_is_sampling(client) ? find_busy(client) : NULL;
    const GSList *tid = busy;
    while (tid && make_room(client, GPOINTER_TO_INT(tid->data)))
        tid = tid->next;
}
