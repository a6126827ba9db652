#include "record/ingest/client_threads.h"

#include "record/ingest/perf_drain.h"
#include "record/merge/misses.h"
#include "util/futex.h"
#include "util/procfs.h"

#include <errno.h>
#include <unistd.h>

enum { BUSY_MS = 20, IDLE_MS = 500, MOST_WITHDRAWALS = 4 };

/* A thread that has no ring, for lack of locked memory or descriptors. It stays on the waiting list
 * once it has one, so that it is counted as unsampled only once. */
struct waiter {
    pid_t outer_tid;
    uint64_t user_ns; /* at the last look */
};

/* Whether the failure may go away when another thread ends. */
static bool is_shortage(enum mp_miss cause)
{
    return cause == MP_MISS_LOCKED_MEMORY || cause == MP_MISS_DESCRIPTORS;
}

static void count_unsampled(struct mp_client *client, enum mp_miss cause)
{
    if (!client->pid)
        cause = MP_MISS_HIDDEN;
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

static void add_waiter(struct mp_client *client, pid_t tid, pid_t outer_tid, enum mp_miss shortage)
{
    struct waiter waiter = {.outer_tid = outer_tid};
    mp_procfs_thread_user_ns(client->pid, outer_tid, &waiter.user_ns);
    if (g_hash_table_insert(client->waiters, GINT_TO_POINTER(tid),
                            g_memdup2(&waiter, sizeof waiter)))
        count_unsampled(client, shortage);
}

/* Takes over the ring, and closes any that its thread had before. */
static void add_ring(struct mp_client *client, struct mp_perf_ring *ring)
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

/* The largest ring size that the client's next thread may have; NULL if it has too many threads. */
static const struct mp_tier *next_tier(const struct mp_client *client)
{
    uint32_t threads = g_hash_table_size(client->perf_rings) + 1;
    if (threads > MP_MAX_PERF_RINGS)
        return NULL;
    return mp_tier_for(client->tiers, threads,
                       mp_budget_most_ring_pages(&client->collector->budget));
}

void mp_threads_add_remote(struct mp_client *client, const struct mp_events *message)
{
    struct mp_perf_ring *ring =
        next_tier(client) ? mp_perf_ring_describe(client->collector->plan, message) : NULL;
    if (ring)
        add_ring(client, ring);
    else
        count_unsampled(client, MP_MISS_LOCKED_MEMORY);
}

/* Root may sample any thread, but does so for a client only where the client could have. */
static bool belongs_to_owner(const struct mp_client *client)
{
    struct mp_credentials now;
    return client->owner.uid == 0 || geteuid() != 0 ||
           (mp_procfs_identity(client->pid, &now) && now.uid == client->owner.uid);
}

static enum mp_miss cause_of(int error)
{
    if (error == EPERM || error == ENOMEM)
        return MP_MISS_LOCKED_MEMORY;
    if (error == EMFILE || error == ENFILE)
        return MP_MISS_DESCRIPTORS;
    return error == ESRCH ? MP_MISS_LATE : MP_MISS_REFUSED;
}

/* For a thread without a ring. A failure only sets *cause; MP_MISS_LATE means that it has ended. */
static bool try_open(struct mp_client *client, pid_t tid, pid_t outer_tid, enum mp_miss *cause)
{
    struct mp_collector *collector = client->collector;
    const struct mp_plan *plan = collector->plan;
    char name[MP_NAME_BYTES] = {0};
    bool exists = client->pid && mp_procfs_thread_name(client->pid, outer_tid, name);
    const struct mp_tier *tier = next_tier(client);
    if (!exists || !tier || !plan->thread_event_count || !belongs_to_owner(client)) {
        *cause = exists ? MP_MISS_REFUSED : MP_MISS_LATE;
        return false;
    }
    struct mp_perf_ring *ring = NULL;
    /* EPERM is the locked-memory limit, which a smaller ring may fit. */
    do
        ring = mp_perf_ring_open(collector, plan->thread_events, plan->thread_event_count,
                                 outer_tid, -1, tier, !mp_client_is_sampling(client));
    while (!ring && errno == EPERM && ++tier < &client->tiers[MP_MAX_TIERS]);
    if (!ring) {
        *cause = cause_of(errno);
        return false;
    }
    ring->owner = tid;
    /* Read the name again: a change before the ring existed left no record. */
    mp_procfs_thread_name(client->pid, outer_tid, name);
    mp_ingest_add_copy(collector, MP_CHUNK_THREAD, client->stream, tid, name, sizeof name);
    add_ring(client, ring);
    return true;
}

static void open_by_outer_tid(struct mp_client *client, pid_t tid, pid_t outer_tid, bool asked)
{
    enum mp_miss cause;
    if (try_open(client, tid, outer_tid, &cause))
        return;
    if (is_shortage(cause))
        add_waiter(client, tid, outer_tid, cause);
    else if (cause == MP_MISS_REFUSED || asked)
        count_unsampled(client, cause);
}

static pid_t outer_tid_of(const struct mp_client *client, pid_t tid)
{
    return client->foreign_ids ? mp_procfs_outer_tid(client->pid, tid) : tid;
}

/* One that has ended already counts as unsampled only if it asked. */
static void open_thread(struct mp_client *client, pid_t tid, bool asked)
{
    g_hash_table_remove(client->new_threads, GINT_TO_POINTER(tid));
    if (!g_hash_table_contains(client->perf_rings, GINT_TO_POINTER(tid)))
        open_by_outer_tid(client, tid, outer_tid_of(client, tid), asked);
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

/* False if the thread has stopped waiting. */
static bool answer(struct mp_ring *record_ring, pid_t tid, enum mp_perf_ring_answer what)
{
    uint32_t expected = (uint32_t)tid;
    if (!atomic_compare_exchange_strong(&record_ring->awaits_perf_ring, &expected, what))
        return false;
    mp_futex_wake(&record_ring->awaits_perf_ring);
    return true;
}

void mp_threads_receive(struct mp_client *client, const struct mp_events *message,
                        struct mp_descriptors *received)
{
    struct mp_ring *record_ring = mp_client_record_ring(client, message->ring_index);
    if (!record_ring)
        return;
    const struct mp_tier *tier = next_tier(client);
    bool fits = tier && message->ring_pages <= tier->ring_pages;
    struct mp_perf_ring *ring =
        fits ? mp_perf_ring_receive(client->collector, message, received) : NULL;
    bool lacks_memory = !ring && (!fits || errno == EPERM);
    mp_descriptors_close(received);
    if (lacks_memory && message->ring_pages > client->tiers[MP_MAX_TIERS - 1].ring_pages &&
        answer(record_ring, message->tid, MP_PERF_RING_TOO_LARGE))
        return;
    if (ring) {
        /* Sampling may have been switched since the thread looked. */
        mp_perf_ring_set_enabled(ring, mp_client_is_sampling(client));
        add_ring(client, ring);
    } else {
        open_thread(client, message->tid, true);
    }
    /* A thread that went on without its ring has lost samples, and the kernel counted none. */
    if (!answer(record_ring, message->tid, MP_PERF_RING_SETTLED) &&
        (ring ? mp_perf_ring_sample_was_due(ring)
              : g_hash_table_contains(client->perf_rings, GINT_TO_POINTER(message->tid))))
        mp_misses_count_threads(client->collector->writer, 1, 1U << MP_MISS_LATE);
}

void mp_threads_open_for(struct mp_client *client, struct mp_ring *record_ring)
{
    pid_t tid = atomic_exchange(&record_ring->needs_events, 0);
    open_thread(client, tid, true);
    answer(record_ring, tid, MP_PERF_RING_SETTLED);
}

void mp_threads_switch_signal(struct mp_client *client, struct mp_ring *record_ring)
{
    uint32_t request = record_ring->sample_signal;
    bool starts = request == MP_SAMPLE_SIGNAL_STARTING;
    /* The thread may take back a request to start, so that is answered first. */
    if (starts ? !atomic_compare_exchange_strong(&record_ring->sample_signal, &request,
                                                 MP_SAMPLE_SIGNAL_ON)
               : request != MP_SAMPLE_SIGNAL_STOPPING)
        return;
    struct mp_perf_ring *ring =
        g_hash_table_lookup(client->perf_rings, GINT_TO_POINTER(record_ring->signalled_tid));
    if (ring)
        mp_perf_ring_set_signalling(ring, starts);
    if (!starts &&
        atomic_compare_exchange_strong(&record_ring->sample_signal, &request, MP_SAMPLE_SIGNAL_OFF))
        mp_futex_wake(&record_ring->sample_signal);
}

/* Gives waiting threads the rings that have become free. */
static void serve_waiters(struct mp_client *client)
{
    if (client->closed_rings_seen == client->collector->closed_rings)
        return;
    client->closed_rings_seen = client->collector->closed_rings;
    if (g_hash_table_size(client->waiters) == 0 || !mp_client_has_image(client))
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, client->waiters);
    for (void *tid, *waiter; g_hash_table_iter_next(&each, &tid, &waiter);) {
        enum mp_miss cause;
        if (g_hash_table_contains(client->perf_rings, tid) ||
            try_open(client, GPOINTER_TO_INT(tid), ((struct waiter *)waiter)->outer_tid, &cause))
            continue;
        if (is_shortage(cause))
            return;
        g_hash_table_iter_remove(&each);
    }
}

/* Takes the ring of the thread that has been idle longest. All clients share one budget, so it may
 * be any client's, if we can open its events again later. False if no thread is idle. */
static bool withdraw_idlest(struct mp_collector *collector, enum mp_miss shortage)
{
    struct mp_client *owner = NULL;
    struct mp_perf_ring *idlest = NULL;
    GHashTableIter clients, rings;
    g_hash_table_iter_init(&clients, collector->by_pid);
    for (void *entry; g_hash_table_iter_next(&clients, NULL, &entry);) {
        struct mp_client *client = entry;
        g_hash_table_iter_init(&rings, client->perf_rings);
        for (void *value; !client->is_remote && g_hash_table_iter_next(&rings, NULL, &value);) {
            struct mp_perf_ring *ring = value;
            if (!idlest || ring->used_ns < idlest->used_ns) {
                idlest = ring;
                owner = client;
            }
        }
    }
    if (!idlest || idlest->used_ns + MP_MILLISECONDS(IDLE_MS) > collector->clock.latest.ns)
        return false;
    pid_t tid = idlest->owner;
    mp_perf_drain_and_close(collector, owner, idlest);
    g_hash_table_remove(owner->perf_rings, GINT_TO_POINTER(tid));
    add_waiter(owner, tid, outer_tid_of(owner, tid), shortage);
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
        enum mp_miss cause;
        if (try_open(client, tid, waiter->outer_tid, &cause) || !is_shortage(cause))
            return true;
        if (withdrawn == MOST_WITHDRAWALS || !withdraw_idlest(client->collector, cause))
            break;
    }
    return false;
}

