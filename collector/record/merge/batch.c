#include "record/merge/batch.h"

#include "record/track/block_batch.h"
#include "util/parallel.h"
#include "util/search.h"

enum {
    /* Fewer threads seldom take turns, so the plain merge is quick. */
    LEAST_BUSY_RINGS = 3,
    BUSY_RING_BYTES = 16 << 10,
    LEAST_BATCH_BYTES = 256 << 10,
    MOST_BATCH_BYTES = 128 << 20,
    /* The batch's arrays take about twice as much as the records. */
    MEMORY_LIMIT_DIVISOR = 16,
    SLICE_ENTRIES = 4096,
    PROBES_PER_SLICE = 16,
    /* The later steps take this many slices at a time, which stay in the caches. */
    SLICES_PER_CORE = 4,
};

/* One queue's entries. */
struct batch_run {
    uint32_t first, count;
    size_t offset; /* the queue's, once they are applied */
    bool needs_plain_order;
};

struct mp_batch {
    const struct mp_batch_request *request;
    GArray *runs;
    size_t capacity;
    const uint64_t *slice_starts_ns; /* of those under way */
    uint32_t applied_count;
    struct mp_block_batch blocks;
};

struct mp_batch *mp_batch_open(void)
{
    struct mp_batch *batch = g_new0(struct mp_batch, 1);
    batch->runs = g_array_new(FALSE, TRUE, sizeof(struct batch_run));
    return batch;
}

static void resize(struct mp_batch *batch, size_t capacity)
{
    struct mp_block_batch *blocks = &batch->blocks;
    g_free(blocks->entries);
    g_free(blocks->order);
    g_free(blocks->by_shard);
    blocks->entries = g_new(struct mp_batch_entry, capacity);
    blocks->order = g_new(struct mp_keyed, capacity);
    blocks->by_shard = g_new(uint32_t, capacity);
    batch->capacity = capacity;
}

void mp_batch_close(struct mp_batch *batch)
{
    if (!batch)
        return;
    resize(batch, 0);
    g_array_unref(batch->runs);
    g_free(batch);
}

static size_t waiting_bytes(const struct mp_queue *queue)
{
    size_t bytes = 0;
    for (const GList *link = queue->chunks.head; link; link = link->next)
        bytes += ((const struct mp_chunk *)link->data)->bytes;
    return bytes - queue->offset;
}

bool mp_batch_suits(const struct mp_tracked_process *process, const GPtrArray *queues)
{
    if (queues->len < LEAST_BUSY_RINGS || process->pending_forks || process->script.interpreter ||
        process->heap.has_named_ranges || process->heap.min_block_bytes)
        return false;
    size_t busy_rings = 0, ring_bytes = 0;
    for (guint i = 0; i < queues->len; i++) {
        const struct mp_queue *queue = queues->pdata[i];
        size_t bytes = queue->is_perf ? 0 : waiting_bytes(queue);
        busy_rings += bytes >= BUSY_RING_BYTES;
        ring_bytes += bytes;
    }
    uint64_t limit = process->tracker->max_memory_bytes;
    return busy_rings >= LEAST_BUSY_RINGS && ring_bytes >= LEAST_BATCH_BYTES &&
           ring_bytes <=
               (limit ? MIN(limit / MEMORY_LIMIT_DIVISOR, MOST_BATCH_BYTES) : MOST_BATCH_BYTES);
}

/* room is from the record to its chunk's end. */
static inline void classify(const struct mp_replay *replay, const struct mp_record *record,
                            size_t room, bool sites_hold, struct mp_batch_entry *entry)
{
    const struct mp_record_range *range = (const void *)record;
    size_t bytes = record->words * sizeof(uint64_t);
    if (record->type < MP_RECORD_ALLOC || record->type > MP_RECORD_REALLOC_FAILED ||
        bytes < sizeof(struct mp_record_value))
        return;
    entry->start = ((const struct mp_record_value *)range)->value;
    entry->kind = MP_ENTRY_HELD;
    if (mp_record_is_allocation(record)) {
        entry->site = mp_replay_known_site(replay, record);
        entry->size = (uint16_t)range->size;
        entry->thread = replay->thread_id;
        if (sites_hold && entry->site != MP_NO_SITE && entry->start &&
            mp_block_grid_suits(entry->start, range->size, entry->thread))
            entry->kind = MP_ENTRY_ALLOCATION;
    } else if (mp_record_is_final_release(record, room)) {
        entry->kind = MP_ENTRY_RELEASE;
    }
}

