/* block_grid.h: small blocks from an allocator that packs them into memory of its own, with a cell
 * for every 32 bytes. That needs no search, and half as much storage as the pages that hold the
 * blocks. Private to the block map, whose functions these follow. */
#pragma once

#include "record/track/block_map.h"

struct mp_block_grid;

/* Shares the parent's pages until either changes them. parent may be NULL. */
struct mp_block_grid *mp_block_grid_open(const struct mp_block_grid *parent);
void mp_block_grid_close(struct mp_block_grid *grid); /* accepts NULL */

/* False for a block that does not suit a grid. Only one in the same cell is evicted. */
bool mp_block_grid_add(struct mp_block_grid *grid, const struct mp_live_block *block,
                       mp_block_visitor *evicted, void *context);
bool mp_block_grid_remove(struct mp_block_grid *grid, uint64_t start,
                          struct mp_live_block *removed);
void mp_block_grid_remove_smaller(struct mp_block_grid *grid, uint64_t size,
                                  mp_block_visitor *removed, void *context);
bool mp_block_grid_find(struct mp_block_grid *grid, uint64_t address, struct mp_live_block *found);
/* The block's row then reads 1. */
bool mp_block_grid_mark_sampled(struct mp_block_grid *grid, uint64_t start);
