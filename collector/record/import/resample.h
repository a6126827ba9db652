/* resample.h: turns samples of differing periods into samples of one period. Unless given -c, perf
 * varies the period to hold its rate steady, while every view counts samples. Keeps no state. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Sums over the periods of some samples. Start from zeros. */
struct mp_periods {
    long double sum, sum_of_squares;
};

void mp_periods_add(struct mp_periods *periods, uint64_t period);
void mp_periods_merge(struct mp_periods *periods, const struct mp_periods *more);
/* The period to bring them to; 0 if none is known. */
uint64_t mp_periods_common(const struct mp_periods *periods);

/* How many samples of the common period one sample becomes: period / common on average, and 1 if
 * either is 0. */
uint64_t mp_resample(GRand *random, uint64_t period, uint64_t common);
