/* id_array.h: an array of structs that are found by id, such as the rows of a capture's table. The
 * caller owns it, and frees it with g_array_unref. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* An id array is a GArray of structs that each begin with `uint32_t id`, in rising order of id. */
GArray *mp_id_array_new(size_t row_bytes);
/* Returns a zeroed row, or NULL if id is not above the last. Earlier rows may move. */
void *mp_id_array_add(GArray *array, int64_t id);
/* NULL if there is no such row. Takes constant time where the ids have no gaps. */
void *mp_id_array_find(GArray *array, int64_t id);
/* The same, for look-ups that are made for every sample. */
#define MP_ID_ARRAY_FIND(array, type, id) ((type *)mp_id_array_find_sized(array, sizeof(type), id))

void *mp_id_array_search(GArray *array, int64_t id);
static inline void *mp_id_array_find_sized(GArray *array, size_t row_bytes, int64_t id)
{
    /* Ids rise from 1. Without gaps the row need not be read, which spares a cache miss. */
    size_t count = array->len;
    if (!count || (uint64_t)id > count ||
        *(uint32_t *)(array->data + (count - 1) * row_bytes) != count)
        return id > 0 ? mp_id_array_search(array, id) : NULL;
    /* Whether the id is 0 is too irregular for a branch. */
    return (void *)(((uintptr_t)array->data + (id - 1) * row_bytes) & -(uintptr_t)(id != 0));
}

/* The position of a row, for indexing arrays that run parallel to this one. */
static inline size_t mp_id_array_index(GArray *array, const void *row)
{
    return (size_t)((const char *)row - array->data) / g_array_get_element_size(array);
}
