/* short_records.c: applies a run of mp_short_record. No sample lies within a run, so a block that
 * begins and ends there only counts in its site's totals, and never reaches the block map. */
#include "record/track/replay.h"

enum { YOUNG_BLOCKS = 32 };

/* Those of this run that have yet to be stored, by a hash of their start. */
struct young_blocks {
    uint32_t used; /* a bit for each */
    struct mp_live_block blocks[YOUNG_BLOCKS];
};

static uint64_t start_of(const struct mp_replay *replay, const struct mp_short_record *record)
{
    uint64_t bits =
        (uint64_t)(record->size_and_middle >> MP_SHORT_SIZE_BITS) << 32 | record->lowest;
    return replay->short_base | bits << MP_SHORT_ALIGNMENT_BITS;
}

static unsigned slot_of(const struct mp_short_record *record)
{
    return (record->lowest ^ record->lowest >> 5) % YOUNG_BLOCKS;
}

static void release(const struct mp_replay *replay, struct young_blocks *young,
                    const struct mp_short_record *record, uint64_t time_ns)
{
    uint64_t start = start_of(replay, record);
    unsigned slot = slot_of(record);
    if (young->used >> slot & 1 && young->blocks[slot].start == start) {
        young->used &= ~(1U << slot);
        mp_live_heap_forget_young(&replay->process->heap, &young->blocks[slot]);
    } else {
        mp_remove_block(replay->process, start, time_ns, NULL);
    }
}

/* False for an undefined stack. */
static bool allocate(struct mp_replay *replay, struct young_blocks *young,
                     const struct mp_short_record *record, uint64_t time_ns)
{
    struct mp_live_heap *heap = &replay->process->heap;
    uint32_t site = mp_script_site(replay->process, &replay->script_ids,
                                   record->stack - MP_SHORT_RECORD, NULL, MP_MEMORY_HEAP, NULL);
    if (G_UNLIKELY(site == MP_NO_SITE))
        return false;
    unsigned slot = slot_of(record);
    struct mp_live_block *block = &young->blocks[slot];
    if (young->used >> slot & 1)
        mp_live_heap_store_young(heap, block);
    *block = (struct mp_live_block){.start = start_of(replay, record),
                                    .size = record->size_and_middle % (1 << MP_SHORT_SIZE_BITS) + 1,
                                    .allocated_ns = time_ns,
                                    .site = site,
                                    .thread = replay->thread_id};
    if (G_UNLIKELY(replay->resizing.block.start == block->start))
        mp_removal_clear(&replay->resizing);
    young->used &= ~(1U << slot);
    young->used |= (uint32_t)mp_live_heap_count_young(heap, block) << slot;
    return true;
}

size_t mp_replay_short_records(struct mp_replay *replay, const struct mp_short_record *records,
                               size_t most, uint64_t time_ns)
{
    struct young_blocks young; /* not cleared, since runs are short */
    young.used = 0;
    size_t count = 0;
    bool is_sound = true;
    for (; is_sound && count < most && records[count].stack & MP_SHORT_RECORD; count++) {
        if (records[count].stack & MP_SHORT_RELEASE)
            release(replay, &young, &records[count], time_ns);
        else
            is_sound = allocate(replay, &young, &records[count], time_ns);
    }
    for (; young.used; young.used &= young.used - 1)
        mp_live_heap_store_young(&replay->process->heap, &young.blocks[__builtin_ctz(young.used)]);
    return is_sound ? count : 0;
}
