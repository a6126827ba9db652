#include "record/ingest/client_threads.h"

#include "record/ingest/adopt.h"
#include "record/ingest/budget.h"
#include "record/ingest/waitlist.h"
#include "record/merge/misses.h"
#include "util/futex.h"
#include "util/procfs.h"

#include <errno.h>
#include <string.h>

enum { OWN_EVENTS_WAIT_MS = 50, MOST_RINGS = 1 << 15, MACHINE_RING_FACTOR = 4 };

/* Gathers one ring's records into parcels. */
struct packer {
    struct mp_collector *collector;
    struct mp_client *client; /* NULL for a CPU's ring */
    struct mp_perf_ring *ring;
    struct mp_chunk *parcel;
    size_t capacity;
};

static void ship(struct packer *packer)
{
    if (packer->parcel)
        mp_ingest_add(packer->collector, g_steal_pointer(&packer->parcel));
}

static void pack(struct packer *packer, uint32_t stream, struct mp_wrapped_perf *wrapper,
                 const void *bytes, size_t size)
{
    enum { RECORDS_PER_PARCEL = 4, LEAST_PARCEL_BYTES = 4096 };
    size_t needed = sizeof *wrapper + size;
    /* A queue must be in time order, so each buffer has its own. With the stream transport each
     * event has a buffer. */
    const struct mp_perf_ring *ring = packer->ring;
    uint32_t event = wrapper->header.argument;
    uint32_t buffer =
        mp_perf_ring_is_mapped(ring) ? (uint32_t)mp_perf_ring_buffer_of(ring, event) : event;
    int32_t queue =
        ring->owner < 0 ? ring->owner : (int32_t)((uint32_t)ring->owner * MP_MAX_EVENTS + buffer);
    if (packer->parcel && (packer->parcel->stream != stream || packer->parcel->owner != queue ||
                           packer->parcel->bytes + needed > packer->capacity))
        ship(packer);
    if (!packer->parcel) {
        packer->capacity = MAX(needed * RECORDS_PER_PARCEL, LEAST_PARCEL_BYTES);
        packer->parcel = mp_chunk_new(MP_CHUNK_PERF, stream, queue, packer->capacity);
        packer->parcel->bytes = 0;
    }
    wrapper->header.type = MP_RECORD_SAMPLE;
    wrapper->header.words = (uint16_t)(needed / sizeof(uint64_t));
    memcpy(mempcpy(packer->parcel->data + packer->parcel->bytes, wrapper, sizeof *wrapper), bytes,
           size);
    packer->parcel->bytes += needed;
    packer->ring->kept_bytes += size;
}

/* A record gives ids as whoever opened its event sees them. */
static pid_t inner_tid(const struct packer *packer, const struct mp_client *client, pid_t tid)
{
    bool is_inner = !client->foreign_ids || packer->ring->has_inner_ids;
    return is_inner ? tid : mp_procfs_inner_tid(client->pid, tid);
}

static void note_new_task(const struct packer *packer, const struct mp_perf_record *record)
{
    struct mp_client *client = packer->client;
    if (!client->pid || client->is_remote)
        return;
    if (record->pid != record->task.parent_pid) {
        if (!client->foreign_ids || !packer->ring->has_inner_ids)
            mp_adopt_expect(client->collector, record->pid, client, MP_ADOPT_AFTER_GRACE);
        return;
    }
    /* A thread that passes no hook, as after a raw clone, would otherwise never be sampled. */
    pid_t tid = inner_tid(packer, client, record->tid);
    uint64_t due_ns = record->time_ns + (client->token ? MP_MILLISECONDS(OWN_EVENTS_WAIT_MS) : 0);
    if (g_hash_table_size(client->new_threads) < MOST_RINGS)
        g_hash_table_insert(client->new_threads, GINT_TO_POINTER(tid), (void *)due_ns);
}

