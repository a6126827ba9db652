/* x86_64_pebs.c: the pebs source: Intel's precise load and store events. */
#include "record/source/data_source.h"
#include "record/source/plan.h"
#include "record/source/pmu.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    DEFAULT_PERIOD = 10007,
    /* The load event counts only the loads that the CPU chose to time; the other, all stores. */
    STORES_PER_TIMED_LOAD = 50,
    LOWEST_LATENCY = 3,
    HIGHEST_LATENCY = 65535,
    NO_SKID = 2, /* 3 needs a counter that the load event cannot use on Sapphire Rapids */
};

/* Event codes with their unit masks: the low 16 bits of attr.config. */
enum { P_CORE_LOADS = 0x1cd, E_CORE_LOADS = 0x5d0, NEHALEM_LOADS = 0x100b, AUXILIARY = 0x8203 };
enum { ALL_STORES = 0x82d0, P_CORE_STORES = 0x2cd, E_CORE_STORES = 0x6d0 };

/* A hybrid CPU has no "cpu", but one PMU for each kind of core. */
static const char *const core_pmus[] = {"cpu", "cpu_core", "cpu_atom", "cpu_lowpower"};

/* Names go from the newest CPUs to the oldest. */
struct access_event {
    const char *kernel_name;
    const char *libpfm_names[3];
};

static const struct access_event load_event = {
    "mem-loads",
    {"MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=3", "MEM_TRANS_RETIRED:LATENCY_ABOVE_THRESHOLD:ldlat=3"},
};
static const struct access_event store_event = {
    "mem-stores",
    {"MEM_INST_RETIRED:ALL_STORES", "MEM_TRANS_RETIRED:PRECISE_STORE",
     "MEM_UOPS_RETIRED:ALL_STORES"},
};

/* Only Intel's core PMUs have a load-latency threshold. */
static bool is_intel_pmu(const struct mp_host *host, const char *pmu)
{
    return mp_pmu_has(host, pmu, "format/ldlat");
}

static bool has_pebs(const struct mp_host *host)
{
    for (size_t i = 0; i < G_N_ELEMENTS(core_pmus); i++) {
        if (is_intel_pmu(host, core_pmus[i]))
            return true;
    }
    return false;
}

/* Prefers the kernel's encoding, because the kernel fills in the data source only for that one.
 * libpfm4 4.13 lacks recent CPUs, and has Sapphire Rapids' stores wrong. */
static bool encode_access_event(const struct mp_host *host, const char *pmu,
                                const struct access_event *event, struct perf_event_attr *attr)
{
    struct perf_event_attr from_kernel = *attr;
    const char *cause;
    if (mp_pmu_encode(host, pmu, event->kernel_name, &from_kernel)) {
        *attr = from_kernel;
        return true;
    }
    if (strcmp(pmu, "cpu") != 0)
        return false; /* libpfm4 could answer for the other kind of core */
    for (size_t i = 0; i < G_N_ELEMENTS(event->libpfm_names) && event->libpfm_names[i]; i++) {
        if (mp_pmu_encode_with_libpfm(event->libpfm_names[i], attr, &cause))
            return true;
    }
    return false;
}

bool mp_arch_is_store_event(uint64_t config)
{
    uint16_t code = (uint16_t)config;
    return code == ALL_STORES || code == P_CORE_STORES || code == E_CORE_STORES;
}

int mp_arch_add_sampler(const struct mp_host *host, const struct perf_event_attr *attr,
                        struct mp_plan *plan)
{
    struct perf_event_attr sampler = *attr;
    /* With REGS_INTR, the user registers are always those that PEBS saved. Without it, that
     * depends on the CPU and the kernel. */
    if (sampler.precise_ip && has_pebs(host)) {
        sampler.sample_type |= PERF_SAMPLE_REGS_INTR;
        sampler.sample_regs_intr = MP_PERF_SITE_MASK;
    }
    int error = mp_plan_try_add(host, plan, MP_ROLE_SAMPLER, &sampler);
    if (error != ENODATA)
        return error;
    /* This CPU gives data sources only in a group that an auxiliary event leads. */
    struct perf_event_attr leader = mp_plan_event(plan, sampler.type, AUXILIARY);
    error = mp_plan_try(host, &sampler, &leader, MP_THIS_THREAD);
    if (!error)
        mp_plan_add(plan, MP_ROLE_SAMPLER, &sampler,
                    mp_plan_add(plan, MP_ROLE_LEADER, &leader, MP_NO_LEADER));
    return error;
}

static bool build_access_event(const struct mp_host *host, const char *pmu,
                               const struct access_event *event, const struct mp_plan *plan,
                               struct perf_event_attr *attr)
{
    uint32_t type;
    if (!mp_pmu_type(host, pmu, &type))
        return false;
    *attr = mp_plan_event(plan, type, 0);
    if (!encode_access_event(host, pmu, event, attr))
        return false;
    attr->precise_ip = NO_SKID;
    mp_plan_sample_accesses(host, attr, plan->period);
    return true;
}

