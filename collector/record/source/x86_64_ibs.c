/* x86_64_ibs.c: the ibs source. Finds a form of AMD's ibs_op event that the kernel lets us open. */
#include "record/source/x86_64_ibs.h"

#include "record/source/plan.h"
#include "record/source/pmu.h"

#include <errno.h>
#include <inttypes.h>

#define PMU "ibs_op"
#define L3_MISS_NOTE "only accesses that missed L3 were sampled"

enum {
    PERIOD_STEP = 16,
    MIN_PERIOD = 144,
    /* At 3 GHz and one op a cycle this tags 7,500 ops a second; about a third access memory. */
    DEFAULT_PERIOD = PERIOD_STEP * 25013,
    /* The hardware keeps only the tagged ops that pass a filter, which few do. */
    DEFAULT_FILTERED_PERIOD = PERIOD_STEP * 6257,
    LATENCY_STEP = 128,
    MAX_LATENCY = 2048,
    SOFTWARE_FILTER = 1, /* in config2, which kernels without the filter ignore */
};

static bool has_ibs(const struct mp_host *host)
{
    return mp_pmu_has(host, PMU, "type");
}

static bool has_software_filter(const struct mp_host *host)
{
    return mp_pmu_has(host, PMU, "format/swfilt");
}

static bool plan_period(const struct mp_source_options *options, struct mp_plan *plan,
                        struct mp_error *err)
{
    bool filtered = options->l3_miss_only || options->min_latency_cycles;
    uint64_t usual_period = filtered ? DEFAULT_FILTERED_PERIOD : DEFAULT_PERIOD;
    plan->period = options->period ? options->period : usual_period;
    if (plan->period < MIN_PERIOD || plan->period % PERIOD_STEP != 0)
        return mp_fail(err, "give --period a multiple of 16, at least 144",
                       "the hardware has no period of %" PRIu64, plan->period);
    return true;
}

static bool apply_min_latency(const struct mp_host *host, uint64_t cycles,
                              struct perf_event_attr *attr, struct mp_plan *plan,
                              struct mp_error *err)
{
    if (cycles % LATENCY_STEP != 0 || cycles > MAX_LATENCY)
        return mp_fail(err, "give --min-latency a multiple of 128, at most 2048",
                       "the hardware has no latency threshold of %" PRIu64, cycles);
    /* Where sysfs lacks the term, the kernel would ignore the value silently. */
    if (!mp_pmu_set(host, PMU, "ldlat", cycles, attr))
        return mp_fail(err, "leave it out", "--min-latency needs Zen 5 and Linux 6.15");
    mp_plan_note_min_latency(plan, cycles, false);
    return true;
}

static bool apply_options(const struct mp_host *host, const struct mp_source_options *options,
                          struct perf_event_attr *attr, struct mp_plan *plan, struct mp_error *err)
{
    /* Counting cycles would favour the ops that follow a stall. */
    bool counts_ops = !options->count_cycles && mp_pmu_set(host, PMU, "cnt_ctl", 1, attr);
    if (options->count_ops && !counts_ops)
        return mp_fail(err, "use --count cycles", "this CPU cannot count ops");
    mp_plan_set_rate(plan, "1 op tagged in %" PRIu64 " %s", plan->period,
                     counts_ops ? "ops" : "cycles");
    if (options->l3_miss_only) {
        if (!mp_pmu_set(host, PMU, "l3missonly", 1, attr))
            return mp_fail(err, "leave it out", "--l3-miss-only needs Zen 4 and Linux 5.19");
        mp_plan_note(plan, L3_MISS_NOTE);
    }
    if (options->raw_registers)
        attr->sample_type |= PERF_SAMPLE_RAW;
    return !options->min_latency_cycles ||
           apply_min_latency(host, options->min_latency_cycles, attr, plan, err);
}

static bool add_per_cpu_sampler(const struct mp_host *host, struct perf_event_attr attr,
                                struct mp_plan *plan, struct mp_error *err)
{
    attr.remove_on_exec = 0;
    /* Before Linux 6.1 only the raw registers describe the access, and nothing tells such a kernel
     * from 6.1. The unsafe handling of raw data came later, with the software filter. */
    if (!has_software_filter(host))
        attr.sample_type |= PERF_SAMPLE_RAW;
    int error = mp_plan_try(host, &attr, NULL, host->online_cpu);
    if (error) {
        struct mp_error cause;
        mp_host_explain(host, error, MP_PARANOID_PER_CPU, &cause);
        return mp_fail(err, cause.remedy, "before Linux 6.2 IBS must watch whole CPUs, and %s",
                       cause.message);
    }
    struct mp_event *event = &plan->cpu_events[plan->cpu_event_count++];
    event->role = MP_ROLE_SAMPLER;
    event->leader = MP_NO_LEADER;
    event->attr = attr;
    mp_plan_note(plan, "this kernel has no per-thread IBS, so every CPU was sampled");
    return true;
}

