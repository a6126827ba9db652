#include "record/ingest/perf_drain.h"

#include "record/ingest/adopt.h"
#include "util/procfs.h"

#include <string.h>

/* How long a new thread with the library gets to send its own events. */
enum { OWN_EVENTS_WAIT_MS = 50 };

/* Gathers one ring's records into chunks. */
struct chunk_builder {
    struct mp_collector *collector;
    struct mp_client *client; /* NULL for a CPU's ring */
    struct mp_perf_ring *ring;
    struct mp_chunk *chunk;
    size_t capacity;
};

static void finish_chunk(struct chunk_builder *builder)
{
    if (builder->chunk)
        mp_ingest_add(builder->collector, g_steal_pointer(&builder->chunk));
}

static void append_record(struct chunk_builder *builder, uint32_t stream,
                          struct mp_wrapped_perf *wrapper, const struct mp_perf_record *record,
                          const void *bytes, size_t size)
{
    enum { RECORDS_PER_CHUNK = 4, LEAST_CHUNK_BYTES = 4096 };
    size_t needed = sizeof *wrapper + size - mp_perf_spare_bytes(record);
    /* The merge needs each queue in time order, so each buffer gets a queue of its own. With the
     * stream transport each event has a buffer. */
    const struct mp_perf_ring *ring = builder->ring;
    uint32_t event = wrapper->header.argument;
    uint32_t buffer =
        mp_perf_ring_is_mapped(ring) ? (uint32_t)mp_perf_ring_buffer_of(ring, event) : event;
    int32_t queue =
        ring->owner < 0 ? ring->owner : (int32_t)((uint32_t)ring->owner * MP_MAX_EVENTS + buffer);
    if (builder->chunk && (builder->chunk->stream != stream || builder->chunk->owner != queue ||
                           builder->chunk->bytes + needed > builder->capacity))
        finish_chunk(builder);
    if (!builder->chunk) {
        builder->capacity = MAX(needed * RECORDS_PER_CHUNK, LEAST_CHUNK_BYTES);
        builder->chunk = mp_chunk_new(MP_CHUNK_PERF, stream, queue, builder->capacity);
        builder->chunk->bytes = 0;
    }
    wrapper->header.type = MP_RECORD_SAMPLE;
    wrapper->header.words = (uint16_t)(needed / sizeof(uint64_t));
    mp_perf_copy_trimmed(
        mempcpy(builder->chunk->data + builder->chunk->bytes, wrapper, sizeof *wrapper), record,
        bytes, size);
    builder->chunk->bytes += needed;
    builder->ring->kept_bytes += size;
}

/* A record gives ids as whoever opened its event sees them. */
static pid_t inner_tid(const struct chunk_builder *builder, const struct mp_client *client,
                       pid_t tid)
{
    bool is_inner = !client->foreign_ids || builder->ring->has_inner_ids;
    return is_inner ? tid : mp_procfs_inner_tid(client->pid, tid);
}

static void note_new_task(const struct chunk_builder *builder, const struct mp_perf_record *record)
{
    struct mp_client *client = builder->client;
    if (!client->pid || client->is_remote)
        return;
    if (record->pid != record->task.parent_pid) {
        if (!client->foreign_ids || !builder->ring->has_inner_ids)
            mp_adopt_expect(client->collector, record->pid, client, MP_ADOPT_AFTER_GRACE);
        return;
    }
    /* A thread that passes no hook, as after a raw clone, would otherwise never be sampled. */
    pid_t tid = inner_tid(builder, client, record->tid);
    uint64_t due_ns = record->time_ns + (client->token ? MP_MILLISECONDS(OWN_EVENTS_WAIT_MS) : 0);
    if (g_hash_table_size(client->new_threads) < MP_MAX_PERF_RINGS)
        g_hash_table_insert(client->new_threads, GINT_TO_POINTER(tid), (void *)due_ns);
}

/* Warns only once a stack is really cut: most small rings belong to idle threads, or hold the whole
 * stack. */
static void warn_if_cut(const struct chunk_builder *builder, const struct mp_event *event,
                        const struct mp_perf_sample *sample)
{
    struct mp_perf_ring *ring = builder->ring;
    if (!builder->client || ring->was_warned_of || event->role != MP_ROLE_SAMPLER)
        return;
    ring->was_warned_of = sample->stack_bytes == ring->stack_bytes &&
                          ring->stack_bytes < event->attr.sample_stack_user;
    if (!ring->was_warned_of)
        return;
    bool has_limit = builder->collector->budget.limit_bytes != UINT64_MAX;
    mp_writer_warn(builder->collector->writer,
                   "some stacks are cut short, since locked memory has no room for full stack "
                   "copies of so many threads at this rate%s",
                   has_limit ? "; raise the limit (ulimit -l) to avoid that" : "");
}