static bool add_loads(const struct mp_host *host, const char *pmu, uint64_t min_latency,
                      struct mp_plan *plan, struct mp_error *err)
{
    struct perf_event_attr attr;
    if (!build_access_event(host, pmu, &load_event, plan, &attr))
        return mp_fail(err, "try a newer kernel, or name an event with --event",
                       "neither the kernel nor libpfm4 knows a load event for the PMU '%s'", pmu);
    if (min_latency)
        attr.config1 = min_latency;
    int error = mp_arch_add_sampler(host, &attr, plan);
    return !error || mp_host_explain(host, error, MP_PARANOID_USER_ONLY, err);
}

static uint64_t store_period(const struct mp_plan *plan)
{
    return plan->period * STORES_PER_TIMED_LOAD + 1;
}

static void add_stores(const struct mp_host *host, const char *pmu, struct mp_plan *plan)
{
    struct perf_event_attr attr;
    bool known = build_access_event(host, pmu, &store_event, plan, &attr);
    attr.sample_period = store_period(plan);
    if (!known || mp_arch_add_sampler(host, &attr, plan) != 0)
        mp_plan_note(plan, "the PMU '%s' cannot sample stores, so it gave only loads", pmu);
}

static bool plan_rate(const struct mp_source_options *options, struct mp_plan *plan,
                      struct mp_error *err)
{
    uint64_t latency = options->min_latency_cycles;
    plan->period = options->period ? options->period : DEFAULT_PERIOD;
    if (!latency) {
        mp_plan_set_rate(plan, "1 in %" PRIu64 " timed loads, 1 in %" PRIu64 " stores",
                         plan->period, store_period(plan));
        return true;
    }
    if (latency < LOWEST_LATENCY || latency > HIGHEST_LATENCY)
        return mp_fail(err, "give --min-latency a number from 3 to 65535",
                       "the hardware has no latency threshold of %" PRIu64, latency);
    mp_plan_set_rate(plan, "1 in %" PRIu64 " timed loads", plan->period);
    mp_plan_note_min_latency(plan, latency, false);
    return true;
}

static bool plan_pebs(const struct mp_host *host, const struct mp_source_options *options,
                      struct mp_plan *plan, struct mp_error *err)
{
    /* KVM can give a guest PEBS, but not the latency threshold that the load event needs. */
    if (!has_pebs(host))
        return mp_fail(err, "use an Intel machine on bare metal",
                       "this machine has no Intel PMU that times loads");
    if (!plan_rate(options, plan, err) || !mp_plan_add_sideband(host, plan, err))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(core_pmus); i++) {
        if (!is_intel_pmu(host, core_pmus[i]))
            continue;
        if (!add_loads(host, core_pmus[i], options->min_latency_cycles, plan, err))
            return false;
        if (!options->min_latency_cycles)
            add_stores(host, core_pmus[i], plan);
    }
    mp_plan_add_first_touches(host, plan);
    return true;
}

static bool decode_pebs(const struct mp_plan *plan, const struct mp_perf_sample *sample,
                        struct mp_access *access)
{
    (void)plan;
    mp_data_source_decode(sample, access);
    return mp_access_has_address(access);
}

static bool recognize_pebs(const struct mp_recorded_event *event)
{
    const struct perf_event_attr *attr = event->attr;
    return event->is_native && event->has_addresses && attr->type != PERF_TYPE_HARDWARE &&
           attr->precise_ip && (attr->sample_type & PERF_SAMPLE_DATA_SRC) &&
           (attr->sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
}

/* `perf mem record` leaves out loads of up to 30 cycles unless told otherwise. */
static void describe_import(const struct mp_recorded_event *events, size_t count,
                            struct mp_plan *plan)
{
    uint64_t min_latency = 0;
    bool has_stores = false;
    for (size_t i = 0; i < count; i++) {
        uint16_t code = (uint16_t)events[i].attr->config;
        has_stores |= mp_arch_is_store_event(code);
        /* Other events keep other things in config1. */
        if (code == P_CORE_LOADS || code == E_CORE_LOADS || code == NEHALEM_LOADS)
            min_latency = MAX(min_latency, events[i].attr->config1 & HIGHEST_LATENCY);
    }
    if (min_latency > LOWEST_LATENCY)
        mp_plan_note_min_latency(plan, min_latency, has_stores);
}

const struct mp_source mp_source_pebs = {
    .name = "pebs",
    .meaning = "a load or store that the CPU tagged, with its cache level and a load's latency",
    .kind = MP_SAMPLES_ACCESSES,
    .plan = plan_pebs,
    .decode = decode_pebs,
    .options = MP_OPTION_PERIOD | MP_OPTION_MIN_LATENCY | MP_OPTION_EVENT,
    .has_hardware = has_pebs,
    .recognizes = recognize_pebs,
    .describe_import = describe_import,
};
