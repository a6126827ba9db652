/* line_accesses.h: a capture's samples, arranged for finding contention. */
#ifndef MP_LINE_ACCESSES_H
#define MP_LINE_ACCESSES_H

#include "report/analysis/contention.h"

/* The fields that mp_touches_gather reads. */
#define MP_TOUCHES_NEEDS                                                                           \
    (MP_FIELD_RESOLVER_NEEDS | MP_MAPPINGS_NEEDS | MP_NEED(CPU) | MP_NEED(DIRECTION) |             \
     MP_NEED(LOCKED) | MP_NEED(LATENCY) | MP_NEED(SNOOP))

enum { MP_FEWEST_TOUCHES = 3 }; /* of a party that is worth judging */

struct mp_touches {
    /* struct mp_touch, by line, thread, block and time. Lines without two parties may be absent. */
    GArray *on_lines;
    /* The samples in spin-waits, by function and thread. Those without an address have no site. */
    GArray *waiting;
    GHashTable *ticks;       /* by thread, arrays of struct mp_tick */
    uint64_t left_out;       /* the samples that may be at accesses, but show no certain line */
    uint64_t longest_gap_ns; /* between two samples of a thread that keeps running */
};

/* Call mp_touches_clear afterwards, even on failure. */
bool mp_touches_gather(struct mp_touches *touches, struct mp_query *query,
                       const struct mp_field_resolver *resolver, struct mp_error *err);
void mp_touches_clear(struct mp_touches *touches);

static inline const struct mp_function *mp_touch_function(const struct mp_touch *touch)
{
    return mp_location_outermost(touch->stack->location)->function;
}

#endif
