#include "record/import/resample.h"

void mp_periods_add(struct mp_periods *periods, uint64_t period)
{
    periods->sum += period;
    periods->sum_of_squares += (long double)period * period;
}

void mp_periods_merge(struct mp_periods *periods, const struct mp_periods *more)
{
    periods->sum += more->sum;
    periods->sum_of_squares += more->sum_of_squares;
}

/* The mean, weighted by period. A recording at this fixed period would have the same precision, so
 * the copies of a sample do not look like more evidence than there is. */
uint64_t mp_periods_common(const struct mp_periods *periods)
{
    if (periods->sum == 0)
        return 0;
    return (uint64_t)MIN(periods->sum_of_squares / periods->sum + 0.5L, (long double)INT64_MAX);
}

/* The remainder is rounded at random. Carrying it over could fall in step with a loop. */
uint64_t mp_resample(GRand *random, uint64_t period, uint64_t common)
{
    if (!period || !common)
        return 1;
    return period / common + (g_rand_double(random) * (double)common < (double)(period % common));
}