/* Not as the ring is made: most small rings belong to idle threads, or hold the whole stack. */
static void warn_if_cut(const struct packer *packer, const struct mp_event *event,
                        const struct mp_perf_sample *sample)
{
    struct mp_perf_ring *ring = packer->ring;
    if (!packer->client || ring->was_warned_of || event->role != MP_ROLE_SAMPLER)
        return;
    ring->was_warned_of = sample->stack_bytes == ring->stack_bytes &&
                          ring->stack_bytes < event->attr.sample_stack_user;
    if (!ring->was_warned_of)
        return;
    bool has_limit = packer->collector->budget.limit_bytes != UINT64_MAX;
    mp_writer_warn(packer->collector->writer,
                   "some stacks are cut short, since locked memory has no room for full stack "
                   "copies of so many threads at this rate%s",
                   has_limit ? "; raise the limit (ulimit -l) to avoid that" : "");
}

static void count_record(const struct packer *packer, uint32_t event_index,
                         const struct mp_perf_record *record, const void *bytes)
{
    struct mp_writer *writer = packer->collector->writer;
    if (record->kind == MP_PERF_LOST) {
        bool in_ring = ((const struct perf_event_header *)bytes)->type == PERF_RECORD_LOST;
        packer->ring->counted_lost += in_ring ? record->lost : 0;
        mp_writer_add_loss(writer, MP_LOSS_SAMPLES,
                           mp_first_sample_discount(&packer->ring->stagger, record->lost));
    } else if (record->kind == MP_PERF_THROTTLE) {
        mp_writer_add_loss(writer, MP_LOSS_THROTTLES, 1);
    } else if (record->kind == MP_PERF_SAMPLE) {
        packer->ring->used_ns = record->time_ns;
        warn_if_cut(packer, &packer->ring->events[event_index], &record->sample);
        mp_switch_throttle_note(&packer->ring->ration, packer->ring->events[event_index].role);
    }
}

static void take_record(void *context, uint32_t event_index, const struct mp_perf_record *record,
                        const void *bytes, size_t size)
{
    struct packer *packer = context;
    struct mp_client *client = packer->client ? packer->client
                                              : g_hash_table_lookup(packer->collector->by_pid,
                                                                    GINT_TO_POINTER(record->pid));
    if (record->kind == MP_PERF_SAMPLE &&
        !mp_first_sample_keeps(&packer->ring->stagger, event_index, record))
        return;
    count_record(packer, event_index, record, bytes);
    const struct mp_plan *plan = packer->collector->plan;
    /* Time slices that span a loss cannot be measured. */
    if (record->kind == MP_PERF_OTHER || record->kind == MP_PERF_THROTTLE ||
        (record->kind == MP_PERF_LOST && plan->switches == MP_SWITCHES_OFF))
        return;
    struct mp_wrapped_perf wrapper = {.header = {.argument = event_index, .stamp = record->time_ns},
                                      .per_cpu = !packer->client};
    if (plan->covers_machine) {
        pack(packer, MP_WHOLE_MACHINE, &wrapper, bytes, size);
    } else if (record->kind == MP_PERF_FORK && packer->client) {
        note_new_task(packer, record);
    } else if (client && (packer->client || record->time_ns >= client->start_ns)) {
        bool is_own = packer->client && record->kind != MP_PERF_COMM;
        wrapper.tid = is_own ? packer->ring->owner : inner_tid(packer, client, record->tid);
        pack(packer, client->stream, &wrapper, bytes, size);
        client->was_active = true;
    }
}

static void drain_ring(struct mp_collector *collector, struct mp_client *client,
                       struct mp_perf_ring *ring)
{
    struct packer packer = {.collector = collector, .client = client, .ring = ring};
    bool is_sound = mp_perf_ring_drain(ring, take_record, &packer);
    ship(&packer);
    mp_first_sample_advance(ring);
    mp_switch_throttle_renew(ring, collector->clock.latest.ns);
    if (!is_sound && client)
        mp_client_reject(client, "a damaged perf ring");
}

