/* catalog.h: the rows of one table in memory, found by id. */
#ifndef MP_CATALOG_H
#define MP_CATALOG_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A catalog is a GArray of structs that each begin with `uint32_t id`, in rising order of id. */
GArray *mp_catalog_new(size_t row_bytes);
/* Returns a zeroed row, or NULL if id is not above the last. Earlier rows may move. */
void *mp_catalog_add(GArray *catalog, int64_t id);
/* NULL if there is no such row. Takes constant time where the ids have no gaps. */
void *mp_catalog_find(GArray *catalog, int64_t id);

/* The position of a row, for arrays that run beside a catalog. */
static inline size_t mp_catalog_index(GArray *catalog, const void *row)
{
    return (size_t)((const char *)row - catalog->data) / g_array_get_element_size(catalog);
}

/* Spreads a key over a table of 2^bits slots. */
static inline size_t mp_hash_bits(uint64_t key, unsigned bits)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    return key * golden_ratio >> (64 - bits);
}

#endif
