/* generic_sources.c: stands in for the hardware sources of an unsupported architecture. */
#include "record/source/plan.h"

const struct mp_source *const mp_arch_sources[] = {NULL};

struct mp_cpu mp_arch_identify_cpu(void)
{
    return (struct mp_cpu){0};
}

bool mp_arch_is_store_event(uint64_t config)
{
    (void)config;
    return false;
}

int mp_arch_add_sampler(const struct mp_host *host, const struct perf_event_attr *attr,
                        struct mp_plan *plan)
{
    return mp_plan_try_add(host, plan, MP_ROLE_SAMPLER, attr);
}
