/* match.h: collects the weight that each run gave to each object or function, and pairs those
 * before the change with those after it. Use a matcher from one thread at a time. */
#pragma once

#include "report/diff/noise.h"
#include "report/diff/stable_key.h"

/* Its strings are interned. */
struct mp_diff_row {
    const char *name;        /* as in the later build, if that has it */
    const char *full_name;   /* that, and what it takes to differ from all other rows */
    const char *before_name; /* NULL if it has no counterpart before */
    const char *detail;      /* may be NULL */
    const char *kind;        /* NULL for a function */
    struct mp_change change;
};

struct mp_matcher;

/* Borrows runs until it is finished. */
struct mp_matcher *mp_matcher_new(const struct mp_runs *runs);

/* block_bytes is the mean size of a site's blocks, or 0. Add sites
 * without weight too, since they fix the order of their neighbours. */
void mp_matcher_add(struct mp_matcher *matcher, size_t run, struct mp_stable_key key,
                    uint64_t block_bytes, struct mp_weight_sum sum);
/* An array of struct mp_diff_row, largest change first, which the caller owns. Frees the
 * matcher. */
GArray *mp_matcher_finish(struct mp_matcher *matcher);
