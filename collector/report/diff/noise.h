/* noise.h: tests whether an amount differs between two sets of runs by more than chance explains.
 * These keep no state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum mp_side { MP_BEFORE, MP_AFTER, MP_SIDES };

/* One run's total for some amount. A sample's weight is 1, or its latency. */
struct mp_weight_sum {
    double weight;
    double squares; /* the sum of the squared weights; 0 for an amount that was counted exactly */
};

struct mp_runs {
    size_t count[MP_SIDES]; /* each at least 1; arrays have the runs before, then those after */
    const double *scales;   /* for each run, the amount that a weight of 1 stands for */
};

struct mp_change {
    double mean[MP_SIDES];
    double noise; /* the largest difference that chance explains */
};

/* sums has one item for each run. comparisons is how many amounts are tested together: the more
 * there are, the further one of them will stray by chance, so the noise grows. */
struct mp_change mp_change_estimate(const struct mp_runs *runs, const struct mp_weight_sum *sums,
                                    size_t comparisons);

static inline double mp_change_amount(const struct mp_change *change)
{
    return change->mean[MP_AFTER] - change->mean[MP_BEFORE];
}

static inline bool mp_change_is_significant(const struct mp_change *change)
{
    return mp_change_amount(change) > change->noise || -mp_change_amount(change) > change->noise;
}

/* Infinite for growth from nothing. */
static inline double mp_change_percent(const struct mp_change *change)
{
    double amount = mp_change_amount(change);
    return amount == 0 ? 0 : 100 * amount / change->mean[MP_BEFORE];
}
