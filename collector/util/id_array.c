#include "capture/catalog.h"

#include "util/search.h"

static uint32_t *row_at(GArray *catalog, size_t index)
{
    return (void *)(catalog->data + index * g_array_get_element_size(catalog));
}

GArray *mp_catalog_new(size_t row_bytes)
{
    return g_array_new(false, true, row_bytes);
}

void *mp_catalog_add(GArray *catalog, int64_t id)
{
    uint32_t last = catalog->len ? *row_at(catalog, catalog->len - 1) : 0;
    if (id <= last || id > UINT32_MAX)
        return NULL;
    g_array_set_size(catalog, catalog->len + 1);
    uint32_t *row = row_at(catalog, catalog->len - 1);
    *row = (uint32_t)id;
    return row;
}

static bool has_id_up_to(const void *catalog, size_t index, const void *id)
{
    return *row_at((GArray *)catalog, index) <= *(const int64_t *)id;
}

void *mp_catalog_find(GArray *catalog, int64_t id)
{
    if (id <= 0)
        return NULL;
    /* Ids rise from 1. Without gaps the row need not be read, which spares a cache miss. */
    size_t row_bytes = g_array_get_element_size(catalog), count = catalog->len;
    if ((size_t)id <= count && *(uint32_t *)(catalog->data + (count - 1) * row_bytes) == count)
        return catalog->data + (id - 1) * row_bytes;
    /* With them, it lies no later than that, and often just there. */
    if ((size_t)id <= count && *row_at(catalog, id - 1) == id)
        return row_at(catalog, id - 1);
    count = mp_count_before(catalog, MIN((uint64_t)id, count), has_id_up_to, &id);
    return count > 0 && *row_at(catalog, count - 1) == id ? row_at(catalog, count - 1) : NULL;
}
