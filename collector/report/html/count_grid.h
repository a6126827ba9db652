/* counts.h: sums over a grid, and over keys. */
#ifndef MP_COUNTS_H
#define MP_COUNTS_H

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

struct mp_html_grid {
    size_t rows, columns;
    uint64_t cells[];
};

struct mp_html_grid *mp_html_grid_new(size_t rows, size_t columns); /* for g_free */
/* Mostly zeros, so it lists the others: the distance from the one before, then the value. */
json_t *mp_html_grid_json(const struct mp_html_grid *grid);

static inline uint64_t *mp_html_grid_at(struct mp_html_grid *grid, size_t row, size_t column)
{
    return &grid->cells[row * grid->columns + column];
}

/* Finds the heaviest of some keys: add to it, close it, and then ask for ranks. */
struct mp_html_podium {
    GHashTable *entries;
    GPtrArray *keys; /* once closed: those with a place, heaviest first */
};

void mp_html_podium_init(struct mp_html_podium *podium);
void mp_html_podium_clear(struct mp_html_podium *podium);
void mp_html_podium_add(struct mp_html_podium *podium, const void *key, uint64_t weight);
/* Of equal keys, the one that was added first wins. */
void mp_html_podium_close(struct mp_html_podium *podium, size_t places);
/* All keys without a place share the rank keys->len. */
size_t mp_html_podium_rank(const struct mp_html_podium *podium, const void *key);

#endif