static void close_ring(struct mp_collector *collector, struct mp_client *client,
                       struct mp_perf_ring *ring)
{
    drain_ring(collector, client, ring);
    mp_first_sample_note_end(collector, ring);
    uint64_t lost = mp_perf_ring_close(collector, ring);
    if (lost)
        mp_writer_add_loss(collector->writer, MP_LOSS_SAMPLES, lost);
}

static void count_unsampled(struct mp_client *client, enum mp_opening failure)
{
    static const enum mp_miss causes[] = {[MP_OPENING_NO_MEMORY] = MP_MISS_LOCKED_MEMORY,
                                          [MP_OPENING_NO_DESCRIPTOR] = MP_MISS_DESCRIPTORS,
                                          [MP_OPENING_GONE] = MP_MISS_LATE,
                                          [MP_OPENING_REFUSED] = MP_MISS_REFUSED};
    enum mp_miss cause = client->pid ? causes[failure] : MP_MISS_HIDDEN;
    /* With `signal`, only a process that lacks the library or its welcome comes here. */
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
    struct mp_perf_ring *former = g_hash_table_lookup(client->rings, key);
    if (former)
        close_ring(client->collector, client, former);
    g_hash_table_insert(client->rings, key, ring);
    g_hash_table_remove(client->new_threads, key);
    mp_perf_ring_watch(client->collector, ring);
    mp_first_sample_begin(client->collector, ring,
                          client->arena && client->arena->threads_are_brief);
    mp_switch_throttle_renew(ring, client->collector->clock.latest.ns);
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
    uint32_t threads = g_hash_table_size(client->rings) + 1;
    if (threads > MOST_RINGS)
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
    /* Again, since a name that was set before the ring existed left no record. */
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
    if (!g_hash_table_contains(client->rings, GINT_TO_POINTER(tid)))
        open_by_outer_tid(client, tid, outer_tid_of(client, tid), asked);
}

void mp_threads_withdraw(struct mp_client *client, pid_t tid, enum mp_opening shortage)
{
    struct mp_perf_ring *ring = g_hash_table_lookup(client->rings, GINT_TO_POINTER(tid));
    close_ring(client->collector, client, ring);
    g_hash_table_remove(client->rings, GINT_TO_POINTER(tid));
    if (mp_waitlist_add(client, tid, outer_tid_of(client, tid)))
        count_unsampled(client, shortage);
}

void mp_threads_open_all(struct mp_client *client)
{
    g_autoptr(GArray) threads = mp_procfs_threads(client->pid);
    for (guint i = 0; i < threads->len; i++) {
        pid_t outer_tid = g_array_index(threads, pid_t, i);
        pid_t tid = client->foreign_ids ? mp_procfs_inner_tid(client->pid, outer_tid) : outer_tid;
        if (!g_hash_table_contains(client->rings, GINT_TO_POINTER(tid)))
            open_by_outer_tid(client, tid, outer_tid, false);
    }
}

/* A large ring is most of the cost of starting a thread, and brief threads have no use for one. */
static void note_brevity(struct mp_client *client, const struct mp_perf_ring *ended)
{
    enum { BRIEF_STREAK = 8, IDLE_RING_BYTES = 32 << 10 };
    if (!client->arena)
        return;
    bool was_brief = ended->kept_bytes < IDLE_RING_BYTES;
    client->brief_threads = was_brief ? client->brief_threads + 1 : 0;
    client->arena->threads_are_brief = client->brief_threads >= BRIEF_STREAK;
}

/* memprof_start sets the wish and then reads is_enabled, and we do the reverse. So either it waits
 * for us, or we see the wish. */
