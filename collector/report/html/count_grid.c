#include "report/html/count_grid.h"

struct mp_count_grid *mp_count_grid_new(size_t rows, size_t columns)
{
    struct mp_count_grid *grid = g_malloc0(sizeof *grid + rows * columns * sizeof *grid->cells);
    grid->rows = rows;
    grid->columns = columns;
    return grid;
}

json_t *mp_count_grid_json(const struct mp_count_grid *grid)
{
    json_t *cells = json_array();
    for (size_t i = 0, previous = 0; i < grid->rows * grid->columns; i++) {
        if (grid->cells[i] == 0)
            continue;
        json_array_append_new(cells, json_integer((json_int_t)(i - previous)));
        json_array_append_new(cells, json_integer((json_int_t)grid->cells[i]));
        previous = i;
    }
    return json_pack("{sI sI so}", "rows", (json_int_t)grid->rows, "columns",
                     (json_int_t)grid->columns, "cells", cells);
}

struct entry {
    uint64_t weight;
    size_t rank;
};

void mp_key_ranks_init(struct mp_key_ranks *ranks)
{
    ranks->entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    ranks->keys = g_ptr_array_new();
}

void mp_key_ranks_clear(struct mp_key_ranks *ranks)
{
    g_hash_table_unref(ranks->entries);
    g_ptr_array_unref(ranks->keys);
}

void mp_key_ranks_add(struct mp_key_ranks *ranks, const void *key, uint64_t weight)
{
    struct entry *entry = g_hash_table_lookup(ranks->entries, key);
    if (!entry) {
        entry = g_new0(struct entry, 1);
        g_hash_table_insert(ranks->entries, (void *)key, entry);
        g_ptr_array_add(ranks->keys, (void *)key);
    }
    entry->weight += weight;
}

static int heaviest_first(const void *left, const void *right, void *entries)
{
    const struct entry *a = g_hash_table_lookup(entries, *(void *const *)left);
    const struct entry *b = g_hash_table_lookup(entries, *(void *const *)right);
    return (a->weight < b->weight) - (a->weight > b->weight);
}

void mp_key_ranks_finish(struct mp_key_ranks *ranks, size_t places)
{
    GPtrArray *keys = ranks->keys;
    g_ptr_array_sort_with_data(keys, heaviest_first, ranks->entries); /* which is stable */
    for (size_t i = 0; i < keys->len; i++) {
        struct entry *entry = g_hash_table_lookup(ranks->entries, keys->pdata[i]);
        entry->rank = MIN(i, places);
    }
    g_ptr_array_set_size(keys, (int)MIN(keys->len, places));
}

size_t mp_key_ranks_get(const struct mp_key_ranks *ranks, const void *key)
{
    const struct entry *entry = g_hash_table_lookup(ranks->entries, key);
    return entry ? entry->rank : ranks->keys->len;
}
