#include "record/track/block_grid.h"

#include "record/track/block_chunk.h"

#include <glib.h>

enum {
    FIRST_CELLS = 8,
    MOST_CELLS = UINT8_MAX,
    /* A page whose only block comes and goes is not released each time. */
    SPARE_PAGES = 8,
};

struct mp_grid_shard {
    GHashTable *tables;           /* by number */
    uint64_t spares[SPARE_PAGES]; /* addresses in pages that were empty */
    size_t next_spare;
};

static void *counted_copy(const void *from, size_t bytes)
{
    mp_block_storage_bytes += bytes;
    return from ? g_memdup2(from, bytes) : g_malloc0(bytes);
}

static size_t page_bytes(unsigned capacity)
{
    return sizeof(struct mp_grid_page) + capacity * sizeof(struct mp_grid_cell);
}

static void release_page(struct mp_grid_page *page)
{
    if (page && --page->references == 0)
        mp_block_storage_free(page, page_bytes(page->capacity));
}

static void release_table(void *data)
{
    struct mp_grid_table *table = data;
    if (--table->references > 0)
        return;
    for (size_t i = 0; i < MP_GRID_TABLE_PAGES; i++)
        release_page(table->pages[i]);
    mp_block_storage_free(table, sizeof *table);
}

static struct mp_grid_shard *open_shard(void)
{
    struct mp_grid_shard *shard = counted_copy(NULL, sizeof *shard);
    shard->tables = g_hash_table_new_full(NULL, NULL, NULL, release_table);
    return shard;
}

void mp_block_grid_fork(struct mp_block_grid *grid, const struct mp_block_grid *parent)
{
    for (size_t i = 0; i < MP_GRID_SHARDS; i++) {
        if (!parent->shards[i])
            continue;
        grid->shards[i] = open_shard();
        GHashTableIter each;
        g_hash_table_iter_init(&each, parent->shards[i]->tables);
        for (void *number, *table; g_hash_table_iter_next(&each, &number, &table);) {
            ((struct mp_grid_table *)table)->references++;
            g_hash_table_insert(grid->shards[i]->tables, number, table);
        }
    }
}

void mp_block_grid_clear(struct mp_block_grid *grid)
{
    for (size_t i = 0; i < MP_GRID_SHARDS; i++) {
        if (!grid->shards[i])
            continue;
        g_hash_table_unref(grid->shards[i]->tables);
        mp_block_storage_free(g_steal_pointer(&grid->shards[i]), sizeof(struct mp_grid_shard));
    }
}

/* NULL if there is none. */
static inline struct mp_grid_table *table_at(struct mp_block_grid *grid, uint64_t address)
{
    uint64_t number = address / MP_GRID_TABLE_BYTES;
    struct mp_grid_table **recent = mp_grid_recent_table(grid, address);
    if (G_LIKELY(*recent && (*recent)->number == number))
        return *recent;
    const struct mp_grid_shard *shard = grid->shards[mp_block_grid_shard(address)];
    struct mp_grid_table *table =
        shard ? g_hash_table_lookup(shard->tables, GSIZE_TO_POINTER(number)) : NULL;
    *recent = table ? table : *recent;
    return table;
}

static inline struct mp_grid_page *page_at(struct mp_block_grid *grid, uint64_t address)
{
    struct mp_grid_table *table = table_at(grid, address);
    return table ? *mp_grid_place(table, address) : NULL;
}

/* The table at the address, made or copied if need be. */
static struct mp_grid_table *own_table(struct mp_block_grid *grid, uint64_t address)
{
    struct mp_grid_table *shared = table_at(grid, address);
    if (shared && shared->references == 1)
        return shared;
    struct mp_grid_shard **shard = &grid->shards[mp_block_grid_shard(address)];
    if (!*shard)
        *shard = open_shard();
    struct mp_grid_table *table = counted_copy(shared, sizeof *table);
    table->number = address / MP_GRID_TABLE_BYTES;
    table->references = 1;
    for (size_t i = 0; i < MP_GRID_TABLE_PAGES; i++) {
        if (table->pages[i])
            table->pages[i]->references++;
    }
    g_hash_table_insert((*shard)->tables, GSIZE_TO_POINTER(table->number), table);
    return *mp_grid_recent_table(grid, address) = table;
}

