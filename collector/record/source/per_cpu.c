/* per_cpu.c: turns a plan for each thread into one for each CPU. */
#include "record/source/plan.h"

#include <inttypes.h>
#include <unistd.h>

/* One thread unwinds all samples, so by default the CPUs share this total rate. */
enum { MACHINE_RATE_HZ = 8000, MIN_RATE_HZ = 50 };

static void fit_timer(const struct mp_source_options *options, struct mp_plan *plan,
                      struct perf_event_attr *attr)
{
    uint64_t share_hz = MAX(MACHINE_RATE_HZ / sysconf(_SC_NPROCESSORS_ONLN), MIN_RATE_HZ);
    if (!options->frequency_hz)
        plan->frequency_hz = MIN(plan->frequency_hz, share_hz);
    attr->sample_period = MP_NS_PER_SECOND / plan->frequency_hz;
    attr->exclude_idle = 1;
    mp_plan_set_rate(plan, "%" PRIu64 " Hz per CPU", plan->frequency_hz);
}

bool mp_plan_cover_machine(const struct mp_host *host, const struct mp_source_options *options,
                           struct mp_plan *plan, struct mp_error *err)
{
    for (size_t i = 0; i < plan->cpu_event_count; i++)
        mp_plan_add(plan, plan->cpu_events[i].role, &plan->cpu_events[i].attr, MP_NO_LEADER);
    plan->cpu_event_count = plan->thread_event_count;
    plan->thread_event_count = 0;
    plan->covers_machine = plan->sees_kernel = true;
    for (size_t i = 0; i < plan->cpu_event_count; i++) {
        struct mp_event *event = &plan->cpu_events[i];
        *event = plan->thread_events[i];
        event->attr.remove_on_exec = 0;
        if (event->role == MP_ROLE_SAMPLER)
            mp_plan_sample_kernel(host, &event->attr);
        if (event->role == MP_ROLE_SAMPLER && plan->source->kind == MP_SAMPLES_TIME)
            fit_timer(options, plan, &event->attr);
        const struct perf_event_attr *leader =
            event->leader == MP_NO_LEADER ? NULL : &plan->cpu_events[event->leader].attr;
        int error = mp_plan_try(host, &event->attr, leader, host->online_cpu);
        if (error)
            return mp_host_explain(host, error, MP_PARANOID_PER_CPU, err);
    }
    return true;
}
