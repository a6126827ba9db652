/* switch_events.c: the events that tell when and where a thread leaves the CPU. */
#include "record/source/plan.h"

enum {
    SWITCH_STACK_BYTES = 16 * 1024,
    SWITCH_EVENT_COUNT = 2,
};

static struct perf_event_attr switch_event(const struct mp_plan *plan)
{
    struct perf_event_attr attr =
        mp_plan_event(plan, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    attr.exclude_kernel = 0; /* every switch happens there */
    attr.sample_period = 1;
    return attr;
}

/* False without the privilege to sample in the kernel. */
static bool add_switch_samples(const struct mp_host *host, struct mp_plan *plan)
{
    struct perf_event_attr site = switch_event(plan), stack = site;
    site.sample_type |= PERF_SAMPLE_REGS_USER;
    site.sample_regs_user = MP_PERF_SITE_MASK;
    mp_plan_sample_stacks(host, &stack, 1, SWITCH_STACK_BYTES);
    mp_plan_sample_kernel(host, &stack);
    if (plan->thread_event_count + SWITCH_EVENT_COUNT > MP_MAX_EVENTS ||
        mp_plan_try(host, &stack, NULL, MP_THIS_THREAD) != 0)
        return false;
    if (host->has_registers)
        mp_plan_add(plan, MP_ROLE_SWITCH_SITES, &site, MP_NO_LEADER);
    mp_plan_add(plan, MP_ROLE_SWITCH_STACKS, &stack, MP_NO_LEADER);
    return true;
}

bool mp_plan_add_switches(const struct mp_host *host, const struct mp_source_options *options,
                          struct mp_plan *plan, struct mp_error *err)
{
    /* The sideband event reports them because it is never paused: a pause would look like a long
     * run. */
    plan->thread_events[0].attr.context_switch = 1;
    int error = mp_plan_try(host, &plan->thread_events[0].attr, NULL, MP_THIS_THREAD);
    if (error)
        return mp_host_explain(host, error, MP_PARANOID_USER_ONLY, err);
    bool has_stacks = !options->without_switch_stacks && add_switch_samples(host, plan);
    plan->switches = has_stacks ? MP_SWITCHES_WITH_STACKS : MP_SWITCHES_TIMED;
    plan->sees_kernel |= has_stacks;
    return true;
}