/* The same for the page. Call before any change to it. */
static struct mp_grid_page *own_page(struct mp_block_grid *grid, uint64_t address)
{
    struct mp_grid_table *table = own_table(grid, address);
    struct mp_grid_page **place = mp_grid_place(table, address), *shared = *place;
    if (shared && shared->references == 1)
        return shared;
    uint16_t capacity = shared ? shared->capacity : FIRST_CELLS;
    struct mp_grid_page *page = *place = counted_copy(shared, page_bytes(capacity));
    page->references = 1;
    page->capacity = capacity;
    page->is_spare = false;
    table->page_count += !shared;
    release_page(shared);
    return page;
}

static struct mp_grid_page *grow_page(struct mp_block_grid *grid, uint64_t address)
{
    struct mp_grid_page **place = mp_grid_place(table_at(grid, address), address);
    unsigned had = (*place)->capacity;
    unsigned capacity = MIN(had == FIRST_CELLS ? 4 * had : 2 * had, MOST_CELLS);
    mp_block_storage_bytes += page_bytes(capacity) - page_bytes(had);
    *place = g_realloc(*place, page_bytes(capacity));
    (*place)->capacity = (uint16_t)capacity;
    return *place;
}

bool mp_block_grid_add(struct mp_block_grid *grid, const struct mp_live_block *block)
{
    struct mp_grid_page *page = own_page(grid, block->start);
    if (*mp_grid_cell_number(page, block->start) || page->block_count == MOST_CELLS)
        return false;
    if (page->block_count == page->capacity)
        page = grow_page(grid, block->start);
    mp_grid_page_add(page, block);
    return true;
}

static void release_if_empty(struct mp_block_grid *grid, uint64_t address)
{
    struct mp_grid_table *table = table_at(grid, address);
    struct mp_grid_page *page = table ? *mp_grid_place(table, address) : NULL;
    if (!page)
        return;
    page->is_spare = false;
    if (page->block_count > 0)
        return;
    table = own_table(grid, address);
    g_clear_pointer(mp_grid_place(table, address), release_page);
    if (--table->page_count > 0)
        return;
    struct mp_grid_shard *shard = grid->shards[mp_block_grid_shard(address)];
    *mp_grid_recent_table(grid, address) = NULL;
    g_hash_table_remove(shard->tables, GSIZE_TO_POINTER(table->number));
}

static void keep_as_spare(struct mp_block_grid *grid, struct mp_grid_page *page, uint64_t address)
{
    struct mp_grid_shard *shard = grid->shards[mp_block_grid_shard(address)];
    uint64_t *spare = &shard->spares[shard->next_spare++ % SPARE_PAGES], oldest = *spare;
    page->is_spare = true;
    *spare = address;
    if (oldest)
        release_if_empty(grid, oldest);
}

/* NULL if no block starts there. */
static struct mp_grid_page *own_page_of_block(struct mp_block_grid *grid, uint64_t start)
{
    struct mp_grid_page *page = page_at(grid, start);
    return page && *mp_grid_cell_number(page, start) && start % MP_GRID_ALIGNMENT == 0
               ? own_page(grid, start)
               : NULL;
}

bool mp_block_grid_remove(struct mp_block_grid *grid, uint64_t start, struct mp_live_block *removed)
{
    struct mp_grid_page *page = own_page_of_block(grid, start);
    if (!page)
        return false;
    *removed = mp_grid_page_remove(page, start);
    if (page->block_count == 0 && !page->is_spare)
        keep_as_spare(grid, page, start);
    return true;
}

