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

struct mp_cell mp_waiting_cell(struct mp_waiting_figure figure)
{
    struct mp_cell cell = mp_cell_real_if(figure.method, figure.percent);
    cell.is_estimate = figure.is_estimated;
    cell.low = figure.is_thin ? (float)figure.low : 0;
    cell.high = figure.is_thin ? (float)figure.high : 0;
    return cell;
}

void mp_set_waiting_cells(const struct mp_row *row, struct mp_cell *first,
                          const struct mp_waiting_sum *sum)
{
    struct mp_waiting_figure figure =
        mp_waiting_figure(row->query, sum, row->cells[MP_SHARE_COLUMN].real);
    first[WAITING] = mp_waiting_cell(figure);
    first[WAITING_LOW] = mp_cell_real_if(figure.method, figure.low);
    first[WAITING_HIGH] = mp_cell_real_if(figure.method, figure.high);
    first[WAITING_METHOD] = mp_cell_text(figure.method);
}

bool mp_timing_is_telling(const struct mp_timing *timing)
{
    return timing && timing->accesses >= LEAST_TIMED_ACCESSES;
}

char *mp_timing_pattern(const struct mp_profile *profile, const struct mp_timing *timing)
{
    if (!mp_timing_is_telling(timing))
        return NULL;
    return timing->pattern == MP_ACCESS_STRIDE
               ? g_strdup_printf("stride %" PRId64, timing->stride)
               : g_strdup(mp_profile_term(profile, MP_TERM_PATTERN, timing->pattern));
}

void mp_set_timing_cells(struct mp_row *row, struct mp_cell *first, const struct mp_timing *timing)
{
    if (!mp_timing_is_telling(timing))
        return;
    const struct mp_profile *profile = row->query->profile;
    g_autofree char *pattern = mp_timing_pattern(profile, timing);
    first[MISSES] = mp_cell_real_if(true, mp_timing_miss_percent(timing));
    first[MISS_LATENCY] = mp_cell_real_if(timing->misses, mp_timing_mean_miss_cycles(timing));
    first[LEVEL] = mp_cell_text(mp_profile_term(profile, MP_TERM_LEVEL, timing->level));
    first[PATTERN] = mp_cell_text(mp_profile_term(profile, MP_TERM_PATTERN, timing->pattern));
    first[STRIDE] = mp_cell_real_if(timing->pattern == MP_ACCESS_STRIDE, (double)timing->stride);
    if (pattern)
        first[PATTERN_TEXT] = mp_row_text(row, "%s", pattern);
}