/* No file tells which forms a kernel has, so this tries them, least privileged first. EINVAL means
 * that the kernel lacks the form. Any other error would stop the later forms too. */
static bool add_sampler(const struct mp_host *host, struct perf_event_attr attr,
                        struct mp_plan *plan, struct mp_error *err)
{
    int paranoid_level = MP_PARANOID_USER_ONLY;
    attr.config2 = SOFTWARE_FILTER;
    int error = mp_plan_try_add(host, plan, MP_ROLE_SAMPLER, &attr);
    if (error == EINVAL) {
        paranoid_level = MP_PARANOID_WITH_KERNEL;
        attr.config2 = 0;
        attr.exclude_kernel = 0;
        error = mp_plan_try_add(host, plan, MP_ROLE_SAMPLER, &attr);
    }
    if (error == EINVAL)
        return add_per_cpu_sampler(host, attr, plan, err);
    return !error || mp_host_explain(host, error, paranoid_level, err);
}

/* Without the software filter, paranoid level 2 is not enough. Level 2 also refuses the attempt
 * that would show whether 1 is enough, so the remedy names both 0 and 1. Returns false. */
static bool correct_remedy(const struct mp_host *host, struct mp_error *err)
{
    if (mp_host_blames_paranoid(err) && !has_software_filter(host) &&
        mp_host_setting(host, "perf_event_paranoid", 0) > MP_PARANOID_WITH_KERNEL)
        err->remedy =
            "run 'sudo sysctl kernel.perf_event_paranoid=0' (from Linux 6.2, 1 is enough)";
    return false;
}

static bool plan_ibs(const struct mp_host *host, const struct mp_source_options *options,
                     struct mp_plan *plan, struct mp_error *err)
{
    uint32_t type;
    if (!mp_pmu_type(host, PMU, &type))
        return mp_fail(err, "use an AMD machine on bare metal, with IBS enabled in its BIOS",
                       "this machine has no ibs_op PMU");
    if (!plan_period(options, plan, err) || !mp_plan_add_sideband(host, plan, err))
        return correct_remedy(host, err);
    struct perf_event_attr attr = mp_plan_event(plan, type, 0);
    mp_plan_sample_accesses(host, &attr, plan->period);
    if (!apply_options(host, options, &attr, plan, err) || !add_sampler(host, attr, plan, err))
        return correct_remedy(host, err);
    plan->quirks = mp_ibs_quirks(host->cpu);
    mp_plan_add_first_touches(host, plan);
    return true;
}

static bool is_ibs_pmu(const struct mp_recorded_event *event)
{
    return g_strcmp0(event->pmu, PMU) == 0;
}

static bool recognize_ibs(const struct mp_recorded_event *event)
{
    /* On AMD the kernel serves precise events with IBS. */
    bool is_precise = g_strcmp0(event->cpu_vendor, "AuthenticAMD") == 0 && event->attr->precise_ip;
    return (is_ibs_pmu(event) || is_precise) &&
           (event->has_addresses || (event->attr->sample_type & PERF_SAMPLE_RAW));
}

static void describe_import(const struct mp_recorded_event *events, size_t count,
                            struct mp_plan *plan)
{
    enum { CONFIG_L3_MISS_ONLY = 1 << 16, CONFIG_COUNT_OPS = 1 << 19, CONFIG1_LATENCY = 0xfff };
    const struct perf_event_attr *attr = events->attr;
    (void)count;
    plan->quirks = mp_ibs_quirks(events->cpu);
    if (!is_ibs_pmu(events))
        return; /* a precise counter event, whose config is not that of IBS */
    if (attr->config1 & CONFIG1_LATENCY)
        mp_plan_note_min_latency(plan, attr->config1 & CONFIG1_LATENCY, false);
    if (attr->config & CONFIG_L3_MISS_ONLY)
        mp_plan_note(plan, L3_MISS_NOTE);
    if (!(attr->config & CONFIG_COUNT_OPS))
        mp_plan_note(plan, "perf counted cycles, which favours the ops that follow a stall; "
                           "'perf record -d -W -e ibs_op/cnt_ctl=1/' gives each the same chance");
}

const struct mp_source mp_source_ibs = {
    .name = "ibs",
    .meaning = "a load or store that the CPU tagged, with its cache level and any miss latency",
    .kind = MP_SAMPLES_ACCESSES,
    .plan = plan_ibs,
    .decode = mp_ibs_decode,
    .options = MP_OPTION_PERIOD | MP_OPTION_COUNT | MP_OPTION_L3_MISS_ONLY | MP_OPTION_MIN_LATENCY |
               MP_OPTION_RAW_REGISTERS,
    .has_hardware = has_ibs,
    .recognizes = recognize_ibs,
    .describe_import = describe_import,
};
