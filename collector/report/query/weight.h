/* weight.h: what a set of samples adds up to, as a plain value. Analyses rank results by it. */
#pragma once

#include "report/query/query.h"
#include "util/search.h"

/* Starts zeroed. */
struct mp_weight {
    uint64_t samples, stores, latency_cycles;
};

/* Reads the latency and direction fields. */
static inline void mp_weight_add_sample(struct mp_weight *weight, const struct mp_sample *sample)
{
    weight->samples++;
    weight->stores += (sample->access.direction & MP_DIRECTION_STORE) != 0;
    weight->latency_cycles += sample->access.latency_cycles;
}

static inline void mp_weight_add(struct mp_weight *sum, const struct mp_weight *part)
{
    sum->samples += part->samples;
    sum->stores += part->stores;
    sum->latency_cycles += part->latency_cycles;
}

static inline double mp_weight_percent(const struct mp_query *query, const struct mp_weight *weight)
{
    return mp_query_percent(query, weight->samples, weight->latency_cycles);
}

/* Sorts weights, or structs that begin with one, heaviest first. Only hardware samples have a
 * latency, so for the others the counts decide. */
static inline int mp_weight_compare(const void *left, const void *right)
{
    const struct mp_weight *a = left, *b = right;
    return a->latency_cycles != b->latency_cycles ? MP_COMPARE(b->latency_cycles, a->latency_cycles)
                                                  : MP_COMPARE(b->samples, a->samples);
}
