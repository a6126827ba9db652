/* counts.h: sums over a grid, and over keys. */
#ifndef MP_COUNT_GRID_H
#define MP_COUNT_GRID_H

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

struct mp_count_grid {
    size_t rows, columns;
    uint64_t cells[];
};

struct mp_count_grid *mp_count_grid_new(size_t rows, size_t columns); /* for g_free */
/* Mostly zeros, so it lists the others: the distance from the one before, then the value. */
json_t *mp_count_grid_json(const struct mp_count_grid *grid);

static inline uint64_t *mp_count_grid_at(struct mp_count_grid *grid, size_t row, size_t column)
{
    return &grid->cells[row * grid->columns + column];
}

/* Finds the heaviest of some keys: add to it, close it, and then ask for ranks. */
struct mp_key_ranks {
    GHashTable *entries;
    GPtrArray *keys; /* once closed: those with a place, heaviest first */
};

void mp_key_ranks_init(struct mp_key_ranks *ranks);
void mp_key_ranks_clear(struct mp_key_ranks *ranks);
void mp_key_ranks_add(struct mp_key_ranks *ranks, const void *key, uint64_t weight);
/* Of equal keys, the one that was added first wins. */
void mp_key_ranks_finish(struct mp_key_ranks *ranks, size_t places);
/* All keys without a place share the rank keys->len. */
size_t mp_key_ranks_get(const struct mp_key_ranks *ranks, const void *key);

#endif