void mp_threads_favour_busy(struct mp_client *client)
{
    g_autoptr(GSList) busy = mp_client_is_sampling(client) ? find_busy(client) : NULL;
    const GSList *tid = busy;
    while (tid && make_room(client, GPOINTER_TO_INT(tid->data)))
        tid = tid->next;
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

struct ring_pass {
    struct mp_client *client;
    unsigned closed;
};

/* Closing is slow. If a whole pool of threads were closed at once, the rings of the others would
 * overflow meanwhile. Those left over wake us again. */
static gboolean serve_ring(void *tid, void *value, void *context)
{
    enum { MOST_CLOSED_PER_PASS = 32 };
    struct ring_pass *pass = context;
    struct mp_client *client = pass->client;
    struct mp_perf_ring *ring = value;
    mp_perf_drain(client->collector, client, ring);
    bool closes = ring->watch.is_ready && pass->closed < MOST_CLOSED_PER_PASS;
    if (closes) {
        pass->closed++;
        g_hash_table_remove(client->waiters, tid);
        count_brief_threads(client, ring);
        mp_perf_drain_and_close(client->collector, client, ring);
        client->next_exec_check_ns = 0;
    }
    return closes;
}

void mp_threads_drain(struct mp_client *client)
{
    switch_rings(client);
    g_hash_table_foreach_remove(client->perf_rings, serve_ring, &(struct ring_pass){client, 0});
    g_autoptr(GList) tids = g_hash_table_get_keys(client->new_threads);
    for (const GList *tid = tids; tid; tid = tid->next) {
        if ((uint64_t)g_hash_table_lookup(client->new_threads, tid->data) <=
            client->collector->clock.latest.ns)
            open_thread(client, GPOINTER_TO_INT(tid->data), false);
    }
    serve_waiters(client);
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
