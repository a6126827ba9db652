#include "report/view/waiting_cells.h"

#include <inttypes.h>
#include <string.h>

enum { LEAST_TIMED_ACCESSES = 8 };
enum { MP_WAITING_COLUMNS(MP_COLUMN_INDEX) };
enum { MP_TIMING_COLUMNS(MP_COLUMN_INDEX, NULL, NULL, NULL) };

const char *const mp_waiting_first[] = {"waiting", "time", NULL};
const char *const mp_time_first[] = {"time", "waiting", NULL};

bool mp_sorts_by_waiting(const char *const *orders, const struct mp_view_options *options)
{
    return orders && strcmp(orders[options->order], "waiting") == 0;
}

void mp_set_waiting_cells(const struct mp_row *row, struct mp_cell *first,
                          const struct mp_waiting_sum *sum)
{
    struct mp_waiting_figure figure =
        mp_waiting_figure(row->query, sum, row->cells[MP_SHARE_COLUMN].real);
    first[WAITING] = mp_cell_real_if(figure.method, figure.percent);
    first[WAITING].is_estimate = figure.is_estimated;
    first[WAITING].low = figure.is_thin ? (float)figure.low : 0;
    first[WAITING].high = figure.is_thin ? (float)figure.high : 0;
    first[WAITING_LOW] = mp_cell_real_if(figure.method, figure.low);
    first[WAITING_HIGH] = mp_cell_real_if(figure.method, figure.high);
    first[WAITING_METHOD] = mp_cell_text(figure.method);
}

void mp_set_timing_cells(struct mp_row *row, struct mp_cell *first, const struct mp_timing *timing)
{
    if (!timing || timing->accesses < LEAST_TIMED_ACCESSES)
        return;
    const struct mp_profile *profile = row->query->profile;
    bool is_strided = timing->pattern == MP_ACCESS_STRIDE;
    first[MISSES] =
        mp_cell_real_if(true, 100.0 * (double)timing->misses / (double)timing->accesses);
    first[MISS_LATENCY] = mp_cell_real_if(timing->misses, (double)timing->miss_cycles /
                                                              (double)MAX(timing->misses, 1));
    first[LEVEL] = mp_cell_text(mp_profile_term(profile, MP_TERM_LEVEL, timing->level));
    first[PATTERN] = mp_cell_text(mp_profile_term(profile, MP_TERM_PATTERN, timing->pattern));
    first[STRIDE] = mp_cell_real_if(is_strided, (double)timing->stride);
    first[PATTERN_TEXT] =
        is_strided ? mp_row_text(row, "stride %" PRId64, timing->stride) : first[PATTERN];
}
