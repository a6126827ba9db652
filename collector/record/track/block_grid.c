#include "record/track/block_grid.h"

#include "record/track/block_chunk.h"

#include <glib.h>

enum {
    ALIGNMENT = 16,
    CELL_BYTES = 2 * ALIGNMENT, /* two blocks of over ALIGNMENT bytes cannot start in one */
    MOST_BLOCK_BYTES = 512,
    THREAD_BITS = 20,
    PAGE_CELLS = 256,
    PAGE_BYTES = PAGE_CELLS * CELL_BYTES,
    TABLE_PAGES = 128,
    TABLE_BYTES = TABLE_PAGES * PAGE_BYTES,
    RECENT_TABLES = 1024,
    /* A page whose only block comes and goes is not released each time. */
    SPARE_PAGES = 64,
};

struct block_cell {
    uint64_t allocated_ns;
    uint32_t site;
    /* One word, not bit fields: a partial store would stall the next load of the whole. */
    uint32_t bits; /* 0 where no block starts; else its size, the flags, and its thread */
};

enum {
    SIZE_MASK = 0x3ff,
    IS_SAMPLED = 0x400,
    IS_UPPER_HALF = 0x800,
    THREAD_SHIFT = 32 - THREAD_BITS
};

struct grid_page {
    uint32_t references, block_count;
    bool is_spare;
    struct block_cell cells[PAGE_CELLS];
};

struct grid_table {
    uint64_t number; /* its first address, divided by TABLE_BYTES */
    unsigned page_count;
    struct grid_page *pages[TABLE_PAGES];
};

struct mp_block_grid {
    GHashTable *tables; /* by number */
    struct grid_table *recent[RECENT_TABLES];
    uint64_t spares[SPARE_PAGES]; /* addresses in pages that were empty */
    size_t next_spare;
};

static void *counted_copy(const void *from, size_t bytes)
{
    mp_block_storage_bytes += bytes;
    return from ? g_memdup2(from, bytes) : g_malloc0(bytes);
}

static void release_page(struct grid_page *page)
{
    if (!page || --page->references > 0)
        return;
    mp_block_storage_bytes -= sizeof *page;
    g_free(page);
}

static void free_table(void *data)
{
    struct grid_table *table = data;
    for (size_t i = 0; i < TABLE_PAGES; i++)
        release_page(table->pages[i]);
    mp_block_storage_bytes -= sizeof *table;
    g_free(table);
}

struct mp_block_grid *mp_block_grid_open(const struct mp_block_grid *parent)
{
    struct mp_block_grid *grid = g_new0(struct mp_block_grid, 1);
    grid->tables = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_table);
    if (!parent)
        return grid;
    GHashTableIter each;
    g_hash_table_iter_init(&each, parent->tables);
    for (void *shared; g_hash_table_iter_next(&each, NULL, &shared);) {
        struct grid_table *table = counted_copy(shared, sizeof *table);
        g_hash_table_insert(grid->tables, &table->number, table);
        for (size_t i = 0; i < TABLE_PAGES; i++) {
            if (table->pages[i])
                table->pages[i]->references++;
        }
    }
    return grid;
}

void mp_block_grid_close(struct mp_block_grid *grid)
{
    if (grid)
        g_hash_table_unref(grid->tables);
    g_free(grid);
}

/* NULL if there is none. */
static inline struct grid_table *table_at(struct mp_block_grid *grid, uint64_t address)
{
    uint64_t number = address / TABLE_BYTES;
    struct grid_table **recent = &grid->recent[number % RECENT_TABLES];
    if (G_LIKELY(*recent && (*recent)->number == number))
        return *recent;
    struct grid_table *table = g_hash_table_lookup(grid->tables, &number);
    *recent = table ? table : *recent;
    return table;
}

static inline struct grid_page **page_in(struct grid_table *table, uint64_t address)
{
    return &table->pages[address / PAGE_BYTES % TABLE_PAGES];
}

static inline struct block_cell *cell_in(struct grid_page *page, uint64_t address)
{
    return &page->cells[address / CELL_BYTES % PAGE_CELLS];
}

/* Call before any change to a page. */
static inline struct grid_page *own_page(struct grid_page **page)
{
    if (G_UNLIKELY((*page)->references > 1)) {
        (*page)->references--;
        *page = counted_copy(*page, sizeof **page);
        (*page)->references = 1;
        (*page)->is_spare = false;
    }
    return *page;
}

static inline uint32_t half_of(uint64_t start)
{
    return start & ALIGNMENT ? IS_UPPER_HALF : 0;
}

static inline bool holds(const struct block_cell *cell, uint64_t start)
{
    return cell->bits && (cell->bits & IS_UPPER_HALF) == half_of(start);
}

/* Where the page of the block that starts there is kept; NULL if no block does. */
static inline struct grid_page **page_of_block(struct mp_block_grid *grid, uint64_t start)
{
    struct grid_table *table = start % ALIGNMENT == 0 ? table_at(grid, start) : NULL;
    struct grid_page **page = table ? page_in(table, start) : NULL;
    return page && *page && holds(cell_in(*page, start), start) ? page : NULL;
}

