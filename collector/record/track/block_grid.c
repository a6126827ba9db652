/* block_grid.c: a shard holds tables, a table holds pages, and a page holds the blocks that start
 * in 4 KiB of addresses. Forks share tables and pages, which are reference-counted. */
#include "record/track/block_grid.h"

#include "record/track/block_chunk.h"

#include <glib.h>

enum {
    PAGE_BYTES = 4096,
    PAGE_STARTS = PAGE_BYTES / MP_GRID_ALIGNMENT,
    FIRST_CELLS = 8,
    MOST_CELLS = UINT8_MAX,
    TABLE_PAGES = MP_GRID_TABLE_BYTES / PAGE_BYTES,
    RECENT_TABLE_BITS = 7,
    /* A page whose only block comes and goes is not released each time. */
    SPARE_PAGES = 8,

    IS_SAMPLED = 1 << MP_GRID_SIZE_BITS,
    SIZE_MASK = IS_SAMPLED - 1,
    THREAD_SHIFT = MP_GRID_SIZE_BITS + 1,
};

struct block_cell {
    uint64_t allocated_ns;
    uint32_t site; /* in a free cell, the number of the next free one */
    /* One word, not bit fields: a partial store would stall the next load of the whole. */
    uint32_t bits;
};

/* Cells are numbered from 1, and 0 stands for none. */
struct grid_page {
    uint32_t references;
    uint16_t block_count, used_cells, capacity, first_free;
    bool is_spare;
    uint8_t cell_of[PAGE_STARTS];
    struct block_cell cells[];
};

struct grid_table {
    uint64_t number; /* its first address, divided by MP_GRID_TABLE_BYTES */
    uint32_t references, page_count;
    struct grid_page *pages[TABLE_PAGES];
};

struct mp_grid_shard {
    struct grid_table *recent[1 << RECENT_TABLE_BITS];
    GHashTable *tables;           /* by number */
    uint64_t spares[SPARE_PAGES]; /* addresses in pages that were empty */
    size_t next_spare;
};

static void *counted_copy(const void *from, size_t bytes)
{
    mp_block_storage_bytes += bytes;
    return from ? g_memdup2(from, bytes) : g_malloc0(bytes);
}

static void counted_release(void *storage, size_t bytes)
{
    mp_block_storage_bytes -= bytes;
    g_free(storage);
}

static size_t page_bytes(unsigned capacity)
{
    return sizeof(struct grid_page) + capacity * sizeof(struct block_cell);
}

static void release_page(struct grid_page *page)
{
    if (page && --page->references == 0)
        counted_release(page, page_bytes(page->capacity));
}

static void release_table(void *data)
{
    struct grid_table *table = data;
    if (--table->references > 0)
        return;
    for (size_t i = 0; i < TABLE_PAGES; i++)
        release_page(table->pages[i]);
    counted_release(table, sizeof *table);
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
            ((struct grid_table *)table)->references++;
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
        counted_release(g_steal_pointer(&grid->shards[i]), sizeof(struct mp_grid_shard));
    }
}

static inline struct grid_table **recent_table(struct mp_grid_shard *shard, uint64_t number)
{
    return &shard->recent[mp_hash_bits(number, MP_GRID_SHARD_BITS + RECENT_TABLE_BITS) %
                          G_N_ELEMENTS(shard->recent)];
}

/* NULL if there is none. */
static inline struct grid_table *table_at(const struct mp_block_grid *grid, uint64_t address)
{
    struct mp_grid_shard *shard = grid->shards[mp_block_grid_shard(address)];
    if (G_UNLIKELY(!shard))
        return NULL;
    uint64_t number = address / MP_GRID_TABLE_BYTES;
    struct grid_table **recent = recent_table(shard, number);
    if (G_LIKELY(*recent && (*recent)->number == number))
        return *recent;
    struct grid_table *table = g_hash_table_lookup(shard->tables, GSIZE_TO_POINTER(number));
    *recent = table ? table : *recent;
    return table;
}

static inline struct grid_page **place_in(struct grid_table *table, uint64_t address)
{
    return &table->pages[address / PAGE_BYTES % TABLE_PAGES];
}

static inline uint8_t *cell_number(struct grid_page *page, uint64_t start)
{
    return &page->cell_of[start / MP_GRID_ALIGNMENT % PAGE_STARTS];
}

