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
    GHashTable *slots, *perf_rings; /* of mp_queue, by owner */
    GPtrArray *waiting;             /* the queues that hold records */
    GPtrArray *found_threads;       /* parcels that came before the process began */
    struct mp_progress_report reported, counted;
    struct mp_usage usage;
    enum mp_request wish;
    uint64_t end_ns, latest_ns;
    size_t queued_bytes;
    bool stamps_are_cycles, garbled;
    bool was_paused; /* at any time since usage was noted */
};

static bool is_remote(const struct mp_ordered_events *timeline)
{
    return timeline->start.hello.flags & MP_HELLO_STREAM;
}

static void free_queue(void *data)
{
    struct mp_queue *queue = data;
    mp_replay_clear(&queue->replay);
    g_free(queue);
}

static void consume(struct mp_merge_context *context, struct mp_chunk *parcel)
{
    context->consumed_bytes += parcel->bytes;
    g_free(parcel);
}

struct mp_ordered_events *mp_ordered_events_open(struct mp_merge_context *context,
                                                 struct mp_chunk *begin)
{
    struct mp_ordered_events *timeline = g_new0(struct mp_ordered_events, 1);
    timeline->context = context;
    memcpy(&timeline->start, begin->data, sizeof timeline->start);
    timeline->slots = g_hash_table_new_full(NULL, NULL, NULL, free_queue);
    timeline->perf_rings = g_hash_table_new_full(NULL, NULL, NULL, free_queue);
    timeline->waiting = g_ptr_array_new();
    timeline->found_threads = g_ptr_array_new();
    timeline->usage = timeline->start.hello.usage;
    timeline->was_paused = context->paused;
    timeline->latest_ns = timeline->start.hello.time_ns;
    consume(context, begin);
    return timeline;
}

const struct mp_stream_start *mp_ordered_events_start(const struct mp_ordered_events *timeline)
{
    return &timeline->start;
}

uint32_t mp_ordered_events_row(const struct mp_ordered_events *timeline)
{
    return timeline->process ? timeline->process->row.id : 0;
}

struct mp_ancestor mp_ordered_events_as_ancestor(const struct mp_ordered_events *timeline)
{
    return (struct mp_ancestor){mp_ordered_events_row(timeline), timeline->start.hello.pid,
                                timeline->usage};
}

static bool is_sampling(const struct mp_ordered_events *timeline)
{
    return timeline->wish == MP_REQUEST_NONE ? !timeline->context->paused
                                             : timeline->wish == MP_REQUEST_SAMPLING;
}

static void note_usage(struct mp_ordered_events *timeline, const struct mp_usage *usage)
{
    bool is_paused = !is_sampling(timeline);
    mp_cpu_time_add(&timeline->context->cpu_time, &timeline->usage, usage,
                    timeline->was_paused || is_paused);
    timeline->was_paused = is_paused;
}

/* The loader and the exec before it belong to the recording too, unless the process is its first.
 */
static void count_start_up(struct mp_ordered_events *timeline, const struct mp_ancestor *parent)
{
    const struct mp_hello *hello = &timeline->start.hello;
    struct mp_usage counted = parent->pid == hello->pid ? parent->usage : (struct mp_usage){0};
    if (parent->row && hello->origin != MP_ORIGIN_REJOIN)
        mp_cpu_time_add(&timeline->context->cpu_time, &counted, &hello->usage,
                        !is_sampling(timeline));
}

void mp_ordered_events_begin(struct mp_ordered_events *timeline, const struct mp_ancestor *parent,
                             struct mp_fork_snapshot *bequest)
{
    struct mp_stream_start *start = &timeline->start;
    const struct mp_process_origin origin = {.pid = start->hello.pid,
                                             .parent_id =
                                                 bequest ? bequest->parent_row : parent->row,
                                             .generation = start->generation,
                                             .name = start->hello.name,
                                             .command = start->hello.command,
                                             .time_ns = start->hello.time_ns,
                                             .owner = start->owner,
                                             .handles = &start->handles};
    struct mp_tracked_process *process =
        mp_process_begin(timeline->context->tracker, &origin,
                         bequest ? g_steal_pointer(&bequest->inheritance) : NULL);
    timeline->process = process;
    timeline->wish = bequest ? bequest->wish : MP_REQUEST_NONE;
    mp_fork_snapshot_free(bequest);
    count_start_up(timeline, parent);
    process->library_start = start->hello.library_start;
    process->library_end = start->hello.library_end;
    process->lost.shared_memory = start->arena;
    uint64_t listed_to = 0;
    if (start->listing)
        mp_address_space_read_listing(&process->space, start->listing, &listed_to);
    g_clear_pointer(&start->listing, g_free);
}

