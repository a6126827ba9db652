/* waiting_sum.h: how much of some samples' weight is waiting for memory: what cached data would
 * save. analysis/waiting.h judges the samples. Plain values. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A store can wait behind stores to other data. That counts for its code, but not for its data.
 * Traces do not tell a site's blocks apart, so a block's figure is less sure. */
enum mp_waiting_subject { MP_WAITING_OF_CODE, MP_WAITING_OF_DATA, MP_WAITING_OF_BLOCK };

/* Starts zeroed. Weights are samples, or cycles where the query weighs latency. */
struct mp_waiting_sum {
    double saved, variance;
    double guessed; /* the part of saved that is for unknown samples */
    /* The samples at accesses, by their evidence. */
    uint32_t measured, estimated, unknown;
};

static inline void mp_waiting_sum_add(struct mp_waiting_sum *sum, const struct mp_waiting_sum *part)
{
    sum->saved += part->saved;
    sum->variance += part->variance;
    sum->guessed += part->guessed;
    sum->measured += part->measured;
    sum->estimated += part->estimated;
    sum->unknown += part->unknown;
}

static inline bool mp_waiting_sum_is_known(const struct mp_waiting_sum *sum)
{
    return sum->unknown <= (uint64_t)sum->measured + sum->estimated;
}

/* For sorting: a busy row stays in sight even if nothing is known of it. */
static inline double mp_waiting_sum_rank(const struct mp_waiting_sum *sum)
{
    enum { LEAST_BUSY_SAMPLES = 20 };
    if (mp_waiting_sum_is_known(sum))
        return sum->saved;
    if (sum->unknown < LEAST_BUSY_SAMPLES)
        return 0;
    return sum->guessed > 0 ? sum->saved : sum->saved + sum->unknown / 2.0;
}
