/* memprof_first_period.h: how the random first period of a thread's timer is chosen, by whichever
 * side opens the timer. collector/record/ingest/first_sample.h has the reason. */
#pragma once

#include "memprof_event.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    /* A ring should outlast a few time slices of a collector that has to queue for a core. */
    MP_RING_HOLDS_MS = 8,
    MP_MOST_SPEED_UP = 8,
};

struct mp_first_period_limits {
    uint64_t least_ns; /* that the kernel allows without throttling */
    uint64_t ring_bytes, stack_bytes;
    bool is_likely_brief; /* its siblings ended before they could have filled a ring */
};

static inline bool mp_event_is_timer(const struct mp_event *event)
{
    return event->attr.sample_type & PERF_SAMPLE_READ;
}

/* At most the timer's usual period. */
static inline uint64_t mp_first_period_ns(const struct mp_event *timer,
                                          struct mp_first_period_limits limits, uint32_t random)
{
    uint64_t usual_ns = timer->attr.sample_period, copy_bytes = timer->attr.sample_stack_user;
    copy_bytes = copy_bytes < limits.stack_bytes ? copy_bytes : limits.stack_bytes;
    uint64_t safe_ns = MP_RING_HOLDS_MS * UINT64_C(1000000) * copy_bytes / limits.ring_bytes;
    const uint64_t floors_ns[] = {usual_ns / MP_MOST_SPEED_UP, limits.least_ns,
                                  limits.is_likely_brief ? 0 : safe_ns};
    uint64_t period_ns = usual_ns * random >> 32;
    for (unsigned i = 0; i < sizeof floors_ns / sizeof *floors_ns; i++)
        period_ns = period_ns > floors_ns[i] ? period_ns : floors_ns[i];
    return period_ns < usual_ns ? period_ns : usual_ns;
}
