/* software.c: the sources that need no PMU: timer, signal and faults. */
#include "record/source/plan.h"

#include <inttypes.h>

enum {
    DEFAULT_FREQUENCY_HZ = 1000,
    CPU_CLOCK_MAX_HZ = 100000, /* the kernel silently lengthens shorter periods */
    FIRST_SAMPLE_MAX_HZ = 10000,
    TIMER_STACK_BYTES = 24 * 1024,
};

static bool plan_frequency(const struct mp_host *host, const struct mp_source_options *options,
                           uint64_t max_hz, struct mp_plan *plan, struct mp_error *err)
{
    if (!host->has_registers)
        return mp_fail(err, "use --source faults",
                       "memprof cannot decode this architecture's instructions");
    if (options->frequency_hz > max_hz)
        return mp_fail(err, "lower --frequency",
                       "this kernel gives it at most %" PRIu64 " Hz, not %" PRIu64, max_hz,
                       options->frequency_hz);
    plan->frequency_hz =
        options->frequency_hz ? options->frequency_hz : MIN(DEFAULT_FREQUENCY_HZ, max_hz);
    mp_plan_set_rate(plan, "%" PRIu64 " Hz per thread", plan->frequency_hz);
    return true;
}

static bool add_sampler(const struct mp_host *host, const struct perf_event_attr *attr,
                        struct mp_plan *plan, struct mp_error *err)
{
    int error = mp_plan_try_add(host, plan, MP_ROLE_SAMPLER, attr);
    return !error || mp_host_explain(host, error, MP_PARANOID_USER_ONLY, err);
}

static bool plan_timer(const struct mp_host *host, const struct mp_source_options *options,
                       struct mp_plan *plan, struct mp_error *err)
{
    long allowed_hz = mp_host_setting(host, "perf_event_max_sample_rate", CPU_CLOCK_MAX_HZ);
    if (!plan_frequency(host, options, CLAMP(allowed_hz, 1, CPU_CLOCK_MAX_HZ), plan, err) ||
        !mp_plan_add_sideband(host, plan, err))
        return false;
    struct perf_event_attr attr = mp_plan_event(plan, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    mp_plan_sample_stacks(host, &attr, MP_NS_PER_SECOND / plan->frequency_hz, TIMER_STACK_BYTES);
    /* The kernel follows the frame pointers only for a process whose tier asks for that. */
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.exclude_callchain_kernel = 1;
    attr.sample_max_stack = 1;
    /* A new thread's first sample comes early, and needs the count. Even that rate stays at half
     * of the kernel's limit, so the event is never throttled. */
    attr.sample_type |= PERF_SAMPLE_READ;
    plan->least_period_ns =
        (uint64_t)MP_NS_PER_SECOND * 2 / CLAMP(allowed_hz, 1, FIRST_SAMPLE_MAX_HZ * 2);
    if (!add_sampler(host, &attr, plan, err))
        return false;
    mp_plan_add_first_touches(host, plan);
    return true;
}

static bool plan_signal(const struct mp_host *host, const struct mp_source_options *options,
                        struct mp_plan *plan, struct mp_error *err)
{
    plan->uses_signal = true;
    /* The kernel checks CPU-time timers once a tick. */
    return plan_frequency(host, options, host->tick_hz, plan, err);
}

static bool plan_faults(const struct mp_host *host, const struct mp_source_options *options,
                        struct mp_plan *plan, struct mp_error *err)
{
    if (!mp_plan_add_sideband(host, plan, err))
        return false;
    plan->period = options->period ? options->period : 1;
    if (plan->period == 1)
        mp_plan_set_rate(plan, "every page fault");
    else
        mp_plan_set_rate(plan, "1 in %" PRIu64 " page faults", plan->period);
    struct perf_event_attr attr = mp_plan_fault_event(host, plan, plan->period);
    return add_sampler(host, &attr, plan, err);
}

static bool decode_fault(const struct mp_plan *plan, const struct mp_perf_sample *sample,
                         struct mp_access *access)
{
    (void)plan;
    *access = (struct mp_access){
        .address = sample->address,
        .resolution = MP_RESOLUTION_EXACT,
        .base_register = MP_NO_REGISTER,
    };
    return true;
}

const struct mp_source mp_source_timer = {
    .name = "timer",
    .meaning = "a slice of user CPU time, charged to the access that the thread was waiting on",
    .kind = MP_SAMPLES_TIME,
    .plan = plan_timer,
    .options = MP_OPTION_FREQUENCY,
};

const struct mp_source mp_source_signal = {
    .name = "signal",
    .meaning = "a slice of CPU time, charged to the access that the thread was waiting on",
    .kind = MP_SAMPLES_TIME,
    .plan = plan_signal,
    .options = MP_OPTION_FREQUENCY,
};

const struct mp_source mp_source_faults = {
    .name = "faults",
    .meaning = "a page fault, which is usually the first touch of a page",
    .kind = MP_SAMPLES_FAULTS,
    .plan = plan_faults,
    .decode = decode_fault,
    .options = MP_OPTION_PERIOD,
};
