/* block_chunk.h: up to 32 leaves in address order. Forked trees share whole chunks, which are
 * reference-counted. Private to the block tree. */
#pragma once

#include "record/track/block_leaf.h"

#include <stdatomic.h>

enum {
    MP_CHUNK_LEAVES = 32,
    MP_PACKED_SLOTS = 56, /* packing leaves room, or the next insertions would all split */
    MP_SPARSE_SLOTS = 41, /* with fewer blocks per leaf, each would cost over 64 bytes */
};

/* Leaf i holds the starts from lows[i] up to lows[i + 1]. Copy a shared chunk to change it. */
struct mp_block_chunk {
    unsigned references, leaf_count, block_count;
    uint64_t lows[MP_CHUNK_LEAVES];
    struct mp_leaf *leaves[MP_CHUNK_LEAVES];
};

/* One empty leaf, for the starts from low on. */
struct mp_block_chunk *mp_block_chunk_open(uint64_t low);
struct mp_block_chunk *mp_block_chunk_copy(const struct mp_block_chunk *chunk);
void mp_block_chunk_release(struct mp_block_chunk *chunk);

/* Appends the blocks of from to packed, which no other function may have filled. */
void mp_block_chunk_append(struct mp_block_chunk *packed, const struct mp_block_chunk *from);
/* Moves the upper half of a chunk that has all its leaves to a new one. */
struct mp_block_chunk *mp_block_chunk_split(struct mp_block_chunk *lower);
/* Splits a full leaf, to make room for start. */
void mp_block_chunk_split_leaf(struct mp_block_chunk *chunk, unsigned index, uint64_t start);

extern atomic_size_t mp_block_storage_bytes; /* of all trees and grids */
void mp_block_storage_free(void *storage, size_t bytes);

static inline bool mp_block_chunk_is_sparse(const struct mp_block_chunk *chunk)
{
    return chunk->block_count < (chunk->leaf_count - 1) * MP_SPARSE_SLOTS;
}
