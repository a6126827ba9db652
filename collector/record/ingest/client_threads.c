#include "record/ingest/client_threads.h"

#include "record/ingest/perf_drain.h"
#include "record/ingest/waitlist.h"
#include "record/merge/misses.h"
#include "util/futex.h"
#include "util/procfs.h"

#include <errno.h>
#include <unistd.h>

static void count_unsampled(struct mp_client *client, enum mp_opening failure)
{
    static const enum mp_miss causes[] = {[MP_OPENING_NO_MEMORY] = MP_MISS_LOCKED_MEMORY,
                                          [MP_OPENING_NO_DESCRIPTOR] = MP_MISS_DESCRIPTORS,
                                          [MP_OPENING_GONE] = MP_MISS_LATE,
                                          [MP_OPENING_REFUSED] = MP_MISS_REFUSED};
    enum mp_miss cause = client->pid ? causes[failure] : MP_MISS_HIDDEN;
    /* With the signal source, we get here only if the process has no library, or had no welcome. */
    if (client->collector->plan->uses_signal)
        cause = client->token ? MP_MISS_LATE : MP_MISS_UNHOOKED;
    if (client->token || client->was_reported) {
        mp_misses_count_threads(client->collector->writer, 1, 1U << cause);
    } else {
        client->unsampled_threads++;
        client->misses |= 1U << cause;
    }
}

void mp_threads_add(struct mp_client *client, struct mp_perf_ring *ring)
{
    void *key = GINT_TO_POINTER(ring->owner);
    struct mp_perf_ring *former = g_hash_table_lookup(client->perf_rings, key);
    if (former)
        mp_perf_drain_and_close(client->collector, client, former);
    g_hash_table_insert(client->perf_rings, key, ring);
    g_hash_table_remove(client->new_threads, key);
    mp_perf_ring_watch(client->collector, ring);
    mp_first_sample_begin(client->collector, ring,
                          client->shared && client->shared->threads_are_brief);
    mp_perf_ring_renew_throttle(ring, client->collector->clock.latest.ns);
    ring->used_ns = client->collector->clock.latest.ns;
    client->was_sampled = true;
}

void mp_threads_add_remote(struct mp_client *client, const struct mp_events *message)
{
    struct mp_perf_ring *ring = mp_threads_next_tier(client)
                                    ? mp_perf_ring_describe(client->collector->plan, message)
                                    : NULL;
    if (ring)
        mp_threads_add(client, ring);
    else
        count_unsampled(client, MP_OPENING_NO_MEMORY);
}

const struct mp_tier *mp_threads_next_tier(const struct mp_client *client)
{
    uint32_t threads = g_hash_table_size(client->perf_rings) + 1;
    if (threads > MP_MAX_PERF_RINGS)
        return NULL;
    return mp_tier_for(client->tiers, threads,
                       mp_budget_most_ring_pages(&client->collector->budget));
}

/* Root may sample any thread, but does so for a client only where the client could have. */
static bool belongs_to_owner(const struct mp_client *client)
{
    struct mp_credentials now;
    return client->owner.uid == 0 || geteuid() != 0 ||
           (mp_procfs_identity(client->pid, &now) && now.uid == client->owner.uid);
}

enum mp_opening mp_threads_try_open(struct mp_client *client, pid_t tid, pid_t outer_tid)
{
    struct mp_collector *collector = client->collector;
    const struct mp_plan *plan = collector->plan;
    char name[MP_NAME_BYTES] = {0};
    if (!client->pid || !mp_procfs_thread_name(client->pid, outer_tid, name))
        return MP_OPENING_GONE;
    const struct mp_tier *tier = mp_threads_next_tier(client);
    if (!tier || !plan->thread_event_count || !belongs_to_owner(client))
        return MP_OPENING_REFUSED;
    struct mp_perf_ring *ring = NULL;
    /* EPERM is the locked-memory limit, which a smaller ring may fit. */
    do
        ring = mp_perf_ring_open(collector, plan->thread_events, plan->thread_event_count,
                                 outer_tid, -1, tier, !mp_client_is_sampling(client));
    while (!ring && errno == EPERM && ++tier < &client->tiers[MP_MAX_TIERS]);
    if (!ring && (errno == EPERM || errno == ENOMEM))
        return MP_OPENING_NO_MEMORY;
    if (!ring && (errno == EMFILE || errno == ENFILE))
        return MP_OPENING_NO_DESCRIPTOR;
    if (!ring)
        return errno == ESRCH ? MP_OPENING_GONE : MP_OPENING_REFUSED;
    ring->owner = tid;
    /* Read the name again: a change before the ring existed left no record. */
    mp_procfs_thread_name(client->pid, outer_tid, name);
    mp_ingest_add_copy(collector, MP_CHUNK_THREAD, client->stream, tid, name, sizeof name);
    mp_threads_add(client, ring);
    return MP_OPENING_DONE;
}

static void open_by_outer_tid(struct mp_client *client, pid_t tid, pid_t outer_tid, bool asked)
{
    enum mp_opening opening = mp_threads_try_open(client, tid, outer_tid);
    if (opening == MP_OPENING_REFUSED || (opening == MP_OPENING_GONE && asked) ||
        (mp_opening_lacks_room(opening) && mp_waitlist_add(client, tid, outer_tid)))
        count_unsampled(client, opening);
}

