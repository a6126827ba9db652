#include "record/merge/ordered_events.h"

#include "record/merge/misses.h"
#include "record/merge/queue.h"

#include <string.h>
#include <sys/mman.h>

/* Allows for a sample that was stamped on another CPU just before the rings were read. */
enum { WATERMARK_MARGIN_NS = 500 * 1000 };
/* A remote stream sets its own watermark, and could otherwise make records pile up without end. */
enum { MOST_HELD_BACK_BYTES = 256 << 20 };

/* A larger count is a stray write. */
enum { POSSIBLE_COUNT_BITS = 48 };

struct mp_ordered_events {
    struct mp_merge_context *context;
    struct mp_stream_start start;
    struct mp_tracked_process *process;
    GHashTable *record_rings, *perf_rings; /* of mp_queue, by owner */
    GPtrArray *waiting;                    /* the queues that hold records */
    GPtrArray *found_threads;              /* chunks that came before the process began */
    struct mp_progress_report reported, counted;
    struct mp_usage usage;
    enum mp_request request;
    struct mp_foreign_start foreign;
    uint64_t end_ns, latest_ns;
    size_t queued_bytes;
    bool stamps_are_cycles, is_corrupt;
    bool was_rejected; /* ingest found it corrupt */
    bool was_paused;   /* at any time since usage was noted */
};

static bool is_remote(const struct mp_ordered_events *events)
{
    return events->start.hello.flags & MP_HELLO_STREAM;
}

static void free_queue(void *data)
{
    struct mp_queue *queue = data;
    mp_replay_clear(&queue->replay);
    g_free(queue);
}

static void consume(struct mp_merge_context *context, struct mp_chunk *chunk)
{
    context->consumed_bytes += chunk->bytes;
    g_free(chunk);
}

struct mp_ordered_events *mp_ordered_events_open(struct mp_merge_context *context,
                                                 struct mp_chunk *begin)
{
    struct mp_ordered_events *events = g_new0(struct mp_ordered_events, 1);
    events->context = context;
    memcpy(&events->start, begin->data, sizeof events->start);
    events->record_rings = g_hash_table_new_full(NULL, NULL, NULL, free_queue);
    events->perf_rings = g_hash_table_new_full(NULL, NULL, NULL, free_queue);
    events->waiting = g_ptr_array_new();
    events->found_threads = g_ptr_array_new();
    events->usage = events->start.hello.usage;
    events->was_paused = context->paused;
    events->latest_ns = events->start.hello.time_ns;
    consume(context, begin);
    return events;
}

const struct mp_stream_start *mp_ordered_events_start(const struct mp_ordered_events *events)
{
    return &events->start;
}

struct mp_ancestor mp_ordered_events_as_ancestor(const struct mp_ordered_events *events)
{
    return (struct mp_ancestor){events->process ? events->process->row.id : 0,
                                events->start.hello.pid, events->usage};
}

static bool is_sampling(const struct mp_ordered_events *events)
{
    return events->request == MP_REQUEST_NONE ? !events->context->paused
                                              : events->request == MP_REQUEST_SAMPLING;
}

static void note_usage(struct mp_ordered_events *events, const struct mp_usage *usage)
{
    bool is_paused = !is_sampling(events);
    mp_cpu_time_add(&events->context->cpu_time, &events->usage, usage,
                    events->was_paused || is_paused);
    events->was_paused = is_paused;
}

/* Counts the CPU time of the exec and the loader, except for the recording's first process. */
static void count_start_up(struct mp_ordered_events *events, const struct mp_ancestor *parent)
{
    const struct mp_hello *hello = &events->start.hello;
    struct mp_usage counted = parent->pid == hello->pid ? parent->usage : (struct mp_usage){0};
    if (parent->row && hello->origin != MP_ORIGIN_REJOIN)
        mp_cpu_time_add(&events->context->cpu_time, &counted, &hello->usage, !is_sampling(events));
}

