/* named_event.c: the source for --event, which samples any event that libpfm4 can name. */
#include "record/source/data_source.h"
#include "record/source/plan.h"
#include "record/source/pmu.h"

#include <errno.h>
#include <inttypes.h>

enum { DEFAULT_PERIOD = 10007, NO_SKID = 2 };

/* Only precise events have addresses, but AMD's counters and those of most virtual machines are
 * never precise. Returns an errno, or 0. */
static int add_most_precise_sampler(const struct mp_host *host, struct perf_event_attr attr,
                                    struct mp_plan *plan)
{
    for (attr.precise_ip = NO_SKID;; attr.precise_ip--) {
        int error = mp_arch_add_sampler(host, &attr, plan);
        if (!error && !attr.precise_ip)
            mp_plan_note(plan, "this CPU cannot sample the event precisely, so samples have no "
                               "data address, and lie some instructions after their cause");
        if (!attr.precise_ip || (error != EOPNOTSUPP && error != ENOENT && error != EINVAL))
            return error;
    }
}

static bool plan_event(const struct mp_host *host, const struct mp_source_options *options,
                       struct mp_plan *plan, struct mp_error *err)
{
    if (!mp_plan_add_sideband(host, plan, err))
        return false;
    struct perf_event_attr attr = mp_plan_event(plan, 0, 0);
    const char *cause;
    if (!mp_pmu_encode_with_libpfm(options->event, &attr, &cause))
        return mp_fail(err, "give --event a name such as MEM_LOAD_RETIRED:L3_MISS",
                       "libpfm4 cannot encode '%s' for this CPU: %s", options->event, cause);
    plan->period = options->period ? options->period : DEFAULT_PERIOD;
    mp_plan_sample_accesses(host, &attr, plan->period);
    int error = attr.type == PERF_TYPE_SOFTWARE || attr.precise_ip
                    ? mp_arch_add_sampler(host, &attr, plan)
                    : add_most_precise_sampler(host, attr, plan);
    if (error)
        return mp_host_explain(host, error, MP_PARANOID_USER_ONLY, err);
    mp_plan_set_rate(plan, "1 in %" PRIu64 " %s", plan->period, options->event);
    mp_plan_add_first_touches(host, plan);
    return true;
}

/* Keeps samples without an address, as unknown: many events never give one. */
static bool decode_event(const struct mp_plan *plan, const struct mp_perf_sample *sample,
                         struct mp_access *access)
{
    (void)plan;
    mp_data_source_decode(sample, access);
    return true;
}

const struct mp_source mp_source_event = {
    .name = "event",
    .meaning = "one occurrence of the chosen perf event, with its data address if it has one",
    .kind = MP_SAMPLES_ACCESSES,
    .plan = plan_event,
    .decode = decode_event,
    .options = MP_OPTION_PERIOD | MP_OPTION_EVENT,
};
