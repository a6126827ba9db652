/* pebs.c: Intel's precise load and store events, and any event that libpfm4 can name. */
#include "record/source/data_source.h"
#include "record/source/plan.h"
#include "record/source/pmu.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

/* libpfm4 brings its own copy of the kernel's header, which this guard leaves out. */
#define __PERFMON_PERF_EVENT_H__ // NOLINT
#include <perfmon/pfmlib_perf_event.h>

enum {
    DEFAULT_PERIOD = 10007,
    /* The load event counts only the loads that the CPU chose to time; the other, all stores. */
    STORES_PER_TIMED_LOAD = 50,
    LOWEST_LATENCY = 3,
    HIGHEST_LATENCY = 65535,
    NO_SKID = 2, /* 3 needs a counter that the load event cannot use on Sapphire Rapids */
    AUXILIARY_CONFIG = 0x8203,
};

/* A hybrid CPU has some of the others in place of the first. */
static const char *const core_pmus[] = {"cpu", "cpu_core", "cpu_atom", "cpu_lowpower"};

/* Names go from the newest CPUs to the oldest. */
struct access_event {
    const char *kernel_name;
    const char *library_names[3];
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

/* Returns a libpfm4 status. Takes only the event's identity: libpfm4's other defaults differ. */
static int encode_with_library(const char *name, struct perf_event_attr *attr)
{
    struct perf_event_attr encoded = {.size = sizeof encoded};
    pfm_perf_encode_arg_t request = {.attr = &encoded, .size = sizeof request};
    int status = pfm_initialize();
    if (status == PFM_SUCCESS)
        status = pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &request);
    if (status == PFM_SUCCESS) {
        attr->type = encoded.type;
        attr->config = encoded.config;
        attr->config1 = encoded.config1;
        attr->config2 = encoded.config2;
        attr->precise_ip = encoded.precise_ip;
    }
    return status;
}

/* The kernel has the last word where it names the event, since it fills in the data source only
 * for its own encoding. libpfm4 4.13 lacks recent CPUs, and has Sapphire Rapids' stores wrong. */
static bool encode_access_event(const struct mp_host *host, const char *pmu,
                                const struct access_event *event, struct perf_event_attr *attr)
{
    struct perf_event_attr from_kernel = *attr;
    if (mp_pmu_encode(host, pmu, event->kernel_name, &from_kernel)) {
        *attr = from_kernel;
        return true;
    }
    if (strcmp(pmu, "cpu") != 0)
        return false; /* libpfm4 could answer for the other kind of core */
    for (size_t i = 0; i < G_N_ELEMENTS(event->library_names) && event->library_names[i]; i++) {
        if (encode_with_library(event->library_names[i], attr) == PFM_SUCCESS)
            return true;
    }
    return false;
}

/* Whether the user registers are those that PEBS saved depends on the CPU and the kernel, unless
 * the event asks for REGS_INTR too: then they always are. */
static void ask_for_access_registers(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_REGS_INTR;
    attr->sample_regs_intr = MP_PERF_SITE_MASK;
}

/* Some CPUs give data sources only in a group that an auxiliary event leads; the kernel says so
 * with ENODATA. Returns an errno, or 0. */
static int add_precise_sampler(const struct mp_host *host, struct perf_event_attr attr,
                               struct mp_plan *plan)
{
    if (attr.precise_ip && has_pebs(host))
        ask_for_access_registers(&attr);
    int leader = MP_NO_LEADER;
    int error = mp_plan_try(host, &attr, NULL, MP_THIS_THREAD);
    if (error == ENODATA) {
        struct perf_event_attr auxiliary = mp_plan_event(plan, attr.type, AUXILIARY_CONFIG);
        error = mp_plan_try(host, &attr, &auxiliary, MP_THIS_THREAD);
        if (!error)
            leader = mp_plan_add(plan, MP_ROLE_LEADER, &auxiliary, MP_NO_LEADER);
    }
    if (!error)
        mp_plan_add(plan, MP_ROLE_SAMPLER, &attr, leader);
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
    int error = add_precise_sampler(host, attr, plan);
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
    if (!known || add_precise_sampler(host, attr, plan) != 0)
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
    if (!plan_rate(options, plan, err) || !mp_plan_add_tracker(host, plan, err))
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

/* Only precise events have addresses, but AMD's counters and those of most virtual machines are
 * never precise. Returns an errno, or 0. */
static int add_most_precise_sampler(const struct mp_host *host, struct perf_event_attr attr,
                                    struct mp_plan *plan)
{
    for (attr.precise_ip = NO_SKID;; attr.precise_ip--) {
        int error = add_precise_sampler(host, attr, plan);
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
    if (!mp_plan_add_tracker(host, plan, err))
        return false;
    struct perf_event_attr attr = mp_plan_event(plan, 0, 0);
    int status = encode_with_library(options->event, &attr);
    if (status != PFM_SUCCESS)
        return mp_fail(err, "give --event a name such as MEM_LOAD_RETIRED:L3_MISS",
                       "libpfm4 cannot encode '%s' for this CPU: %s", options->event,
                       pfm_strerror(status));
    plan->period = options->period ? options->period : DEFAULT_PERIOD;
    mp_plan_sample_accesses(host, &attr, plan->period);
    int error = attr.type == PERF_TYPE_SOFTWARE || attr.precise_ip
                    ? add_precise_sampler(host, attr, plan)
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

const struct mp_source mp_source_pebs = {
    .name = "pebs",
    .meaning = "a load or store that the CPU tagged, with its cache level and a load's latency",
    .kind = MP_SAMPLES_ACCESSES,
    .plan = plan_pebs,
    .decode = decode_pebs,
    .options = MP_OPTION_PERIOD | MP_OPTION_MIN_LATENCY,
    .has_hardware = has_pebs,
};

const struct mp_source mp_source_event = {
    .name = "event",
    .meaning = "one occurrence of the chosen perf event, with its data address if it has one",
    .kind = MP_SAMPLES_ACCESSES,
    .plan = plan_event,
    .decode = decode_event,
    .options = MP_OPTION_PERIOD | MP_OPTION_EVENT,
};
