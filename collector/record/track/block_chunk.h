/* block_run.h: a run of leaves, the unit that forked block maps share. Private to blocks.c. */
#ifndef MP_BLOCK_RUN_H
#define MP_BLOCK_RUN_H

#include "record/track/block_leaf.h"

enum {
    MP_BLOCK_RUN_LEAVES = 32,
    MP_PACKED_SLOTS = 56, /* packing leaves room, or the next insertions would all split */
    MP_SPARSE_SLOTS = 41, /* with fewer blocks per leaf, each would cost over 64 bytes */
};

/* Leaf i holds the starts from lows[i] up to lows[i + 1]. Change it only with one reference. */
struct mp_block_run {
    unsigned references, leaf_count, block_count;
    uint64_t lows[MP_BLOCK_RUN_LEAVES];
    struct mp_leaf *leaves[MP_BLOCK_RUN_LEAVES];
};

/* One empty leaf, for the starts from low on. */
struct mp_block_run *mp_block_run_open(uint64_t low);
struct mp_block_run *mp_block_run_copy(const struct mp_block_run *chunk);
void mp_block_run_release(struct mp_block_run *chunk);

/* Appends the blocks of from to a chunk that has been filled by this function alone. */
void mp_block_run_append(struct mp_block_run *packed, const struct mp_block_run *from);
/* Moves the upper half of a chunk that has all its leaves to a new one. */
struct mp_block_run *mp_block_run_split(struct mp_block_run *lower);
/* Splits a full leaf, to make room for start. */
void mp_block_run_split_leaf(struct mp_block_run *chunk, unsigned index, uint64_t start);

size_t mp_block_run_total_bytes(void);

static inline bool mp_block_run_is_sparse(const struct mp_block_run *chunk)
{
    return chunk->block_count < (chunk->leaf_count - 1) * MP_SPARSE_SLOTS;
}

#endif
