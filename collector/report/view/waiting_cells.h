/* waiting_cells.h: the columns that tell how much a row waits, and why. Use from the query's
 * thread. */
#pragma once

#include "report/analysis/waiting.h"
#include "report/view/listing.h"

#define MP_WAITING_COLUMNS(COLUMN)                                                                 \
    COLUMN(WAITING, "waiting_percent", "waiting", MP_CELL_PERCENT)                                 \
    COLUMN(WAITING_LOW, "waiting_low", NULL, MP_CELL_PERCENT)                                      \
    COLUMN(WAITING_HIGH, "waiting_high", NULL, MP_CELL_PERCENT)                                    \
    COLUMN(WAITING_METHOD, "waiting_method", NULL, MP_CELL_TEXT)
struct mp_cell mp_waiting_cell(struct mp_waiting_figure figure); /* the first of them */
/* Fills them in, from `first` on. The row's share must be set. */
void mp_set_waiting_cells(const struct mp_row *row, struct mp_cell *first,
                          const struct mp_waiting_sum *sum);

/* The titles may be NULL. */
#define MP_TIMING_COLUMNS(COLUMN, misses_title, level_title, pattern_title)                        \
    COLUMN(MISSES, "miss_percent", misses_title, MP_CELL_PERCENT)                                  \
    COLUMN(MISS_LATENCY, "miss_latency", NULL, MP_CELL_MEAN)                                       \
    COLUMN(LEVEL, "level", level_title, MP_CELL_TEXT)                                              \
    COLUMN(PATTERN, "pattern", NULL, MP_CELL_TEXT)                                                 \
    COLUMN(STRIDE, "stride", NULL, MP_CELL_REAL)                                                   \
    COLUMN(PATTERN_TEXT, NULL, pattern_title, MP_CELL_TEXT)
/* The same. Accepts a NULL timing. */
void mp_set_timing_cells(struct mp_row *row, struct mp_cell *first, const struct mp_timing *timing);

/* Whether it has enough accesses to be described. Accepts NULL. */
bool mp_timing_is_telling(const struct mp_timing *timing);
/* "stride 64" or "chain", which the caller frees; NULL where not known. */
char *mp_timing_pattern(const struct mp_profile *profile, const struct mp_timing *timing);

/* What --sort takes in the views that have these columns. */
extern const char *const mp_waiting_first[], *const mp_time_first[];
bool mp_sorts_by_waiting(const char *const *orders, const struct mp_view_options *options);
