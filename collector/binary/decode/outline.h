/* outline.h: the ways into and out of a function, for whoever must be sure to know them all.
 * The function keeps its outline. Use from one thread at a time. */
#pragma once

#include "binary/decode/control_flow.h"

enum { MP_OUTLINE_RETURNS = 8 };

struct mp_function_outline {
    /* It shows no sign of being entered other than at its start and by its known jumps. */
    bool has_known_ways_in;
    /* It calls nothing, leaves only by these returns, and lets its return address be. */
    bool is_simple_leaf;
    size_t return_count;
    uint64_t returns[MP_OUTLINE_RETURNS];
};

const struct mp_function_outline *mp_outline_of(struct mp_control_flow *function);
