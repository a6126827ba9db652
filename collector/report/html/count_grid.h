/* count_grid.h: a two-dimensional array of sums. Use from one thread at a time. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

struct mp_count_grid {
    size_t rows, columns;
    uint64_t cells[];
};

struct mp_count_grid *mp_count_grid_new(size_t rows, size_t columns); /* free it with g_free */
/* Most cells are 0, so this lists only the others, in row order: for each, its distance from the
 * previous one, then its value. */
json_t *mp_count_grid_json(const struct mp_count_grid *grid);

static inline uint64_t *mp_count_grid_at(struct mp_count_grid *grid, size_t row, size_t column)
{
    return &grid->cells[row * grid->columns + column];
}
