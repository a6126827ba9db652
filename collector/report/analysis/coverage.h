/* coverage.h: how many cache lines or pages were touched, judged from how often samples repeat one.
 * Statisticians call this the unseen species problem, and the estimator is Chao's (1984).
 * It keeps no state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_coverage {
    uint64_t bytes;
    uint32_t grain_bytes; /* the unit that was counted: a cache line, or a page */
    bool lower_bound;     /* repeats were too rare, or use too uneven, for an estimate */
};

/* Sorts the addresses, of which there must be at least one. */
struct mp_coverage mp_coverage_estimate(uint64_t *addresses, size_t count);