static void enqueue(struct mp_ordered_events *timeline, struct mp_chunk *parcel)
{
    bool is_perf = parcel->kind == MP_CHUNK_PERF;
    GHashTable *table = is_perf ? timeline->perf_rings : timeline->slots;
    struct mp_queue *queue = g_hash_table_lookup(table, GINT_TO_POINTER(parcel->owner));
    if (!queue) {
        queue = g_new(struct mp_queue, 1);
        *queue = (struct mp_queue){.owner = parcel->owner, .is_perf = is_perf};
        g_hash_table_insert(table, GINT_TO_POINTER(parcel->owner), queue);
    }
    if (g_queue_is_empty(&queue->parcels))
        g_ptr_array_add(timeline->waiting, queue);
    g_queue_push_tail(&queue->parcels, parcel);
    timeline->queued_bytes += sizeof *parcel + parcel->bytes;
}

void mp_ordered_events_add(struct mp_ordered_events *timeline, struct mp_chunk *parcel)
{
    if (parcel->kind == MP_CHUNK_RECORDS || parcel->kind == MP_CHUNK_PERF) {
        enqueue(timeline, parcel);
        return;
    }
    if (parcel->kind == MP_CHUNK_THREAD) {
        g_ptr_array_add(timeline->found_threads, parcel);
        return;
    }
    if (parcel->kind == MP_CHUNK_PROGRESS)
        memcpy(&timeline->reported, parcel->data, sizeof timeline->reported);
    else if (parcel->kind == MP_CHUNK_USAGE)
        note_usage(timeline, (const struct mp_usage *)parcel->data);
    else if (parcel->kind == MP_CHUNK_END)
        timeline->end_ns = parcel->time_ns;
    consume(timeline->context, parcel);
}

static uint64_t stamp_to_ns(const struct mp_ordered_events *timeline, uint64_t stamp)
{
    return timeline->stamps_are_cycles && stamp ? mp_clock_to_ns(&timeline->context->clock, stamp)
                                                : stamp;
}

static uint64_t increase(uint64_t *counted, uint64_t reported)
{
    uint64_t more = reported > *counted ? reported - *counted : 0;
    *counted += more;
    return more;
}

/* The counts run ahead of the merge, which errs on the side of doubt. */
static void take_counts(struct mp_ordered_events *timeline)
{
    const struct mp_shared_memory *arena = timeline->start.arena;
    struct mp_progress_report *reported = &timeline->reported, *counted = &timeline->counted;
    struct mp_lost_records *doubts = &timeline->process->lost;
    uint64_t last_mapping_drop = reported->last_drop;
    if (arena) {
        timeline->stamps_are_cycles = arena->stamps_are_cycles;
        *reported = (struct mp_progress_report){.dropped_records = arena->dropped_records,
                                                .dropped_samples = arena->dropped_samples,
                                                .own_samples = arena->own_samples,
                                                .unsampled_threads = arena->unsampled_threads,
                                                .last_drop = arena->last_drop,
                                                .misses = arena->misses};
        last_mapping_drop = arena->last_mapping_drop;
    }
    uint64_t all_counts = reported->dropped_records | reported->dropped_samples |
                          reported->own_samples | reported->unsampled_threads;
    timeline->garbled |= all_counts >> POSSIBLE_COUNT_BITS != 0;
    if (timeline->garbled)
        return;
    doubts->blocks_before_ns = stamp_to_ns(timeline, reported->last_drop);
    doubts->mappings_before_ns = stamp_to_ns(timeline, last_mapping_drop);
    doubts->any_dropped |= reported->dropped_records != 0;

    struct mp_writer *writer = timeline->context->writer;
    const uint64_t more[MP_LOSS_COUNT] = {
        [MP_LOSS_HOOK_RECORDS] = increase(&counted->dropped_records, reported->dropped_records),
        [MP_LOSS_SAMPLES] = increase(&counted->dropped_samples, reported->dropped_samples)};
    for (int kind = 0; kind < MP_LOSS_COUNT; kind++) {
        if (more[kind])
            mp_writer_add_loss(writer, kind, more[kind]);
    }
    mp_misses_count_threads(writer,
                            increase(&counted->unsampled_threads, reported->unsampled_threads),
                            reported->misses);
    mp_tracker_count_own_samples(timeline->context->tracker,
                                 increase(&counted->own_samples, reported->own_samples));
}