bool mp_block_grid_mark_sampled(struct mp_block_grid *grid, uint64_t start, uint64_t until_ns)
{
    struct mp_grid_page *page = own_page_of_block(grid, start);
    struct mp_grid_cell *cell = page ? &page->cells[*mp_grid_cell_number(page, start) - 1] : NULL;
    if (!cell || cell->allocated_ns > until_ns)
        return false;
    cell->bits |= MP_GRID_SAMPLED;
    return true;
}

void mp_block_grid_prefetch(struct mp_block_grid *grid, const uint64_t *starts, size_t count)
{
    struct mp_grid_page *pages[MP_MOST_PREFETCHED];
    for (size_t i = 0; i < count; i++) {
        pages[i] = page_at(grid, starts[i]);
        if (pages[i]) {
            __builtin_prefetch(pages[i], 1);
            __builtin_prefetch(mp_grid_cell_number(pages[i], starts[i]), 1);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!pages[i])
            continue;
        unsigned number = *mp_grid_cell_number(pages[i], starts[i]), spare = pages[i]->first_free;
        __builtin_prefetch(&pages[i]->cells[MAX(number ? number : spare, 1) - 1], 1);
    }
}

/* NULL if no block starts there. page may be NULL. */
static const struct mp_grid_cell *cell_in(struct mp_grid_page *page, uint64_t start)
{
    return page && *mp_grid_cell_number(page, start)
               ? &page->cells[*mp_grid_cell_number(page, start) - 1]
               : NULL;
}

static void remove_smaller_in_page(struct mp_block_grid *grid, uint64_t first, uint64_t size,
                                   mp_block_visitor *removed, void *context)
{
    for (uint64_t offset = 0; offset < MP_GRID_PAGE_BYTES && page_at(grid, first);
         offset += MP_GRID_ALIGNMENT) {
        const struct mp_grid_cell *cell = cell_in(page_at(grid, first), offset);
        struct mp_live_block block;
        if (cell && (cell->bits & MP_GRID_SIZE_MASK) < size &&
            mp_block_grid_remove(grid, first + offset, &block) && removed)
            removed(context, &block);
    }
    release_if_empty(grid, first);
}

void mp_block_grid_remove_smaller(struct mp_block_grid *grid, uint64_t size,
                                  mp_block_visitor *removed, void *context)
{
    for (size_t i = 0; i < MP_GRID_SHARDS; i++) {
        /* By number, since a table goes with its last page. */
        g_autoptr(GList) numbers =
            grid->shards[i] ? g_hash_table_get_keys(grid->shards[i]->tables) : NULL;
        for (const GList *number = numbers; number; number = number->next) {
            uint64_t first = GPOINTER_TO_SIZE(number->data) * MP_GRID_TABLE_BYTES;
            for (uint64_t offset = 0; offset < MP_GRID_TABLE_BYTES; offset += MP_GRID_PAGE_BYTES)
                remove_smaller_in_page(grid, first + offset, size, removed, context);
        }
    }
}

bool mp_block_grid_find(struct mp_block_grid *grid, uint64_t address, uint64_t until_ns,
                        struct mp_live_block *found)
{
    struct mp_grid_page *pages[] = {page_at(grid, address),
                                    page_at(grid, address - MP_GRID_SIZE_MASK)};
    if (!pages[0] && !pages[1])
        return false;
    const struct mp_grid_cell *best = NULL;
    for (uint64_t back = address % MP_GRID_ALIGNMENT; back < MP_GRID_SIZE_MASK && back <= address;
         back += MP_GRID_ALIGNMENT) {
        const struct mp_grid_cell *cell =
            cell_in(pages[back > address % MP_GRID_PAGE_BYTES], address - back);
        if (!cell || back >= MAX(cell->bits & MP_GRID_SIZE_MASK, 1) ||
            cell->allocated_ns > until_ns || (best && best->allocated_ns >= cell->allocated_ns))
            continue;
        best = cell;
        *found = mp_grid_cell_block(cell, address - back);
    }
    return best != NULL;
}