/* The table at the address, made or copied if need be. */
static struct grid_table *own_table(struct mp_block_grid *grid, uint64_t address)
{
    struct grid_table *shared = table_at(grid, address);
    if (shared && shared->references == 1)
        return shared;
    struct mp_grid_shard **shard = &grid->shards[mp_block_grid_shard(address)];
    if (!*shard)
        *shard = open_shard();
    struct grid_table *table = counted_copy(shared, sizeof *table);
    table->number = address / MP_GRID_TABLE_BYTES;
    table->references = 1;
    for (size_t i = 0; i < TABLE_PAGES; i++) {
        if (table->pages[i])
            table->pages[i]->references++;
    }
    g_hash_table_insert((*shard)->tables, GSIZE_TO_POINTER(table->number), table);
    return *recent_table(*shard, table->number) = table;
}

/* The same for the page. Call before any change to it. */
static G_GNUC_NO_INLINE struct grid_page *own_page(struct mp_block_grid *grid, uint64_t address)
{
    struct grid_table *table = own_table(grid, address);
    struct grid_page **place = place_in(table, address), *shared = *place;
    if (shared && shared->references == 1)
        return shared;
    uint16_t capacity = shared ? shared->capacity : FIRST_CELLS;
    struct grid_page *page = *place = counted_copy(shared, page_bytes(capacity));
    page->references = 1;
    page->capacity = capacity;
    page->is_spare = false;
    table->page_count += !shared;
    release_page(shared);
    return page;
}

static G_GNUC_NO_INLINE struct grid_page *grow_page(struct mp_block_grid *grid, uint64_t address)
{
    struct grid_page **place = place_in(table_at(grid, address), address);
    unsigned had = (*place)->capacity;
    unsigned capacity = MIN(had == FIRST_CELLS ? 4 * had : 2 * had, MOST_CELLS);
    mp_block_storage_bytes += page_bytes(capacity) - page_bytes(had);
    *place = g_realloc(*place, page_bytes(capacity));
    (*place)->capacity = (uint16_t)capacity;
    return *place;
}

static inline bool is_private(const struct grid_table *table, const struct grid_page *page)
{
    return (table->references | page->references) == 1;
}

bool mp_block_grid_add(struct mp_block_grid *grid, const struct mp_live_block *block)
{
    uint64_t start = block->start;
    struct grid_table *table = table_at(grid, start);
    struct grid_page *page = table ? *place_in(table, start) : NULL;
    if (G_UNLIKELY(!page || !is_private(table, page)))
        page = own_page(grid, start);
    if (G_UNLIKELY(*cell_number(page, start) || page->block_count == MOST_CELLS))
        return false;
    if (G_UNLIKELY(page->block_count == page->capacity))
        page = grow_page(grid, start);
    unsigned number = page->first_free;
    if (number)
        page->first_free = (uint16_t)page->cells[number - 1].site;
    else
        number = ++page->used_cells;
    page->block_count++;
    *cell_number(page, start) = (uint8_t)number;
    page->cells[number - 1] = (struct block_cell){
        block->allocated_ns, block->site,
        (uint32_t)block->size | (block->row ? IS_SAMPLED : 0) | block->thread << THREAD_SHIFT};
    return true;
}

static void release_if_empty(struct mp_block_grid *grid, uint64_t address)
{
    struct grid_table *table = table_at(grid, address);
    struct grid_page *page = table ? *place_in(table, address) : NULL;
    if (!page)
        return;
    page->is_spare = false;
    if (page->block_count > 0)
        return;
    table = own_table(grid, address);
    g_clear_pointer(place_in(table, address), release_page);
    if (--table->page_count > 0)
        return;
    struct mp_grid_shard *shard = grid->shards[mp_block_grid_shard(address)];
    *recent_table(shard, table->number) = NULL;
    g_hash_table_remove(shard->tables, GSIZE_TO_POINTER(table->number));
}

static G_GNUC_NO_INLINE void keep_as_spare(struct mp_block_grid *grid, struct grid_page *page,
                                           uint64_t address)
{
    struct mp_grid_shard *shard = grid->shards[mp_block_grid_shard(address)];
    uint64_t *spare = &shard->spares[shard->next_spare++ % SPARE_PAGES], oldest = *spare;
    page->is_spare = true;
    *spare = address;
    if (oldest)
        release_if_empty(grid, oldest);
}