static void apply_perf(struct mp_ordered_events *timeline, const struct mp_wrapped_perf *wrapped)
{
    const struct mp_plan *plan = timeline->context->plan;
    const struct mp_event *event =
        &(wrapped->per_cpu ? plan->cpu_events : plan->thread_events)[wrapped->header.argument];
    struct mp_tracked_process *process = timeline->process;
    struct mp_perf_record record;
    size_t bytes = wrapped->header.words * sizeof(uint64_t) - sizeof *wrapped;
    if (!mp_perf_parse(&event->attr, wrapped->record, bytes, &record))
        return;
    struct mp_tracked_thread *thread = mp_process_find_thread(process, wrapped->tid);
    if (mp_is_about_switches(event->role, &record)) {
        if (thread)
            mp_thread_switch(thread, event->role, &record, !is_sampling(timeline));
        return;
    }
    bool is_sample = record.kind == MP_PERF_SAMPLE && is_sampling(timeline);
    if (is_sample && record.sample.in_kernel)
        mp_tracker_count_kernel_sample(timeline->context->tracker);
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

static void apply_notice(struct mp_ordered_events *timeline, enum mp_notice notice)
{
    static const char *const consequences[] = {
        [MP_NOTICE_HOOKS_OFF] = "forbade reading the clock, so from then on its allocations could "
                                "not be seen",
        [MP_NOTICE_TIMERS_OFF] = "installed a seccomp filter, which ended its sampling by signal; "
                                 "the timer source would go on",
        [MP_NOTICE_TRANSPORT_ENDS] = "installed a seccomp filter, which ended its stream; the "
                                     "rings transport would go on",
    };
    struct mp_tracked_process *process = timeline->process;
    if ((size_t)notice < G_N_ELEMENTS(consequences))
        mp_writer_warn(timeline->context->writer, "%s %s", process->name, consequences[notice]);
    if (notice == MP_NOTICE_HOOKS_OFF)
        process->lost.inherited_before_ns = UINT64_MAX;
    if (notice == MP_NOTICE_HOOKS_OFF || notice == MP_NOTICE_TRANSPORT_ENDS)
        mp_misses_note_allocations(timeline->context->writer,
                                   "a seccomp filter stopped the library");
}

static bool apply_rare(struct mp_ordered_events *timeline, struct mp_replay *replay,
                       const struct mp_record *record, uint64_t time_ns)
{
    const void *whole = record;
    struct mp_forks *forks = timeline->context->forks;
    if (!mp_record_is_whole(record))
        return false;
    switch (record->type) {
    case MP_RECORD_FORK:
        mp_forks_begin(forks, ((const struct mp_record_value *)whole)->value, timeline->process,
                       timeline->wish);
        break;
    case MP_RECORD_FORKED:
    case MP_RECORD_FORK_FAILED:
        mp_forks_end(forks, ((const struct mp_record_value *)whole)->value, timeline->process,
                     record->type == MP_RECORD_FORK_FAILED);
        break;
    case MP_RECORD_SAMPLE:
        if (timeline->context->plan->uses_signal && is_sampling(timeline))
            mp_replay_sample(replay, whole, time_ns);
        break;
    case MP_RECORD_USAGE:
        note_usage(timeline, &((const struct mp_record_usage *)whole)->usage);
        break;
    case MP_RECORD_NOTICE:
        apply_notice(timeline, record->argument);
        break;
    case MP_RECORD_REQUEST:
        timeline->wish =
            record->argument == MP_REQUEST_PAUSE ? MP_REQUEST_PAUSE : MP_REQUEST_SAMPLING;
        timeline->was_paused |= timeline->wish == MP_REQUEST_PAUSE;
        break;
    default:
        return mp_replay_record(replay, record, time_ns);
    }
    return true;
}

static inline bool apply(struct mp_ordered_events *timeline, struct mp_queue *queue,
                         const struct mp_record *record, uint64_t time_ns)
{
    const void *whole = record;
    size_t bytes = record->words * sizeof(uint64_t);
    if (G_UNLIKELY(queue->is_perf)) {
        apply_perf(timeline, whole);
        return true;
    }
    if (record->type == MP_RECORD_ALLOC)
        return bytes >= sizeof(struct mp_record_range) &&
               mp_replay_allocation(&queue->replay, whole, time_ns);
    if (record->type != MP_RECORD_FREE && record->type != MP_RECORD_REALLOC)
        return apply_rare(timeline, &queue->replay, record, time_ns);
    if (bytes < sizeof(struct mp_record_value))
        return false;
    mp_replay_release(&queue->replay, whole, time_ns);
    return true;
}

/* Applies the first parcel's records up to until_ns. False for garbage. */
static bool run_parcel(struct mp_ordered_events *timeline, struct mp_queue *queue,
                       const struct mp_chunk *parcel, uint64_t until_ns)
{
    const struct mp_clock clock = timeline->context->clock;
    bool converts = timeline->stamps_are_cycles && !queue->is_perf;
    /* No stamp may hold a queue back for ever. Another host's clock cannot be judged by ours. */
    uint64_t latest_ns = is_remote(timeline) ? UINT64_MAX - 1 : parcel->time_ns;
    size_t offset = queue->offset;
    while (offset < parcel->bytes) {
        const struct mp_record *record = (const struct mp_record *)(parcel->data + offset);
        size_t bytes = record->words * sizeof(uint64_t);
        bool is_padding = record->type == MP_RECORD_PADDING;
        if (bytes > parcel->bytes - offset || bytes < (is_padding ? 1 : sizeof *record))
            return false;
        if (!is_padding) {
            uint64_t time_ns = converts ? mp_clock_to_ns(&clock, record->stamp) : record->stamp;
            queue->next_ns = time_ns = MIN(time_ns, latest_ns);
            if (time_ns > until_ns)
                break;
            if (!apply(timeline, queue, record, time_ns))
                return false;
        }
        offset += bytes;
    }
    queue->offset = offset;
    return true;
}

static void run_first_queue(struct mp_ordered_events *timeline, uint64_t watermark_ns)
{
    struct mp_queue *queue = timeline->waiting->pdata[0];
    struct mp_chunk *parcel = g_queue_peek_head(&queue->parcels);
    if (!queue->is_perf && !queue->replay.process)
        mp_replay_init(&queue->replay, timeline->process);
    uint64_t until_ns = MIN(watermark_ns, mp_queues_runner_up_ns(timeline->waiting));
    timeline->garbled = timeline->garbled || !run_parcel(timeline, queue, parcel, until_ns);
    if (timeline->garbled || queue->offset == parcel->bytes) {
        timeline->latest_ns = MAX(timeline->latest_ns, queue->next_ns);
        timeline->queued_bytes -= sizeof *parcel + parcel->bytes;
        consume(timeline->context, g_queue_pop_head(&queue->parcels));
        queue->offset = 0;
    }
    if (!g_queue_is_empty(&queue->parcels)) {
        mp_queues_reorder_first(timeline->waiting);
        return;
    }
    mp_queues_remove_first(timeline->waiting);
    if (queue->is_perf)
        g_hash_table_remove(timeline->perf_rings, GINT_TO_POINTER(queue->owner));
}

static void name_found_threads(struct mp_ordered_events *timeline)
{
    for (guint i = 0; i < timeline->found_threads->len; i++) {
        struct mp_chunk *parcel = timeline->found_threads->pdata[i];
        mp_thread_rename(mp_process_thread(timeline->process, parcel->owner, 0, parcel->time_ns),
                         (const char *)parcel->data);
        consume(timeline->context, parcel);
    }
    g_ptr_array_set_size(timeline->found_threads, 0);
}

enum mp_ordered_events_state mp_ordered_events_advance(struct mp_ordered_events *timeline)
{
    GPtrArray *waiting = timeline->waiting;
    bool was_garbled = timeline->garbled;
    timeline->was_paused |= !is_sampling(timeline);
    take_counts(timeline);
    name_found_threads(timeline);
    uint64_t now_ns =
        is_remote(timeline) ? timeline->reported.time_ns : timeline->context->clock.latest.ns;
    uint64_t watermark_ns = MAX(now_ns, WATERMARK_MARGIN_NS) - WATERMARK_MARGIN_NS;
    if (timeline->end_ns || was_garbled || timeline->queued_bytes > MOST_HELD_BACK_BYTES)
        watermark_ns = UINT64_MAX;
    /* Each round converts stamps afresh, so times from the last one are not comparable. */
    for (guint i = 0; i < waiting->len; i++)
        ((struct mp_queue *)waiting->pdata[i])->next_ns = 0;
    while (waiting->len && ((struct mp_queue *)waiting->pdata[0])->next_ns <= watermark_ns)
        run_first_queue(timeline, watermark_ns);

    if (timeline->garbled && !was_garbled) {
        mp_writer_add_loss(timeline->context->writer, MP_LOSS_STREAMS, 1);
        mp_writer_warn(timeline->context->writer,
                       "%s sent records that make no sense, so the rest of its run is missing; "
                       "check it for writes through stray pointers",
                       timeline->process->name);
        return MP_ORDERED_EVENTS_GARBLED;
    }
    return timeline->end_ns ? MP_ORDERED_EVENTS_ENDED : MP_ORDERED_EVENTS_OPEN;
}

void mp_ordered_events_close(struct mp_ordered_events *timeline)
{
    g_hash_table_destroy(timeline->slots);
    g_hash_table_destroy(timeline->perf_rings);
    g_ptr_array_unref(timeline->waiting);
    g_ptr_array_unref(timeline->found_threads);
    mp_process_end(timeline->process, is_remote(timeline) ? timeline->latest_ns : timeline->end_ns);
    if (timeline->start.arena)
        munmap(timeline->start.arena, MP_SHARED_HEADER_BYTES);
    g_free(timeline);
}
