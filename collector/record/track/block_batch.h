/* block_batch.h: the records of many threads, whose small blocks go into the grid ahead of their
 * time, with each shard on a core of its own.
 *
 * The tracker then passes through the batch in time order. It applies the other records, and only
 * counts these. A sample still finds the block of its own time: the grid's later blocks are passed
 * over, and a release keeps the block that it took. */
#pragma once

#include "record/track/block_grid.h"
#include "util/radix_sort.h"

enum mp_entry_kind {
    MP_ENTRY_OTHER,
    /* The tracker must apply this record, and so all later ones about the same start. */
    MP_ENTRY_HELD,
    MP_ENTRY_ALLOCATION,
    MP_ENTRY_RELEASE,
    /* Those two, once they are in the grid. */
    MP_ENTRY_ALLOCATED,
    MP_ENTRY_RELEASED,
};

struct mp_batch_entry {
    uint64_t time_ns, start;
    union {
        const void *record;
        uint64_t allocated_ns; /* replaces it in the last two kinds */
    };
    union {
        uint32_t queue;
        uint32_t next_release; /* likewise; see releases */
    };
    uint32_t site, thread;
    uint16_t size;
    uint8_t kind;
    bool is_sampled;
};

/* A part of the batch's time. */
struct mp_batch_slice {
    uint32_t first, end;                       /* positions */
    uint32_t shard_firsts[MP_GRID_SHARDS + 1]; /* indexes in by_shard */
};

enum { MP_MOST_BATCH_SLICES = 64, MP_RELEASE_LIST_BITS = 9 };

/* The caller provides the arrays, fills in entries, order and the slices' bounds, and advances
 * position. */
struct mp_block_batch {
    struct mp_batch_entry *entries;
    struct mp_keyed *order; /* by position: the entries in time order */
    uint32_t *by_shard;     /* positions; as long as order */
    struct mp_batch_slice slices[MP_MOST_BATCH_SLICES];
    uint32_t slice_count;
    uint32_t position; /* of the entry that the tracker is at */
    /* Lists of the releases that were applied, by a hash of their start. A link is a position plus
     * one. */
    uint32_t releases[MP_GRID_SHARDS][1 << MP_RELEASE_LIST_BITS];
};

static inline struct mp_batch_entry *mp_block_batch_entry(const struct mp_block_batch *batch,
                                                          uint32_t position)
{
    return &batch->entries[batch->order[position].index];
}

static inline uint64_t mp_block_batch_now_ns(const struct mp_block_batch *batch)
{
    return batch->order[batch->position].key;
}

static inline struct mp_live_block mp_batch_entry_block(const struct mp_batch_entry *entry)
{
    return (struct mp_live_block){entry->start, entry->size,   entry->allocated_ns,
                                  entry->site,  entry->thread, entry->is_sampled};
}

/* Call once the slice's part of order is sorted. Slices may be divided at the same time. */
void mp_block_batch_divide(struct mp_block_batch *batch, struct mp_batch_slice *slice);

/* The rest is for the block map. */
void mp_block_batch_apply(struct mp_block_batch *batch, struct mp_block_grid *grid);
/* These are about the blocks that are live at the batch's position, but have left the grid. */
bool mp_block_batch_find_released(struct mp_block_batch *batch, uint64_t address,
                                  struct mp_live_block *found);
bool mp_block_batch_mark_sampled(struct mp_block_batch *batch, uint64_t start);