void mp_ordered_events_begin(struct mp_ordered_events *events, const struct mp_ancestor *parent,
                             struct mp_fork_snapshot *snapshot)
{
    struct mp_stream_start *start = &events->start;
    const struct mp_process_origin origin = {.pid = start->hello.pid,
                                             .parent_id =
                                                 snapshot ? snapshot->parent_row : parent->row,
                                             .generation = start->lineage.generation,
                                             .name = start->hello.name,
                                             .command = start->hello.command,
                                             .time_ns = start->hello.time_ns,
                                             .owner = start->owner,
                                             .handles = &start->handles};
    struct mp_tracked_process *process =
        mp_process_begin(events->context->tracker, &origin,
                         snapshot ? g_steal_pointer(&snapshot->inheritance) : NULL);
    events->process = process;
    events->request = snapshot ? snapshot->request : MP_REQUEST_NONE;
    mp_fork_snapshot_free(snapshot);
    count_start_up(events, parent);
    process->library_start = start->hello.library_start;
    process->library_end = start->hello.library_end;
    process->lost.shared_memory = start->shared;
    uint64_t listed_to = 0;
    if (start->listing)
        mp_address_space_read_listing(&process->space, start->listing, &listed_to);
    g_clear_pointer(&start->listing, g_free);
}

static void enqueue(struct mp_ordered_events *events, struct mp_chunk *chunk)
{
    bool is_perf = chunk->kind == MP_CHUNK_PERF;
    GHashTable *table = is_perf ? events->perf_rings : events->record_rings;
    struct mp_queue *queue = g_hash_table_lookup(table, GINT_TO_POINTER(chunk->owner));
    if (!queue) {
        queue = g_new(struct mp_queue, 1);
        *queue = (struct mp_queue){.owner = chunk->owner, .is_perf = is_perf};
        g_hash_table_insert(table, GINT_TO_POINTER(chunk->owner), queue);
    }
    if (g_queue_is_empty(&queue->chunks))
        g_ptr_array_add(events->waiting, queue);
    g_queue_push_tail(&queue->chunks, chunk);
    events->queued_bytes += sizeof *chunk + chunk->bytes;
}

void mp_ordered_events_add(struct mp_ordered_events *events, struct mp_chunk *chunk)
{
    if (chunk->kind == MP_CHUNK_RECORDS || chunk->kind == MP_CHUNK_PERF) {
        enqueue(events, chunk);
        return;
    }
    if (chunk->kind == MP_CHUNK_THREAD) {
        g_ptr_array_add(events->found_threads, chunk);
        return;
    }
    if (chunk->kind == MP_CHUNK_PROGRESS)
        memcpy(&events->reported, chunk->data, sizeof events->reported);
    else if (chunk->kind == MP_CHUNK_USAGE)
        note_usage(events, (const struct mp_usage *)chunk->data);
    else if (chunk->kind == MP_CHUNK_END)
        events->end_ns = chunk->time_ns;
    events->was_rejected |= chunk->kind == MP_CHUNK_END && chunk->owner;
    consume(events->context, chunk);
}

static uint64_t stamp_to_ns(const struct mp_ordered_events *events, uint64_t stamp)
{
    return events->stamps_are_cycles && stamp ? mp_clock_to_ns(&events->context->clock, stamp)
                                              : stamp;
}

static uint64_t increase(uint64_t *counted, uint64_t reported)
{
    uint64_t more = reported > *counted ? reported - *counted : 0;
    *counted += more;
    return more;
}

static void count_loss(struct mp_writer *writer, enum mp_loss kind, uint64_t *counted,
                       uint64_t reported)
{
    if (reported > *counted)
        mp_writer_add_loss(writer, kind, increase(counted, reported));
}

/* The counts may include drops that come after the records being merged. That can only make more
 * samples uncertain, never fewer. */
static void take_counts(struct mp_ordered_events *events)
{
    const struct mp_shared_memory *shared = events->start.shared;
    struct mp_progress_report *reported = &events->reported, *counted = &events->counted;
    struct mp_lost_records *lost = &events->process->lost;
    uint64_t last_mapping_drop = reported->last_drop;
    if (shared) {
        events->stamps_are_cycles = shared->stamps_are_cycles;
        *reported = (struct mp_progress_report){.dropped_records = shared->dropped_records,
                                                .dropped_samples = shared->dropped_samples,
                                                .own_samples = shared->own_samples,
                                                .unsampled_threads = shared->unsampled_threads,
                                                .last_drop = shared->last_drop,
                                                .misses = shared->misses};
        last_mapping_drop = shared->last_mapping_drop;
    }
    uint64_t all_counts = reported->dropped_records | reported->dropped_samples |
                          reported->own_samples | reported->unsampled_threads;
    events->is_corrupt |= all_counts >> POSSIBLE_COUNT_BITS != 0;
    if (events->is_corrupt)
        return;
    lost->blocks_before_ns = stamp_to_ns(events, reported->last_drop);
    lost->mappings_before_ns = stamp_to_ns(events, last_mapping_drop);
    lost->any_dropped |= reported->dropped_records != 0;

    struct mp_writer *writer = events->context->writer;
    count_loss(writer, MP_LOSS_SAMPLES, &counted->dropped_samples, reported->dropped_samples);
    count_loss(writer, MP_LOSS_HOOK_RECORDS, &counted->dropped_records, reported->dropped_records);
    mp_misses_count_threads(writer,
                            increase(&counted->unsampled_threads, reported->unsampled_threads),
                            reported->misses);
    mp_tracker_count_own_samples(events->context->tracker,
                                 increase(&counted->own_samples, reported->own_samples));
}