static inline struct mp_live_block block_in(const struct block_cell *cell, uint64_t start)
{
    return (struct mp_live_block){
        start,      cell->bits & SIZE_MASK,     cell->allocated_ns,
        cell->site, cell->bits >> THREAD_SHIFT, (cell->bits & IS_SAMPLED) != 0};
}

/* NULL if no block starts there. */
static inline struct grid_page *own_page_of_block(struct mp_block_grid *grid, uint64_t start)
{
    struct grid_table *table = table_at(grid, start);
    struct grid_page *page = table ? *place_in(table, start) : NULL;
    if (!page || !*cell_number(page, start) || start % MP_GRID_ALIGNMENT != 0)
        return NULL;
    return G_LIKELY(is_private(table, page)) ? page : own_page(grid, start);
}

bool mp_block_grid_remove(struct mp_block_grid *grid, uint64_t start, struct mp_live_block *removed)
{
    struct grid_page *page = own_page_of_block(grid, start);
    if (!page)
        return false;
    unsigned number = *cell_number(page, start);
    *cell_number(page, start) = 0;
    *removed = block_in(&page->cells[number - 1], start);
    page->cells[number - 1].site = page->first_free;
    page->first_free = (uint16_t)number;
    if (--page->block_count == 0 && !page->is_spare)
        keep_as_spare(grid, page, start);
    return true;
}

bool mp_block_grid_mark_sampled(struct mp_block_grid *grid, uint64_t start, uint64_t until_ns)
{
    struct grid_page *page = own_page_of_block(grid, start);
    struct block_cell *cell = page ? &page->cells[*cell_number(page, start) - 1] : NULL;
    if (!cell || cell->allocated_ns > until_ns)
        return false;
    cell->bits |= IS_SAMPLED;
    return true;
}

static inline struct grid_page *page_at(const struct mp_block_grid *grid, uint64_t address)
{
    struct grid_table *table = table_at(grid, address);
    return table ? *place_in(table, address) : NULL;
}

void mp_block_grid_prefetch(const struct mp_block_grid *grid, const uint64_t *starts, size_t count)
{
    struct grid_page *pages[MP_MOST_PREFETCHED];
    for (size_t i = 0; i < count; i++) {
        pages[i] = page_at(grid, starts[i]);
        if (pages[i]) {
            __builtin_prefetch(pages[i], 1);
            __builtin_prefetch(cell_number(pages[i], starts[i]), 1);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!pages[i])
            continue;
        unsigned number = *cell_number(pages[i], starts[i]), spare = pages[i]->first_free;
        __builtin_prefetch(&pages[i]->cells[MAX(number ? number : spare, 1) - 1], 1);
    }
}

/* NULL if no block starts there. page may be NULL. */
static const struct block_cell *cell_in(struct grid_page *page, uint64_t start)
{
    return page && *cell_number(page, start) ? &page->cells[*cell_number(page, start) - 1] : NULL;
}

static void remove_smaller_in_page(struct mp_block_grid *grid, uint64_t first, uint64_t size,
                                   mp_block_visitor *removed, void *context)
{
    for (uint64_t offset = 0; offset < PAGE_BYTES && page_at(grid, first);
         offset += MP_GRID_ALIGNMENT) {
        const struct block_cell *cell = cell_in(page_at(grid, first), offset);
        struct mp_live_block block;
        if (cell && (cell->bits & SIZE_MASK) < size &&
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
            for (uint64_t offset = 0; offset < MP_GRID_TABLE_BYTES; offset += PAGE_BYTES)
                remove_smaller_in_page(grid, first + offset, size, removed, context);
        }
    }
}

bool mp_block_grid_find(const struct mp_block_grid *grid, uint64_t address, uint64_t until_ns,
                        struct mp_live_block *found)
{
    struct grid_page *pages[] = {page_at(grid, address), page_at(grid, address - SIZE_MASK)};
    if (!pages[0] && !pages[1])
        return false;
    const struct block_cell *best = NULL;
    for (uint64_t back = address % MP_GRID_ALIGNMENT; back < SIZE_MASK && back <= address;
         back += MP_GRID_ALIGNMENT) {
        const struct block_cell *cell = cell_in(pages[back > address % PAGE_BYTES], address - back);
        if (!cell || back >= MAX(cell->bits & SIZE_MASK, 1) || cell->allocated_ns > until_ns ||
            (best && best->allocated_ns >= cell->allocated_ns))
            continue;
        best = cell;
        *found = block_in(cell, address - back);
    }
    return best != NULL;
}
