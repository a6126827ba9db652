#include "util/id_array.h"

#include "util/search.h"

static uint32_t *row_at(GArray *array, size_t index)
{
    return (void *)(array->data + index * g_array_get_element_size(array));
}

GArray *mp_id_array_new(size_t row_bytes)
{
    return g_array_new(false, true, row_bytes);
}

void *mp_id_array_add(GArray *array, int64_t id)
{
    uint32_t last = array->len ? *row_at(array, array->len - 1) : 0;
    if (id <= last || id > UINT32_MAX)
        return NULL;
    g_array_set_size(array, array->len + 1);
    uint32_t *row = row_at(array, array->len - 1);
    *row = (uint32_t)id;
    return row;
}

static bool has_id_up_to(const void *array, size_t index, const void *id)
{
    return *row_at((GArray *)array, index) <= *(const int64_t *)id;
}

void *mp_id_array_find(GArray *array, int64_t id)
{
    return mp_id_array_find_sized(array, g_array_get_element_size(array), id);
}

void *mp_id_array_search(GArray *array, int64_t id)
{
    size_t count = array->len;
    /* With gaps, the row's index is at most id - 1, and often exactly that. */
    if ((size_t)id <= count && *row_at(array, id - 1) == id)
        return row_at(array, id - 1);
    count = mp_count_before(array, MIN((uint64_t)id, count), has_id_up_to, &id);
    return count > 0 && *row_at(array, count - 1) == id ? row_at(array, count - 1) : NULL;
}
