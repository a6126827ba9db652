/* replay_blocks.c: applies the records of heap blocks, which are nearly all records. */
#include "record/track/replay.h"

enum { LEAST_PREFETCHED_BYTES = 1 << 20 };

static inline void add_block(struct mp_replay *replay, uint64_t start, uint64_t size, uint32_t site,
                             uint64_t time_ns)
{
    if (G_UNLIKELY(replay->resizing.block.start == start))
        mp_removal_clear(&replay->resizing);
    mp_live_heap_add_quickly(
        &replay->process->heap,
        (struct mp_live_block){start, size, time_ns, site, replay->thread_id, 0});
}

static inline void release_block(struct mp_tracked_process *process, uint64_t start,
                                 uint64_t time_ns)
{
    if (G_UNLIKELY(process->pending_forks ||
                   !mp_live_heap_try_remove(&process->heap, start, time_ns)))
        mp_remove_block(process, start, time_ns, NULL);
}

static inline uint64_t short_start(const struct mp_replay *replay,
                                   const struct mp_short_record *record)
{
    uint64_t bits =
        (uint64_t)(record->size_and_middle >> MP_SHORT_SIZE_BITS) << 32 | record->lowest;
    return replay->short_base | bits << MP_SHORT_ALIGNMENT_BITS;
}

size_t mp_replay_prefetch(const struct mp_replay *replay, const uint8_t *records, size_t bytes)
{
    /* A small heap stays in the cache. */
    if (bytes < sizeof(struct mp_record_value) || mp_blocks_total_bytes() < LEAST_PREFETCHED_BYTES)
        return bytes;
    uint64_t starts[MP_MOST_PREFETCHED];
    size_t count = 0, offset = 0;
    /* Other records only cause a useless prefetch. */
    for (; count < MP_MOST_PREFETCHED && offset + sizeof(struct mp_record_value) <= bytes;
         count++) {
        const struct mp_record_value *record = (const void *)(records + offset);
        if (record->header.type & MP_SHORT_RECORD) {
            starts[count] = short_start(replay, (const void *)record);
            offset += sizeof(struct mp_short_record);
        } else {
            starts[count] = record->value;
            offset += record->header.words * sizeof(uint64_t);
        }
    }
    mp_blocks_prefetch(replay->process->heap.blocks, starts, count);
    return offset ? offset : bytes;
}

bool mp_replay_allocation(struct mp_replay *replay, const struct mp_record_range *record,
                          uint64_t time_ns)
{
    uint32_t site = mp_replay_known_site(replay, &record->header);
    if (site == MP_NO_SITE &&
        (site = mp_replay_find_site(replay, &record->header, time_ns)) == MP_NO_SITE)
        return false;
    add_block(replay, record->address, record->size, site, time_ns);
    return true;
}

void mp_replay_release(struct mp_replay *replay, const struct mp_record_value *record,
                       uint64_t time_ns)
{
    /* An outer and an inner hook may both report one realloc. Then the second finds no block. */
    if (record->header.type == MP_RECORD_REALLOC)
        mp_remove_block(replay->process, record->value, time_ns, &replay->resizing);
    else
        release_block(replay->process, record->value, time_ns);
}

__attribute__((flatten)) size_t mp_replay_blocks(struct mp_replay *replay, const uint8_t *records,
                                                 size_t bytes, const struct mp_clock *shared_clock,
                                                 uint64_t until_ns, uint64_t *last_ns)
{
    const struct mp_clock clock = *shared_clock;
    uint64_t latest_ns = *last_ns;
    const uint8_t *next = records, *end = records + bytes;
    while ((size_t)(end - next) >= sizeof(struct mp_record_range)) {
        const struct mp_record *record = (const void *)next;
        uint64_t time_ns = mp_clock_to_ns(&clock, record->stamp);
        if (G_UNLIKELY(time_ns > until_ns))
            break;
        if (mp_record_is_allocation(record)) {
            if (G_UNLIKELY(!mp_replay_allocation(replay, (const void *)record, time_ns)))
                break;
            next += sizeof(struct mp_record_range);
        } else if (mp_record_is_final_release(record, end - next)) {
            release_block(replay->process, ((const struct mp_record_value *)record)->value,
                          time_ns);
            next += sizeof(struct mp_record_value);
        } else {
            break;
        }
        latest_ns = MAX(latest_ns, time_ns);
    }
    *last_ns = latest_ns;
    return next - records;
}

size_t mp_replay_short_records(struct mp_replay *replay, const struct mp_short_record *records,
                               size_t most, uint64_t time_ns)
{
    size_t count = 0;
    for (; count < most && records[count].stack & MP_SHORT_RECORD; count++) {
        const struct mp_short_record *record = &records[count];
        uint64_t start = short_start(replay, record);
        if (record->stack & MP_SHORT_RELEASE) {
            release_block(replay->process, start, time_ns);
            continue;
        }
        uint32_t site = mp_script_site(replay->process, &replay->script_ids,
                                       record->stack - MP_SHORT_RECORD, NULL, MP_MEMORY_HEAP, NULL);
        if (G_UNLIKELY(site == MP_NO_SITE))
            return 0;
        add_block(replay, start, record->size_and_middle % (1 << MP_SHORT_SIZE_BITS) + 1, site,
                  time_ns);
    }
    return count;
}
