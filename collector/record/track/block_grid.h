/* block_grid.h: small, aligned blocks, filed by their address so that none needs a search. Private
 * to the block map, whose functions these follow.
 *
 * A grid is divided by address into shards, which share nothing. So different threads may add and
 * remove blocks in different shards at once. */
#pragma once

#include "record/track/block_map.h"
#include "util/hash.h"

enum {
    MP_GRID_ALIGNMENT = 16,
    MP_GRID_SIZE_BITS = 10,
    MP_GRID_THREAD_BITS = 21,
    MP_GRID_TABLE_BYTES = 256 << 10, /* of addresses, which all lie in one shard */
    MP_GRID_SHARD_BITS = 5,
    MP_GRID_SHARDS = 1 << MP_GRID_SHARD_BITS,
};

/* Starts zeroed. */
struct mp_block_grid {
    struct mp_grid_shard *shards[MP_GRID_SHARDS];
};

static inline size_t mp_block_grid_shard(uint64_t address)
{
    return mp_hash_bits(address / MP_GRID_TABLE_BYTES, MP_GRID_SHARD_BITS);
}

static inline bool mp_block_grid_suits(uint64_t start, uint64_t size, uint32_t thread)
{
    return (start % MP_GRID_ALIGNMENT | size >> MP_GRID_SIZE_BITS |
            thread >> MP_GRID_THREAD_BITS) == 0;
}

/* Shares the parent's storage until either changes it. */
void mp_block_grid_fork(struct mp_block_grid *grid, const struct mp_block_grid *parent);
void mp_block_grid_clear(struct mp_block_grid *grid);

/* The block must suit the grid. False if another starts there, or if there is no room near it. */
bool mp_block_grid_add(struct mp_block_grid *grid, const struct mp_live_block *block);
bool mp_block_grid_remove(struct mp_block_grid *grid, uint64_t start,
                          struct mp_live_block *removed);
void mp_block_grid_prefetch(const struct mp_block_grid *grid, const uint64_t *starts, size_t count);
void mp_block_grid_remove_smaller(struct mp_block_grid *grid, uint64_t size,
                                  mp_block_visitor *removed, void *context);
/* The youngest block that holds the address, of those that were allocated by until_ns. */
bool mp_block_grid_find(const struct mp_block_grid *grid, uint64_t address, uint64_t until_ns,
                        struct mp_live_block *found);
/* The block's row then reads 1. */
bool mp_block_grid_mark_sampled(struct mp_block_grid *grid, uint64_t start, uint64_t until_ns);
