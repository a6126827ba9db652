/* block_grid.h: small, aligned blocks, filed by their address so that none needs a search. A shard
 * holds tables, and a table holds pages. Forks share tables and pages, which are reference-counted.
 * Part of the block map, whose functions these follow.
 *
 * Shards share nothing, so different threads may add and remove blocks in different ones at once.
 */
#pragma once

#include "record/track/grid_page.h"
#include "util/hash.h"

#include <glib.h>

enum {
    MP_GRID_TABLE_PAGES = 64,
    MP_GRID_TABLE_BYTES = MP_GRID_TABLE_PAGES * MP_GRID_PAGE_BYTES,
    MP_GRID_SHARD_BITS = 5,
    MP_GRID_SHARDS = 1 << MP_GRID_SHARD_BITS,
    MP_GRID_RECENT_BITS = 11,
};

struct mp_grid_table {
    uint64_t number; /* its first address, divided by MP_GRID_TABLE_BYTES */
    uint32_t references, page_count;
    struct mp_grid_page *pages[MP_GRID_TABLE_PAGES];
};

/* Starts zeroed. */
struct mp_block_grid {
    /* The hash begins with the shard, so each shard has a part of this cache to itself. */
    struct mp_grid_table *recent[1 << MP_GRID_RECENT_BITS];
    struct mp_grid_shard *shards[MP_GRID_SHARDS];
};

static inline size_t mp_block_grid_shard(uint64_t address)
{
    return mp_hash_bits(address / MP_GRID_TABLE_BYTES, MP_GRID_SHARD_BITS);
}

static inline bool mp_block_grid_suits(uint64_t start, uint64_t size, uint32_t thread)
{
    return (start % MP_GRID_ALIGNMENT | size >> MP_GRID_SIZE_BITS |
            thread >> (32 - MP_GRID_THREAD_SHIFT)) == 0;
}

/* Shares the parent's storage until either changes it. */
void mp_block_grid_fork(struct mp_block_grid *grid, const struct mp_block_grid *parent);
void mp_block_grid_clear(struct mp_block_grid *grid);

/* The block must suit the grid. False if another starts there, or if there is no room near it. */
bool mp_block_grid_add(struct mp_block_grid *grid, const struct mp_live_block *block);
bool mp_block_grid_remove(struct mp_block_grid *grid, uint64_t start,
                          struct mp_live_block *removed);
void mp_block_grid_prefetch(struct mp_block_grid *grid, const uint64_t *starts, size_t count);
void mp_block_grid_remove_smaller(struct mp_block_grid *grid, uint64_t size,
                                  mp_block_visitor *removed, void *context);
/* The youngest block that holds the address, of those that were allocated by until_ns. */
bool mp_block_grid_find(struct mp_block_grid *grid, uint64_t address, uint64_t until_ns,
                        struct mp_live_block *found);
/* The block's row then reads 1. */
bool mp_block_grid_mark_sampled(struct mp_block_grid *grid, uint64_t start, uint64_t until_ns);

static inline struct mp_grid_table **mp_grid_recent_table(struct mp_block_grid *grid,
                                                          uint64_t address)
{
    return &grid->recent[mp_hash_bits(address / MP_GRID_TABLE_BYTES, MP_GRID_RECENT_BITS)];
}

static inline struct mp_grid_page **mp_grid_place(struct mp_grid_table *table, uint64_t address)
{
    return &table->pages[address / MP_GRID_PAGE_BYTES % MP_GRID_TABLE_PAGES];
}

/* NULL unless the page is at hand, and may be changed. */
static inline struct mp_grid_page *mp_grid_ready_page(struct mp_block_grid *grid, uint64_t address)
{
    struct mp_grid_table *table = *mp_grid_recent_table(grid, address);
    if (G_UNLIKELY(!table || table->number != address / MP_GRID_TABLE_BYTES))
        return NULL;
    struct mp_grid_page *page = *mp_grid_place(table, address);
    return G_LIKELY(page && (table->references | page->references) == 1) ? page : NULL;
}

/* The usual cases of add and remove. Where these return false, call those. */
static inline bool mp_block_grid_try_add(struct mp_block_grid *grid,
                                         const struct mp_live_block *block)
{
    struct mp_grid_page *page = mp_grid_ready_page(grid, block->start);
    if (G_UNLIKELY(!page || *mp_grid_cell_number(page, block->start) ||
                   page->block_count == page->capacity))
        return false;
    mp_grid_page_add(page, block);
    return true;
}

static inline bool mp_block_grid_try_remove(struct mp_block_grid *grid, uint64_t start,
                                            struct mp_live_block *removed)
{
    struct mp_grid_page *page = mp_grid_ready_page(grid, start);
    if (G_UNLIKELY(!page || start % MP_GRID_ALIGNMENT != 0 || !*mp_grid_cell_number(page, start) ||
                   (page->block_count == 1 && !page->is_spare)))
        return false;
    *removed = mp_grid_page_remove(page, start);
    return true;
}