static bool needs_plain_order(const struct mp_queue *queue, const struct mp_record *record,
                              size_t room)
{
    return !mp_record_fits(record, room) ||
           (!queue->is_perf &&
            (record->type == MP_RECORD_FORK || record->type == MP_RECORD_NAME_RANGE ||
             record->type >= MP_RECORD_SHORT_BASE));
}

static void read_queue(void *context, size_t index)
{
    struct mp_batch *batch = context;
    const struct mp_queue *queue = batch->request->queues->pdata[index];
    const struct mp_stamps stamps = *batch->request->stamps;
    struct batch_run *run = &g_array_index(batch->runs, struct batch_run, index);
    struct mp_batch_entry *first = batch->blocks.entries + run->first, *entry = first;
    uint64_t time_ns = 0, until_ns = batch->request->until_ns;
    size_t offset = queue->offset, passed = 0;
    bool sites_hold = true, is_over = false;
    for (const GList *link = queue->chunks.head; link && !is_over; link = link->next) {
        const struct mp_chunk *chunk = link->data;
        for (; offset < chunk->bytes;
             offset += mp_record_at(chunk, offset)->words * sizeof(uint64_t)) {
            const struct mp_record *record = mp_record_at(chunk, offset);
            if (needs_plain_order(queue, record, chunk->bytes - offset)) {
                run->needs_plain_order = true;
                return;
            }
            if (record->type == MP_RECORD_PADDING)
                continue;
            time_ns = MAX(time_ns, mp_record_ns(&stamps, queue, chunk, record));
            if ((is_over = time_ns > until_ns))
                break;
            *entry = (struct mp_batch_entry){time_ns, .record = record, .queue = (uint32_t)index};
            if (!queue->is_perf)
                classify(&queue->replay, record, chunk->bytes - offset, sites_hold, entry);
            if (entry++->kind == MP_ENTRY_OTHER && !queue->is_perf)
                sites_hold &= !mp_replay_changes_sites(&queue->replay, record);
        }
        passed += offset;
        offset = 0;
    }
    run->count = (uint32_t)(entry - first);
    run->offset = passed;
}

/* Returns the number of entries; 0 if the batch cannot be. */
static uint32_t read_queues(struct mp_batch *batch)
{
    const GPtrArray *queues = batch->request->queues;
    size_t most_entries = 0;
    g_array_set_size(batch->runs, queues->len);
    struct batch_run *runs = (struct batch_run *)batch->runs->data;
    for (guint i = 0; i < queues->len; i++) {
        const struct mp_queue *queue = queues->pdata[i];
        runs[i] = (struct batch_run){.first = (uint32_t)most_entries};
        most_entries += waiting_bytes(queue) / (queue->is_perf ? sizeof(struct mp_wrapped_perf)
                                                               : sizeof(struct mp_record));
    }
    if (most_entries > batch->capacity)
        resize(batch, most_entries + most_entries / 4);
    mp_parallel_for(queues->len, read_queue, batch);
    uint32_t count = 0;
    for (guint i = 0; i < queues->len; i++) {
        if (runs[i].needs_plain_order)
            return 0;
        count += runs[i].count;
    }
    return count;
}

/* The bounds of slices of about equal size, going by a sample of the times. Free them with g_free.
 */
static uint64_t *choose_slices(const struct mp_batch *batch, uint32_t count, uint32_t slices)
{
    uint32_t step = MAX(1, count / slices / PROBES_PER_SLICE), probe_count = 0, next = 0;
    g_autofree struct mp_keyed *probes = g_new(struct mp_keyed, count / step + 1);
    for (guint i = 0; i < batch->runs->len; i++) {
        const struct batch_run *run = &g_array_index(batch->runs, struct batch_run, i);
        for (; next < run->count; next += step)
            probes[probe_count++] =
                (struct mp_keyed){batch->blocks.entries[run->first + next].time_ns, 0};
        next -= run->count;
    }
    mp_sort_keyed(probes, probe_count);
    uint64_t *starts_ns = g_new0(uint64_t, slices + 1);
    for (size_t i = 1; i < slices; i++)
        starts_ns[i] = probes[i * probe_count / slices].key;
    starts_ns[slices] = UINT64_MAX;
    return starts_ns;
}