static inline struct mp_live_block block_in(const struct block_cell *cell, uint64_t start)
{
    return (struct mp_live_block){
        start,      cell->bits & SIZE_MASK,     cell->allocated_ns,
        cell->site, cell->bits >> THREAD_SHIFT, (cell->bits & IS_SAMPLED) != 0};
}

static struct grid_table *add_table(struct mp_block_grid *grid, uint64_t address)
{
    struct grid_table *table = counted_copy(NULL, sizeof *table);
    table->number = address / TABLE_BYTES;
    g_hash_table_insert(grid->tables, &table->number, table);
    return table;
}

bool mp_block_grid_add(struct mp_block_grid *grid, const struct mp_live_block *block,
                       mp_block_visitor *evicted, void *context)
{
    if (G_UNLIKELY(block->start % ALIGNMENT != 0 || block->size <= ALIGNMENT ||
                   block->size > MOST_BLOCK_BYTES || block->thread >> THREAD_BITS))
        return false;
    struct grid_table *table = table_at(grid, block->start);
    table = G_LIKELY(table) ? table : add_table(grid, block->start);
    struct grid_page **place = page_in(table, block->start);
    if (G_UNLIKELY(!*place)) {
        *place = counted_copy(NULL, sizeof **place);
        (*place)->references = 1;
        table->page_count++;
    }
    struct grid_page *page = own_page(place);
    struct block_cell *cell = cell_in(page, block->start);
    if (G_UNLIKELY(cell->bits) && evicted) {
        const struct mp_live_block former =
            block_in(cell, block->start / CELL_BYTES * CELL_BYTES +
                               (cell->bits & IS_UPPER_HALF ? ALIGNMENT : 0));
        evicted(context, &former);
    }
    page->block_count += cell->bits == 0;
    *cell = (struct block_cell){block->allocated_ns, block->site,
                                (uint32_t)block->size | (block->row ? IS_SAMPLED : 0) |
                                    half_of(block->start) | block->thread << THREAD_SHIFT};
    return true;
}

static void release_if_empty(struct mp_block_grid *grid, uint64_t address)
{
    struct grid_table *table = table_at(grid, address);
    struct grid_page **page = table ? page_in(table, address) : NULL;
    if (!page || !*page)
        return;
    (*page)->is_spare = false;
    if ((*page)->block_count > 0)
        return;
    g_clear_pointer(page, release_page);
    if (--table->page_count > 0)
        return;
    grid->recent[table->number % RECENT_TABLES] = NULL;
    g_hash_table_remove(grid->tables, &(uint64_t){table->number});
}

static void keep_as_spare(struct mp_block_grid *grid, struct grid_page *page, uint64_t address)
{
    uint64_t *spare = &grid->spares[grid->next_spare++ % SPARE_PAGES], oldest = *spare;
    page->is_spare = true;
    *spare = address;
    release_if_empty(grid, oldest);
}

bool mp_block_grid_remove(struct mp_block_grid *grid, uint64_t start, struct mp_live_block *removed)
{
    struct grid_page **place = page_of_block(grid, start);
    if (!place)
        return false;
    struct grid_page *page = own_page(place);
    if (removed)
        *removed = block_in(cell_in(page, start), start);
    cell_in(page, start)->bits = 0;
    if (--page->block_count == 0 && !page->is_spare)
        keep_as_spare(grid, page, start);
    return true;
}

void mp_block_grid_remove_smaller(struct mp_block_grid *grid, uint64_t size,
                                  mp_block_visitor *removed, void *context)
{
    /* By number, since a table goes with its last page. */
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint64_t));
    GHashTableIter each;
    g_hash_table_iter_init(&each, grid->tables);
    for (void *number; g_hash_table_iter_next(&each, &number, NULL);)
        g_array_append_vals(numbers, number, 1);
    for (guint i = 0; i < numbers->len; i++) {
        uint64_t first = g_array_index(numbers, uint64_t, i) * TABLE_BYTES;
        for (uint64_t offset = 0; offset < TABLE_BYTES; offset += ALIGNMENT) {
            struct grid_page **page = page_of_block(grid, first + offset);
            struct mp_live_block block;
            if (page && (cell_in(*page, offset)->bits & SIZE_MASK) < size &&
                mp_block_grid_remove(grid, first + offset, &block) && removed)
                removed(context, &block);
        }
    }
}

bool mp_block_grid_find(struct mp_block_grid *grid, uint64_t address, struct mp_live_block *found)
{
    for (uint64_t back = address % ALIGNMENT; back < MOST_BLOCK_BYTES && back <= address;
         back += ALIGNMENT) {
        struct grid_page **page = page_of_block(grid, address - back);
        if (!page)
            continue;
        const struct block_cell *cell = cell_in(*page, address - back);
        if (back >= (cell->bits & SIZE_MASK))
            return false;
        *found = block_in(cell, address - back);
        return true;
    }
    return false;
}

bool mp_block_grid_mark_sampled(struct mp_block_grid *grid, uint64_t start)
{
    struct grid_page **page = page_of_block(grid, start);
    if (page)
        cell_in(own_page(page), start)->bits |= IS_SAMPLED;
    return page != NULL;
}