static void apply_perf(struct mp_ordered_events *events, const struct mp_wrapped_perf *wrapped)
{
    struct mp_tracked_process *process = events->process;
    struct mp_perf_record record;
    const struct mp_event *event = mp_wrapped_perf_parse(wrapped, events->context->plan, &record);
    if (!event)
        return;
    struct mp_tracked_thread *thread = mp_process_find_thread(process, wrapped->tid);
    if (mp_is_about_switches(event->role, &record)) {
        if (thread)
            mp_thread_switch(thread, event->role, &record, !is_sampling(events));
        return;
    }
    bool is_sample = record.kind == MP_PERF_SAMPLE && is_sampling(events);
    if (is_sample && record.sample.in_kernel)
        mp_tracker_count_kernel_sample(events->context->tracker);
    else if (is_sample)
        mp_thread_sample(mp_process_thread(process, wrapped->tid, 0, record.time_ns), event->role,
                         &record);
    else if (record.kind == MP_PERF_MAP)
        mp_process_map(process, &record.map);
    else if (record.kind == MP_PERF_COMM)
        mp_thread_rename(mp_process_thread(process, wrapped->tid, 0, record.time_ns),
                         record.comm.name);
    else if (record.kind == MP_PERF_EXIT && thread)
        mp_thread_end(thread, record.time_ns);
}

static void apply_notice(struct mp_ordered_events *events, enum mp_notice notice)
{
    static const char *const consequences[] = {
        [MP_NOTICE_HOOKS_OFF] = "forbade reading the clock, so from then on its allocations could "
                                "not be seen",
        [MP_NOTICE_TIMERS_OFF] = "installed a seccomp filter, which ended its sampling by signal; "
                                 "the timer source would go on",
        [MP_NOTICE_TRANSPORT_ENDS] = "installed a seccomp filter, which ended its stream; the "
                                     "rings transport would go on",
    };
    struct mp_tracked_process *process = events->process;
    if ((size_t)notice < G_N_ELEMENTS(consequences))
        mp_writer_warn(events->context->writer, "%s %s", process->name, consequences[notice]);
    if (notice == MP_NOTICE_HOOKS_OFF)
        process->lost.inherited_before_ns = UINT64_MAX;
    if (notice == MP_NOTICE_HOOKS_OFF || notice == MP_NOTICE_TRANSPORT_ENDS)
        mp_misses_note_allocations(events->context->writer, "a seccomp filter stopped the library");
}

static bool apply_rare(struct mp_ordered_events *events, struct mp_replay *replay,
                       const struct mp_record *record, uint64_t time_ns)
{
    const void *whole = record;
    GHashTable *forks = events->context->forks;
    if (!mp_record_is_whole(record))
        return false;
    switch (record->type) {
    case MP_RECORD_FORK:
        mp_forks_begin(forks, ((const struct mp_record_value *)whole)->value, events->process,
                       events->request);
        break;
    case MP_RECORD_FORKED:
    case MP_RECORD_FORK_FAILED:
        mp_forks_end(forks, ((const struct mp_record_value *)whole)->value, events->process,
                     record->type == MP_RECORD_FORK_FAILED);
        break;
    case MP_RECORD_SAMPLE:
        if (events->context->plan->uses_signal && is_sampling(events))
            mp_replay_sample(replay, whole, time_ns);
        break;
    case MP_RECORD_TRACE:
        return !is_sampling(events) || mp_replay_record(replay, record, time_ns);
    case MP_RECORD_USAGE:
        note_usage(events, &((const struct mp_record_usage *)whole)->usage);
        break;
    case MP_RECORD_NOTICE:
        apply_notice(events, record->argument);
        break;
    case MP_RECORD_FOREIGN_PROGRAM:
        mp_misses_expect_foreign(events->context->writer, &events->foreign,
                                 ((const struct mp_record_text *)whole)->text, record->argument);
        break;
    case MP_RECORD_REQUEST:
        events->request =
            record->argument == MP_REQUEST_PAUSE ? MP_REQUEST_PAUSE : MP_REQUEST_SAMPLING;
        events->was_paused |= events->request == MP_REQUEST_PAUSE;
        break;
    default:
        return mp_replay_record(replay, record, time_ns);
    }
    return true;
}

