/* speedup.h: estimates a speed-up from rounds, each of which ran the program with and without a
 * change. These keep no state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum mp_trial_verdict {
    MP_TRIAL_FASTER,
    MP_TRIAL_UNDECIDED,
    MP_TRIAL_NO_DIFFERENCE,
    MP_TRIAL_SLOWER,
    MP_TRIAL_FAILED,
};

/* On a logarithmic scale, where twice as fast and half as fast are equally far from no change. */
struct mp_speedup {
    size_t rounds; /* the rest is known from 2 on */
    double mean, error, degrees;
};

double mp_median(const double *values, size_t count); /* NAN for none */

/* Each ratio is one round's speed-up. */
struct mp_speedup mp_speedup_of(const double *ratios, size_t count);
/* The ends of an interval, as ratios, that holds the truth with this probability. */
double mp_speedup_low(const struct mp_speedup *speedup, double confidence);
double mp_speedup_high(const struct mp_speedup *speedup, double confidence);

/* By the 95% interval. It holds only for a number of rounds that was fixed before they ran. */
enum mp_trial_verdict mp_speedup_verdict(const struct mp_speedup *speedup);
/* Whether further rounds could hardly change the picture. This may be asked after every round. */
bool mp_speedup_is_plain_to_see(const struct mp_speedup *speedup);
/* Whether it deserves fresh rounds. */
bool mp_speedup_is_promising(const struct mp_speedup *speedup);
/* Whether its interval leaves room for a useful gain. */
bool mp_speedup_is_open(const struct mp_speedup *speedup);
/* How many fresh rounds would measure it well. */
size_t mp_speedup_rounds_needed(const struct mp_speedup *speedup);