static pid_t outer_tid_of(const struct mp_client *client, pid_t tid)
{
    return client->foreign_ids ? mp_procfs_outer_tid(client->pid, tid) : tid;
}

void mp_threads_open(struct mp_client *client, pid_t tid, bool asked)
{
    g_hash_table_remove(client->new_threads, GINT_TO_POINTER(tid));
    if (!g_hash_table_contains(client->perf_rings, GINT_TO_POINTER(tid)))
        open_by_outer_tid(client, tid, outer_tid_of(client, tid), asked);
}

void mp_threads_withdraw(struct mp_client *client, pid_t tid, enum mp_opening shortage)
{
    struct mp_perf_ring *ring = g_hash_table_lookup(client->perf_rings, GINT_TO_POINTER(tid));
    mp_perf_drain_and_close(client->collector, client, ring);
    g_hash_table_remove(client->perf_rings, GINT_TO_POINTER(tid));
    if (mp_waitlist_add(client, tid, outer_tid_of(client, tid)))
        count_unsampled(client, shortage);
}

void mp_threads_open_all(struct mp_client *client)
{
    g_autoptr(GArray) threads = mp_procfs_threads(client->pid);
    for (guint i = 0; i < threads->len; i++) {
        pid_t outer_tid = g_array_index(threads, pid_t, i);
        pid_t tid = client->foreign_ids ? mp_procfs_inner_tid(client->pid, outer_tid) : outer_tid;
        if (!g_hash_table_contains(client->perf_rings, GINT_TO_POINTER(tid)))
            open_by_outer_tid(client, tid, outer_tid, false);
    }
}

/* A large ring is most of the cost of starting a thread, and brief threads have no use for one. */
static void count_brief_threads(struct mp_client *client, const struct mp_perf_ring *ended)
{
    enum { BRIEF_STREAK = 8, IDLE_RING_BYTES = 32 << 10 };
    if (!client->shared)
        return;
    bool was_brief = ended->kept_bytes < IDLE_RING_BYTES;
    client->brief_threads = was_brief ? client->brief_threads + 1 : 0;
    client->shared->threads_are_brief = client->brief_threads >= BRIEF_STREAK;
}

/* memprof_start writes its request and then reads is_enabled. We clear is_enabled and then read the
 * request. So either it waits for us, or we see its request. */
static void switch_rings(struct mp_client *client)
{
    struct mp_shared_memory *shared = client->shared;
    bool enable = mp_client_is_sampling(client);
    if (shared && !enable && shared->is_enabled) {
        shared->is_enabled = false;
        enable = mp_client_is_sampling(client);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, client->perf_rings);
    for (void *ring; g_hash_table_iter_next(&each, NULL, &ring);) {
        if (((struct mp_perf_ring *)ring)->is_enabled != enable)
            mp_perf_ring_set_enabled(ring, enable);
    }
    if (shared && enable && !shared->is_enabled && !atomic_exchange(&shared->is_enabled, true))
        mp_futex_wake(&shared->is_enabled);
}

static gboolean serve_ring(void *tid, void *value, void *context)
{
    struct mp_client *client = context;
    struct mp_perf_ring *ring = value;
    mp_perf_drain(client->collector, client, ring);
    bool has_ended = ring->watch.is_ready;
    if (has_ended) {
        g_hash_table_remove(client->waiters, tid);
        count_brief_threads(client, ring);
        mp_perf_drain_and_close(client->collector, client, ring);
        client->next_exec_check_ns = 0;
    }
    return has_ended;
}

void mp_threads_drain(struct mp_client *client)
{
    switch_rings(client);
    g_hash_table_foreach_remove(client->perf_rings, serve_ring, client);
    g_autoptr(GList) tids = g_hash_table_get_keys(client->new_threads);
    for (const GList *tid = tids; tid; tid = tid->next) {
        if ((uint64_t)g_hash_table_lookup(client->new_threads, tid->data) <=
            client->collector->clock.latest.ns)
            mp_threads_open(client, GPOINTER_TO_INT(tid->data), false);
    }
    mp_waitlist_serve(client);
}

void mp_threads_read_batch(struct mp_client *client, const struct mp_records_header *batch,
                           const uint8_t *bytes, size_t size)
{
    struct mp_perf_ring *ring =
        g_hash_table_lookup(client->perf_rings, GINT_TO_POINTER(batch->owner));
    if (!ring || !mp_perf_drain_copy(client, ring, bytes, size))
        mp_client_reject(client, "damaged perf records");
    if (ring && batch->last) {
        g_hash_table_remove(client->perf_rings, GINT_TO_POINTER(batch->owner));
        mp_perf_drain_and_close(client->collector, client, ring);
    }
}

void mp_threads_close_all(struct mp_client *client)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, client->perf_rings);
    for (void *ring; g_hash_table_iter_next(&each, NULL, &ring); g_hash_table_iter_remove(&each))
        mp_perf_drain_and_close(client->collector, client, ring);
}