static inline bool apply(struct mp_ordered_events *events, struct mp_queue *queue,
                         const struct mp_record *record, uint64_t time_ns)
{
    const void *whole = record;
    size_t bytes = record->words * sizeof(uint64_t);
    if (G_UNLIKELY(queue->is_perf)) {
        apply_perf(events, whole);
        return true;
    }
    if (record->type == MP_RECORD_ALLOC)
        return bytes >= sizeof(struct mp_record_range) &&
               mp_replay_allocation(&queue->replay, whole, time_ns);
    if (record->type != MP_RECORD_FREE && record->type != MP_RECORD_REALLOC)
        return apply_rare(events, &queue->replay, record, time_ns);
    if (bytes < sizeof(struct mp_record_value))
        return false;
    mp_replay_release(&queue->replay, whole, time_ns);
    return true;
}

static struct mp_stamps stamps_of(const struct mp_ordered_events *events)
{
    return (struct mp_stamps){events->stamps_are_cycles ? events->context->clock
                                                        : MP_NANOSECOND_CLOCK,
                              is_remote(events)};
}

/* Applies records of blocks, as far as it can do so quickly. Returns their size. */
static size_t run_blocks(struct mp_queue *queue, const struct mp_chunk *chunk, size_t offset,
                         const struct mp_stamps *stamps, uint64_t until_ns)
{
    const uint8_t *records = chunk->data + offset;
    if (offset >= queue->prefetched_to)
        queue->prefetched_to =
            offset + mp_replay_prefetch(&queue->replay, records, chunk->bytes - offset);
    size_t bytes = MIN(chunk->bytes, queue->prefetched_to + sizeof(struct mp_record)) - offset;
    if (mp_record_at(chunk, offset)->type & MP_SHORT_RECORD)
        return sizeof(struct mp_short_record) *
               mp_replay_short_records(&queue->replay, (const void *)records,
                                       bytes / sizeof(struct mp_short_record), queue->last_ns);
    return mp_replay_blocks(&queue->replay, records, bytes, &stamps->clock,
                            MIN(until_ns, mp_chunk_latest_ns(stamps, chunk)), &queue->last_ns);
}

/* Applies the first chunk's records up to until_ns. False for corrupt data. */
static bool run_chunk(struct mp_ordered_events *events, struct mp_queue *queue,
                      const struct mp_chunk *chunk, uint64_t until_ns)
{
    const struct mp_stamps stamps = stamps_of(events);
    size_t offset = queue->offset;
    while (offset < chunk->bytes) {
        size_t taken = queue->is_perf ? 0 : run_blocks(queue, chunk, offset, &stamps, until_ns);
        offset += taken;
        if (taken > 0)
            continue;
        const struct mp_record *record = mp_record_at(chunk, offset);
        if (record->type & MP_SHORT_RECORD && !queue->is_perf)
            return false;
        if (!mp_record_fits(record, chunk->bytes - offset))
            return false;
        if (record->type != MP_RECORD_PADDING) {
            uint64_t time_ns = queue->next_ns = mp_record_ns(&stamps, queue, chunk, record);
            if (time_ns > until_ns)
                break;
            queue->last_ns = MAX(queue->last_ns, time_ns);
            if (!apply(events, queue, record, time_ns))
                return false;
        }
        offset += record->words * sizeof(uint64_t);
    }
    queue->offset = offset;
    return true;
}