static void switch_rings(struct mp_client *client)
{
    struct mp_shared_memory *arena = client->arena;
    bool enable = mp_client_is_sampling(client);
    if (arena && !enable && arena->is_enabled) {
        arena->is_enabled = false;
        enable = mp_client_is_sampling(client);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, client->rings);
    for (void *ring; g_hash_table_iter_next(&each, NULL, &ring);) {
        if (((struct mp_perf_ring *)ring)->is_enabled != enable)
            mp_perf_ring_set_enabled(ring, enable);
    }
    if (arena && enable && !arena->is_enabled && !atomic_exchange(&arena->is_enabled, true))
        mp_futex_wake(&arena->is_enabled);
}

static gboolean serve_ring(void *tid, void *value, void *context)
{
    struct mp_client *client = context;
    struct mp_perf_ring *ring = value;
    if (ring->watch.is_ready) {
        g_hash_table_remove(client->waiters, tid);
        drain_ring(client->collector, client, ring);
        note_brevity(client, ring);
        close_ring(client->collector, client, ring);
        client->next_exec_check_ns = 0;
        return TRUE;
    }
    drain_ring(client->collector, client, ring);
    return FALSE;
}

void mp_threads_drain(struct mp_client *client)
{
    switch_rings(client);
    g_hash_table_foreach_remove(client->rings, serve_ring, client);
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
    struct mp_perf_ring *ring = g_hash_table_lookup(client->rings, GINT_TO_POINTER(batch->owner));
    struct packer packer = {.collector = client->collector, .client = client, .ring = ring};
    if (!ring || !mp_perf_ring_read_copy(ring, bytes, size, take_record, &packer))
        mp_client_reject(client, "damaged perf records");
    ship(&packer);
    if (ring && batch->last) {
        g_hash_table_remove(client->rings, GINT_TO_POINTER(batch->owner));
        close_ring(client->collector, client, ring);
    }
}

static gboolean close_one(void *tid, void *ring, void *client)
{
    (void)tid;
    close_ring(((struct mp_client *)client)->collector, client, ring);
    return TRUE;
}

void mp_threads_close_all(struct mp_client *client)
{
    g_hash_table_foreach_remove(client->rings, close_one, client);
}

bool mp_cpus_open(struct mp_collector *collector, struct mp_error *err)
{
    const struct mp_plan *plan = collector->plan;
    struct mp_tier tiers[MP_MAX_TIERS];
    mp_budget_tiers(&collector->budget, plan, false, tiers);
    tiers[0].ring_pages *= plan->covers_machine ? MACHINE_RING_FACTOR : 1;
    for (int cpu = 0; plan->cpu_event_count && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        struct mp_perf_ring *ring = NULL;
        errno = EPERM;
        for (size_t tier = 0; !ring && errno == EPERM && tier < MP_MAX_TIERS; tier++)
            ring = mp_perf_ring_open(collector, plan->cpu_events, plan->cpu_event_count, -1, cpu,
                                     &tiers[tier], plan->covers_machine);
        if (!ring && errno == ENODEV) /* offline */
            continue;
        if (!ring)
            return mp_fail(err, "'memprof doctor' shows what works here",
                           "cannot open the %s source on CPU %d: %s", plan->source->name, cpu,
                           g_strerror(errno));
        mp_perf_ring_watch(collector, ring);
        g_ptr_array_add(collector->cpu_rings, ring);
    }
    return true;
}

void mp_cpus_drain(struct mp_collector *collector)
{
    for (guint i = 0; i < collector->cpu_rings->len; i++) {
        struct mp_perf_ring *ring = collector->cpu_rings->pdata[i];
        if (collector->plan->covers_machine && ring->is_enabled == collector->paused)
            mp_perf_ring_set_enabled(ring, !collector->paused);
        drain_ring(collector, NULL, ring);
    }
}

void mp_cpus_close(struct mp_collector *collector)
{
    while (collector->cpu_rings->len)
        close_ring(collector, NULL, g_ptr_array_steal_index_fast(collector->cpu_rings, 0));
}