static bool is_earlier(const void *entries, size_t index, const void *time_ns)
{
    return ((const struct mp_batch_entry *)entries)[index].time_ns < *(const uint64_t *)time_ns;
}

static void sort_slice(void *context, size_t index)
{
    struct mp_batch *batch = context;
    struct mp_block_batch *blocks = &batch->blocks;
    const struct batch_run *runs = (const struct batch_run *)batch->runs->data;
    const uint64_t *bounds_ns = &batch->slice_starts_ns[index];
    g_autofree uint32_t *skipped = g_new(uint32_t, batch->runs->len);
    uint32_t first = 0;
    for (guint i = 0; i < batch->runs->len; i++)
        first += skipped[i] = (uint32_t)mp_count_before(blocks->entries + runs[i].first,
                                                        runs[i].count, is_earlier, bounds_ns);
    first -= batch->applied_count;
    uint32_t end = first;
    for (guint i = 0; i < batch->runs->len; i++) {
        for (uint32_t entry = runs[i].first + skipped[i];
             entry < runs[i].first + runs[i].count && blocks->entries[entry].time_ns < bounds_ns[1];
             entry++)
            blocks->order[end++] = (struct mp_keyed){blocks->entries[entry].time_ns, entry};
    }
    mp_sort_keyed(blocks->order + first, end - first);
    blocks->slices[index].first = first;
    blocks->slices[index].end = end;
    mp_block_batch_divide(blocks, &blocks->slices[index]);
}

static bool apply_slices(struct mp_batch *batch)
{
    const struct mp_batch_request *request = batch->request;
    struct mp_block_batch *blocks = &batch->blocks;
    struct mp_live_heap *heap = &request->process->heap;
    mp_parallel_for(blocks->slice_count, sort_slice, batch);
    uint32_t count = blocks->slices[blocks->slice_count - 1].end;
    mp_blocks_begin_batch(heap->blocks, blocks);
    /* After corrupt data, what is in the block map must still be counted. */
    bool is_sound = true;
    mp_live_heap_count_batch(heap, blocks, count);
    while (blocks->position < count) {
        const struct mp_batch_entry *entry = mp_block_batch_entry(blocks, blocks->position);
        is_sound =
            is_sound && request->apply(request->context, request->queues->pdata[entry->queue],
                                       entry->record, entry->time_ns);
        blocks->position++;
        mp_live_heap_count_batch(heap, blocks, count);
    }
    mp_blocks_end_batch(heap->blocks);
    batch->applied_count += count;
    return is_sound;
}

bool mp_batch_run(struct mp_batch *batch, const struct mp_batch_request *request)
{
    struct mp_block_batch *blocks = &batch->blocks;
    batch->request = request;
    batch->applied_count = 0;
    uint32_t count = read_queues(batch), slices = (count + SLICE_ENTRIES - 1) / SLICE_ENTRIES;
    if (count == 0)
        return true;
    g_autofree uint64_t *starts_ns = choose_slices(batch, count, slices);
    uint32_t most_slices = MIN(SLICES_PER_CORE * mp_parallel_cores(), MP_MOST_BATCH_SLICES);
    for (uint32_t slice = 0; slice < slices; slice += most_slices) {
        batch->slice_starts_ns = starts_ns + slice;
        blocks->slice_count = MIN(most_slices, slices - slice);
        if (!apply_slices(batch))
            return false;
    }
    for (guint i = 0; i < request->queues->len; i++) {
        struct mp_queue *queue = request->queues->pdata[i];
        const struct batch_run *run = &g_array_index(batch->runs, struct batch_run, i);
        queue->offset = run->offset;
        if (run->count)
            queue->last_ns =
                MAX(queue->last_ns, blocks->entries[run->first + run->count - 1].time_ns);
    }
    return true;
}