static void run_first_queue(struct mp_ordered_events *events, uint64_t watermark_ns)
{
    struct mp_queue *queue = events->waiting->pdata[0];
    struct mp_chunk *chunk = g_queue_peek_head(&queue->chunks);
    uint64_t until_ns = MIN(watermark_ns, mp_queues_second_ns(events->waiting));
    events->is_corrupt = events->is_corrupt || !run_chunk(events, queue, chunk, until_ns);
    if (events->is_corrupt || queue->offset >= chunk->bytes) {
        events->latest_ns = MAX(events->latest_ns, queue->last_ns);
        events->queued_bytes -= sizeof *chunk + chunk->bytes;
        queue->offset -= MIN(queue->offset, chunk->bytes);
        queue->prefetched_to = 0;
        consume(events->context, g_queue_pop_head(&queue->chunks));
    }
    if (!g_queue_is_empty(&queue->chunks)) {
        mp_queues_reorder_first(events->waiting);
        return;
    }
    mp_queues_remove_first(events->waiting);
    if (queue->is_perf)
        g_hash_table_remove(events->perf_rings, GINT_TO_POINTER(queue->owner));
}

static bool apply_from_batch(void *events, struct mp_queue *queue, const struct mp_record *record,
                             uint64_t time_ns)
{
    return apply(events, queue, record, time_ns);
}

static void run_batch(struct mp_ordered_events *events, uint64_t watermark_ns)
{
    struct mp_merge_context *context = events->context;
    const struct mp_stamps stamps = stamps_of(events);
    if (!context->batch)
        context->batch = mp_batch_open();
    events->is_corrupt = !mp_batch_run(
        context->batch, &(struct mp_batch_request){events->process, events->waiting, &stamps,
                                                   watermark_ns, apply_from_batch, events});
}

static void name_found_threads(struct mp_ordered_events *events)
{
    for (guint i = 0; i < events->found_threads->len; i++) {
        struct mp_chunk *chunk = events->found_threads->pdata[i];
        mp_thread_rename(mp_process_thread(events->process, chunk->owner, 0, chunk->time_ns),
                         (const char *)chunk->data);
        consume(events->context, chunk);
    }
    g_ptr_array_set_size(events->found_threads, 0);
}

enum mp_ordered_events_state mp_ordered_events_advance(struct mp_ordered_events *events)
{
    GPtrArray *waiting = events->waiting;
    bool was_corrupt = events->is_corrupt;
    events->was_paused |= !is_sampling(events);
    take_counts(events);
    name_found_threads(events);
    uint64_t now_ns =
        is_remote(events) ? events->reported.time_ns : events->context->clock.latest.ns;
    uint64_t watermark_ns = MAX(now_ns, WATERMARK_MARGIN_NS) - WATERMARK_MARGIN_NS;
    if (events->end_ns || was_corrupt || events->queued_bytes > MOST_HELD_BACK_BYTES)
        watermark_ns = UINT64_MAX;
    /* Each round converts stamps afresh, so times from the last one are not comparable. */
    for (guint i = 0; i < waiting->len; i++) {
        struct mp_queue *queue = waiting->pdata[i];
        queue->next_ns = 0;
        if (!queue->is_perf && !queue->replay.process)
            mp_replay_init(&queue->replay, events->process);
    }
    if (events->context->shares_replay && !events->is_corrupt &&
        mp_batch_suits(events->process, waiting))
        run_batch(events, watermark_ns);
    while (waiting->len && ((struct mp_queue *)waiting->pdata[0])->next_ns <= watermark_ns)
        run_first_queue(events, watermark_ns);

    if (events->is_corrupt && !was_corrupt) {
        mp_writer_add_loss(events->context->writer, MP_LOSS_STREAMS, 1);
        mp_writer_warn(events->context->writer,
                       "%s sent records that make no sense, so the rest of its run is missing; "
                       "check it for writes through stray pointers",
                       events->process->name);
        return MP_ORDERED_EVENTS_CORRUPT;
    }
    return events->end_ns ? MP_ORDERED_EVENTS_ENDED : MP_ORDERED_EVENTS_OPEN;
}

void mp_ordered_events_close(struct mp_ordered_events *events)
{
    /* If we found it corrupt too, it has been counted already. */
    if (events->was_rejected && !events->is_corrupt)
        mp_writer_add_loss(events->context->writer, MP_LOSS_STREAMS, 1);
    mp_misses_settle_foreign(events->context->writer, &events->foreign);
    g_hash_table_destroy(events->record_rings);
    g_hash_table_destroy(events->perf_rings);
    g_ptr_array_unref(events->waiting);
    g_ptr_array_unref(events->found_threads);
    mp_process_end(events->process, is_remote(events) ? events->latest_ns : events->end_ns);
    if (events->start.shared)
        munmap(events->start.shared, MP_SHARED_HEADER_BYTES);
    g_free(events);
}
