/* block_map.c: most blocks are small, and go to the grid. The tree takes the rest. */
#include "record/track/block_batch.h"
#include "record/track/block_chunk.h"
#include "record/track/block_tree.h"

#include <glib.h>

struct mp_blocks {
    struct mp_block_grid grid;
    struct mp_block_tree *tree;
    struct mp_block_batch *batch; /* may be NULL */
};

struct mp_blocks *mp_blocks_open(void)
{
    struct mp_blocks *blocks = g_new0(struct mp_blocks, 1);
    blocks->tree = mp_block_tree_open();
    return blocks;
}

struct mp_blocks *mp_blocks_fork(struct mp_blocks *blocks)
{
    struct mp_blocks *copy = g_new0(struct mp_blocks, 1);
    mp_block_grid_fork(&copy->grid, &blocks->grid);
    copy->tree = mp_block_tree_fork(blocks->tree);
    return copy;
}

void mp_blocks_close(struct mp_blocks *blocks)
{
    if (!blocks)
        return;
    mp_block_grid_clear(&blocks->grid);
    mp_block_tree_close(blocks->tree);
    g_free(blocks);
}

void mp_blocks_add(struct mp_blocks *blocks, const struct mp_live_block *block,
                   mp_block_visitor *evicted, void *context)
{
    /* Even for a block of the tree, whose release would otherwise find the former one. */
    struct mp_live_block former;
    if (mp_block_grid_remove(&blocks->grid, block->start, &former) && evicted)
        evicted(context, &former);
    if (!mp_block_grid_suits(block->start, block->size, block->thread) ||
        !mp_block_grid_add(&blocks->grid, block))
        mp_block_tree_add(blocks->tree, block, evicted, context);
}

bool mp_blocks_remove(struct mp_blocks *blocks, uint64_t start, struct mp_live_block *removed)
{
    return mp_block_grid_remove(&blocks->grid, start, removed) ||
           mp_block_tree_remove(blocks->tree, start, removed);
}

void mp_blocks_prefetch(struct mp_blocks *blocks, const uint64_t *starts, size_t count)
{
    mp_block_grid_prefetch(&blocks->grid, starts, count);
}

void mp_blocks_remove_smaller(struct mp_blocks *blocks, uint64_t size, mp_block_visitor *removed,
                              void *context)
{
    mp_block_grid_remove_smaller(&blocks->grid, size, removed, context);
    mp_block_tree_remove_smaller(blocks->tree, size, removed, context);
}

static uint64_t now_ns(const struct mp_blocks *blocks)
{
    return blocks->batch ? mp_block_batch_now_ns(blocks->batch) : UINT64_MAX;
}

static void keep_younger(struct mp_live_block *found, bool *is_found,
                         const struct mp_live_block *other)
{
    if (!*is_found || other->allocated_ns >= found->allocated_ns)
        *found = *other;
    *is_found = true;
}

bool mp_blocks_find(struct mp_blocks *blocks, uint64_t address, struct mp_live_block *found)
{
    struct mp_block_batch *batch = blocks->batch;
    struct mp_live_block other;
    bool is_found = mp_block_tree_find(blocks->tree, address, found);
    if (mp_block_grid_find(&blocks->grid, address, now_ns(blocks), &other))
        keep_younger(found, &is_found, &other);
    if (batch && mp_block_batch_find_released(batch, address, &other))
        keep_younger(found, &is_found, &other);
    return is_found;
}

void mp_blocks_mark_sampled(struct mp_blocks *blocks, uint64_t start)
{
    if (!(blocks->batch && mp_block_batch_mark_sampled(blocks->batch, start)) &&
        !mp_block_grid_mark_sampled(&blocks->grid, start, now_ns(blocks)))
        mp_block_tree_set_row(blocks->tree, start, 1);
}

struct mp_block_grid *mp_blocks_grid(struct mp_blocks *blocks)
{
    return &blocks->grid;
}

void mp_blocks_begin_batch(struct mp_blocks *blocks, struct mp_block_batch *batch)
{
    mp_block_batch_apply(batch, &blocks->grid);
    blocks->batch = batch;
}

void mp_blocks_end_batch(struct mp_blocks *blocks)
{
    blocks->batch = NULL;
}

size_t mp_blocks_total_bytes(void)
{
    return mp_block_storage_bytes;
}
