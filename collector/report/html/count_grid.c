#include "report/html/count_grid.h"

struct mp_html_grid *mp_html_grid_new(size_t rows, size_t columns)
{
    struct mp_html_grid *grid = g_malloc0(sizeof *grid + rows * columns * sizeof *grid->cells);
    grid->rows = rows;
    grid->columns = columns;
    return grid;
}

json_t *mp_html_grid_json(const struct mp_html_grid *grid)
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

void mp_html_podium_init(struct mp_html_podium *podium)
{
    podium->entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    podium->keys = g_ptr_array_new();
}

void mp_html_podium_clear(struct mp_html_podium *podium)
{
    g_hash_table_unref(podium->entries);
    g_ptr_array_unref(podium->keys);
}

void mp_html_podium_add(struct mp_html_podium *podium, const void *key, uint64_t weight)
{
    struct entry *entry = g_hash_table_lookup(podium->entries, key);
    if (!entry) {
        entry = g_new0(struct entry, 1);
        g_hash_table_insert(podium->entries, (void *)key, entry);
        g_ptr_array_add(podium->keys, (void *)key);
    }
    entry->weight += weight;
}

static int heaviest_first(const void *left, const void *right, void *entries)
{
    const struct entry *a = g_hash_table_lookup(entries, *(void *const *)left);
    const struct entry *b = g_hash_table_lookup(entries, *(void *const *)right);
    return (a->weight < b->weight) - (a->weight > b->weight);
}

void mp_html_podium_close(struct mp_html_podium *podium, size_t places)
{
    GPtrArray *keys = podium->keys;
    g_ptr_array_sort_with_data(keys, heaviest_first, podium->entries); /* which is stable */
    for (size_t i = 0; i < keys->len; i++) {
        struct entry *entry = g_hash_table_lookup(podium->entries, keys->pdata[i]);
        entry->rank = MIN(i, places);
    }
    g_ptr_array_set_size(keys, (int)MIN(keys->len, places));
}

size_t mp_html_podium_rank(const struct mp_html_podium *podium, const void *key)
{
    const struct entry *entry = g_hash_table_lookup(podium->entries, key);
    return entry ? entry->rank : podium->keys->len;
}