static void count_record(const struct chunk_builder *builder, uint32_t event_index,
                         const struct mp_perf_record *record, const void *bytes)
{
    struct mp_writer *writer = builder->collector->writer;
    if (record->kind == MP_PERF_LOST) {
        bool in_ring = ((const struct perf_event_header *)bytes)->type == PERF_RECORD_LOST;
        builder->ring->counted_lost += in_ring ? record->lost : 0;
        mp_writer_add_loss(writer, MP_LOSS_SAMPLES,
                           mp_first_sample_discount(&builder->ring->first_sample, record->lost));
    } else if (record->kind == MP_PERF_THROTTLE) {
        mp_writer_add_loss(writer, MP_LOSS_THROTTLES, 1);
    } else if (record->kind == MP_PERF_SAMPLE) {
        builder->ring->used_ns = record->time_ns;
        warn_if_cut(builder, &builder->ring->events[event_index], &record->sample);
    }
}

/* Before Linux 5.13 events outlive an exec, and go on to describe the next program. The ring is
 * then closed as if it had hung up. An event that we open during an exec sees the end of that one
 * too. */
static bool follows_exec(const struct chunk_builder *builder, const struct mp_perf_record *record)
{
    struct mp_perf_ring *ring = builder->ring;
    const struct mp_client *client = builder->client;
    if (client && record->kind == MP_PERF_COMM && record->comm.exec && !ring->exec_ns &&
        (client->token || !mp_client_has_image(client))) {
        ring->exec_ns = record->time_ns;
        ring->watch.is_ready = true;
    }
    return ring->exec_ns && record->time_ns >= ring->exec_ns;
}

static void take_record(void *context, uint32_t event_index, const struct mp_perf_record *record,
                        const void *bytes, size_t size)
{
    struct chunk_builder *builder = context;
    struct mp_client *client = builder->client ? builder->client
                                               : g_hash_table_lookup(builder->collector->by_pid,
                                                                     GINT_TO_POINTER(record->pid));
    if (follows_exec(builder, record))
        return;
    if (record->kind == MP_PERF_SAMPLE &&
        !mp_first_sample_keeps(&builder->ring->first_sample, event_index, record))
        return;
    count_record(builder, event_index, record, bytes);
    const struct mp_plan *plan = builder->collector->plan;
    /* The merge needs losses only for switches: a time slice that spans one cannot be measured. */
    if (record->kind == MP_PERF_OTHER || record->kind == MP_PERF_THROTTLE ||
        (record->kind == MP_PERF_LOST && plan->switches == MP_SWITCHES_OFF))
        return;
    struct mp_wrapped_perf wrapper = {.header = {.argument = event_index, .stamp = record->time_ns},
                                      .per_cpu = !builder->client};
    if (plan->covers_machine) {
        append_record(builder, MP_WHOLE_MACHINE, &wrapper, record, bytes, size);
    } else if (record->kind == MP_PERF_FORK && builder->client) {
        note_new_task(builder, record);
    } else if (client && (builder->client || record->time_ns >= client->start_ns)) {
        bool is_own = builder->client && record->kind != MP_PERF_COMM;
        wrapper.tid = is_own ? builder->ring->owner : inner_tid(builder, client, record->tid);
        append_record(builder, client->stream, &wrapper, record, bytes, size);
        client->was_active = true;
    }
}

void mp_perf_drain(struct mp_collector *collector, struct mp_client *client,
                   struct mp_perf_ring *ring)
{
    struct chunk_builder builder = {.collector = collector, .client = client, .ring = ring};
    bool is_valid = mp_perf_ring_drain(ring, take_record, &builder);
    finish_chunk(&builder);
    mp_first_sample_advance(ring);
    mp_perf_ring_renew_throttle(ring, collector->clock.latest.ns);
    if (!is_valid && client)
        mp_client_reject(client, "a damaged perf ring");
}

void mp_perf_drain_and_close(struct mp_collector *collector, struct mp_client *client,
                             struct mp_perf_ring *ring)
{
    mp_perf_drain(collector, client, ring);
    mp_first_sample_note_end(collector, ring);
    uint64_t lost = mp_perf_ring_close(collector, ring);
    if (lost)
        mp_writer_add_loss(collector->writer, MP_LOSS_SAMPLES, lost);
}

bool mp_perf_drain_copy(struct mp_client *client, struct mp_perf_ring *ring, const uint8_t *bytes,
                        size_t size)
{
    struct chunk_builder builder = {.collector = client->collector, .client = client, .ring = ring};
    bool is_valid = mp_perf_ring_read_copy(ring, bytes, size, take_record, &builder);
    finish_chunk(&builder);
    return is_valid;
}
