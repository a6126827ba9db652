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

/* The position of a row, for indexing arrays that run parallel to this one. */
static inline size_t mp_id_array_index(GArray *array, const void *row)
{
    return (size_t)((const char *)row - array->data) / g_array_get_element_size(array);
}
