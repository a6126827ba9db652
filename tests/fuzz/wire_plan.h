/* wire_plan.h: the events of the fuzzed collector, for which the seeds write records. */
#pragma once

#include "record/source/plan.h"

/* Both kinds of sample at once, so that one collector reaches the code for each. */
static inline struct mp_plan wire_plan(void)
{
    const struct mp_host host = {.has_registers = true};
    struct mp_plan plan = {.source = &mp_source_timer, .uses_signal = true, .frequency_hz = 250};
    struct perf_event_attr tracker = mp_plan_event(&plan, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    struct perf_event_attr sampler = tracker, faults = mp_plan_fault_event(&host, &plan, 1);
    mp_plan_sample_stacks(&host, &sampler, 1, 32);
    faults.sample_stack_user = 32;
    mp_plan_add(&plan, MP_ROLE_SIDEBAND, &tracker, MP_NO_LEADER);
    mp_plan_add(&plan, MP_ROLE_SAMPLER, &sampler, MP_NO_LEADER);
    mp_plan_add(&plan, MP_ROLE_FAULTS, &faults, MP_NO_LEADER);
    return plan;
}
