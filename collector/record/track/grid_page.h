/* grid_page.h: the small blocks that start in 4 KiB of addresses. Private to the block grid, and
 * inline for speed. */
#pragma once

#include "record/track/block_map.h"

enum {
    MP_GRID_ALIGNMENT = 16,
    MP_GRID_PAGE_BYTES = 4096,
    /* The parts of a cell's bits. */
    MP_GRID_SIZE_BITS = 10,
    MP_GRID_SAMPLED = 1 << MP_GRID_SIZE_BITS,
    MP_GRID_SIZE_MASK = MP_GRID_SAMPLED - 1,
    MP_GRID_THREAD_SHIFT = MP_GRID_SIZE_BITS + 1,
};

struct mp_grid_cell {
    uint64_t allocated_ns;
    uint32_t site; /* in a free cell, the number of the next free one */
    /* One word, not bit fields: a partial store would stall the next load of the whole. */
    uint32_t bits;
};

/* Cells are numbered from 1, and 0 stands for none. Without a free one, the first block_count are
 * in use. */
struct mp_grid_page {
    uint32_t references;
    uint16_t block_count, capacity, first_free;
    bool is_spare;
    uint8_t cell_of[MP_GRID_PAGE_BYTES / MP_GRID_ALIGNMENT];
    struct mp_grid_cell cells[];
};

static inline uint8_t *mp_grid_cell_number(struct mp_grid_page *page, uint64_t start)
{
    return &page->cell_of[start % MP_GRID_PAGE_BYTES / MP_GRID_ALIGNMENT];
}

static inline struct mp_live_block mp_grid_cell_block(const struct mp_grid_cell *cell,
                                                      uint64_t start)
{
    return (struct mp_live_block){
        start,      cell->bits & MP_GRID_SIZE_MASK,     cell->allocated_ns,
        cell->site, cell->bits >> MP_GRID_THREAD_SHIFT, (cell->bits & MP_GRID_SAMPLED) != 0};
}

/* The page has room, and no block at that start. */
static inline void mp_grid_page_add(struct mp_grid_page *page, const struct mp_live_block *block)
{
    size_t number = page->first_free, count = ++page->block_count;
    if (number)
        page->first_free = (uint16_t)page->cells[number - 1].site;
    else
        number = count;
    page->cells[number - 1] =
        (struct mp_grid_cell){block->allocated_ns, block->site,
                              (uint32_t)block->size | (block->row ? MP_GRID_SAMPLED : 0) |
                                  block->thread << MP_GRID_THREAD_SHIFT};
    *mp_grid_cell_number(page, block->start) = (uint8_t)number;
}

/* A block starts there. */
static inline struct mp_live_block mp_grid_page_remove(struct mp_grid_page *page, uint64_t start)
{
    size_t number = *mp_grid_cell_number(page, start);
    const struct mp_live_block block = mp_grid_cell_block(&page->cells[number - 1], start);
    page->cells[number - 1].site = page->first_free;
    page->first_free = (uint16_t)number;
    page->block_count--;
    *mp_grid_cell_number(page, start) = 0;
    return block;
}
