#include "record/import/event_choice.h"

#include "record/source/data_source.h"
#include "record/source/plan.h"
#include "record/source/x86_64_ibs.h"

#include <inttypes.h>

/* Most useful first. */
enum event_class { IBS, PEBS, TIMER, OTHER_WITH_ADDRESSES, FAULTS, OTHER, UNUSED };

static const struct mp_source *const source_of_class[UNUSED] = {
    [IBS] = &mp_source_ibs,       [PEBS] = &mp_source_pebs,
    [TIMER] = &mp_source_timer,   [OTHER_WITH_ADDRESSES] = &mp_source_event,
    [FAULTS] = &mp_source_faults, [OTHER] = &mp_source_event,
};

enum { NS_PER_SECOND = 1000000000 };

/* Fields of the events' config and config1. */
enum { IBS_L3_MISS_ONLY = 1 << 16, IBS_COUNTS_OPS = 1 << 19, IBS_LATENCY_MASK = 0xfff };
enum { PEBS_LATENCY_MASK = 0xffff, PEBS_LOWEST_LATENCY = 3 };

static enum event_class classify_software(const struct mp_perf_facts *facts,
                                          const struct mp_perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    switch (attr->config) {
    case PERF_COUNT_SW_PAGE_FAULTS:
    case PERF_COUNT_SW_PAGE_FAULTS_MIN:
    case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
        return event->samples_with_address ? FAULTS : OTHER;
    case PERF_COUNT_SW_CPU_CLOCK:
    case PERF_COUNT_SW_TASK_CLOCK: {
        bool has_registers = (attr->sample_type & PERF_SAMPLE_REGS_USER) &&
                             !(~attr->sample_regs_user & mp_arch.perf_register_mask);
        return MP_ARCH_HAS_REGISTERS && mp_perf_facts_is_x86_64(facts) && has_registers ? TIMER
                                                                                        : OTHER;
    }
    default:
        return OTHER;
    }
}

static enum event_class classify(const struct mp_perf_file *file, size_t number)
{
    const struct mp_perf_facts *facts = &file->facts;
    const struct mp_perf_event *event = mp_perf_file_event(file, number);
    const struct perf_event_attr *attr = &event->attr;
    if (event->samples == 0)
        return UNUSED;
    if (attr->type == PERF_TYPE_SOFTWARE)
        return classify_software(facts, event);

    /* On AMD the kernel serves precise events with IBS. */
    bool is_ibs =
        (facts->ibs_type && attr->type == facts->ibs_type) || (facts->is_amd && attr->precise_ip);
    if (is_ibs && (event->samples_with_address || (attr->sample_type & PERF_SAMPLE_RAW)))
        return IBS;
    if (event->samples_with_address == 0)
        return OTHER;
    bool has_weight = attr->sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
    bool is_pebs = mp_perf_facts_is_x86_64(facts) && attr->type != PERF_TYPE_HARDWARE &&
                   attr->precise_ip && (attr->sample_type & PERF_SAMPLE_DATA_SRC) && has_weight;
    return is_pebs ? PEBS : OTHER_WITH_ADDRESSES;
}

static size_t find_main_event(const struct mp_perf_file *file)
{
    size_t best = 0;
    for (size_t i = 1; i < file->events->len; i++) {
        bool has_more =
            mp_perf_file_event(file, i)->samples > mp_perf_file_event(file, best)->samples;
        if (classify(file, i) < classify(file, best) ||
            (classify(file, i) == classify(file, best) && has_more))
            best = i;
    }
    return best;
}

static bool is_pebs_store(const struct mp_perf_file *file, size_t event)
{
    return classify(file, event) == PEBS &&
           mp_is_intel_store_event(mp_perf_file_event(file, event)->attr.config);
}

static void choose_periods(const struct mp_perf_file *file, struct mp_event_choice *selection)
{
    struct mp_periods samplers = {0}, stores = {0}, faults = {0};
    for (size_t i = 0; i < file->events->len; i++) {
        enum mp_event_role role;
        if (!mp_event_choice_role(selection, file, i, &role))
            continue;
        struct mp_periods *group = is_pebs_store(file, i) ? &stores : &samplers;
        mp_periods_merge(role == MP_ROLE_FAULTS ? &faults : group,
                         &mp_perf_file_event(file, i)->periods);
    }
    selection->store_period = mp_periods_common(&stores);
    selection->plan.period = mp_periods_common(samplers.sum > 0 ? &samplers : &stores);
    selection->plan.fault_period = mp_periods_common(&faults);
}

static void describe_rate(const struct mp_perf_file *file, struct mp_event_choice *selection)
{
    struct mp_plan *plan = &selection->plan;
    const struct perf_event_attr *attr = &mp_perf_file_event(file, selection->main_event)->attr;
    const char *name = mp_perf_file_event_name(file, selection->main_event);
    uint64_t value = attr->sample_period; /* or the frequency, which shares its place */
    if (plan->source->kind == MP_SAMPLES_TIME) {
        plan->period = 0; /* the kernel never varies a clock's */
        plan->frequency_hz = attr->freq ? value : NS_PER_SECOND / MAX(value, 1);
        mp_plan_set_rate(plan, "%" PRIu64 " Hz per thread", plan->frequency_hz);
    } else if (!plan->period) {
        mp_plan_set_rate(plan, "about %" PRIu64 " Hz", value);
        mp_plan_note(plan, "the file does not say how many events each sample stands for, so "
                           "shares are of samples alone; record without --no-period");
    } else if (selection->store_period && selection->store_period != plan->period) {
        mp_plan_set_rate(plan, "1 in %" PRIu64 " timed loads, 1 in %" PRIu64 " stores",
                         plan->period, selection->store_period);
    } else {
        mp_plan_set_rate(plan, "1 in %" PRIu64 " %.*s", plan->period, (int)strcspn(name, ":"),
                         name);
    }
}

/* Other events keep other things in config1. */
static uint64_t pebs_min_latency(const struct perf_event_attr *attr)
{
    enum { P_CORE_LOADS = 0x1cd, E_CORE_LOADS = 0x5d0, NEHALEM_LOADS = 0x100b };
    uint16_t code = (uint16_t)attr->config;
    bool has_threshold = code == P_CORE_LOADS || code == E_CORE_LOADS || code == NEHALEM_LOADS;
    return has_threshold ? attr->config1 & PEBS_LATENCY_MASK : 0;
}

/* `perf mem record` leaves out loads of up to 30 cycles unless told otherwise. */
static void describe_pebs(const struct mp_perf_file *file, struct mp_plan *plan)
{
    uint64_t min_latency = 0;
    bool has_stores = false;
    for (size_t i = 0; i < file->events->len; i++) {
        if (is_pebs_store(file, i))
            has_stores = true;
        else if (classify(file, i) == PEBS)
            min_latency = MAX(min_latency, pebs_min_latency(&mp_perf_file_event(file, i)->attr));
    }
    if (min_latency > PEBS_LOWEST_LATENCY)
        mp_plan_note_min_latency(plan, min_latency, has_stores);
}

static void describe_ibs(const struct mp_perf_file *file, const struct perf_event_attr *attr,
                         struct mp_plan *plan)
{
    plan->quirks = mp_ibs_quirks(file->facts.cpu);
    if (attr->type != file->facts.ibs_type)
        return; /* a precise counter event, whose config is not that of IBS */
    if (attr->config1 & IBS_LATENCY_MASK)
        mp_plan_note_min_latency(plan, attr->config1 & IBS_LATENCY_MASK, false);
    if (attr->config & IBS_L3_MISS_ONLY)
        mp_plan_note(plan, "only accesses that missed L3 were sampled");
    if (!(attr->config & IBS_COUNTS_OPS))
        mp_plan_note(plan, "perf counted cycles, which favours the ops that follow a stall; "
                           "'perf record -d -W -e ibs_op/cnt_ctl=1/' gives each the same chance");
}

bool mp_event_choice_make(const struct mp_perf_file *file, struct mp_event_choice *selection)
{
    *selection = (struct mp_event_choice){.main_event = find_main_event(file)};
    struct mp_plan *plan = &selection->plan;
    enum event_class class = classify(file, selection->main_event);
    if (class == UNUSED)
        return false;
    plan->source = source_of_class[class];
    choose_periods(file, selection);
    describe_rate(file, selection);
    if (class == IBS)
        describe_ibs(file, &mp_perf_file_event(file, selection->main_event)->attr, plan);
    if (class == PEBS)
        describe_pebs(file, plan);
    if (class == OTHER)
        mp_plan_note(plan, "the samples have no data addresses; record with 'perf mem record' or "
                           "'perf record -d -e page-faults'");
    return true;
}

/* On a hybrid CPU, the upper half of a generic event's config names the kind of core. */
static bool differs_only_in_core(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return a->type == b->type && (a->type == PERF_TYPE_HARDWARE || a->type == PERF_TYPE_HW_CACHE) &&
           a->config != b->config && (uint32_t)a->config == (uint32_t)b->config;
}

bool mp_event_choice_role(const struct mp_event_choice *selection, const struct mp_perf_file *file,
                          size_t event, enum mp_event_role *role)
{
    enum event_class main_class = classify(file, selection->main_event);
    enum event_class class = classify(file, event);
    /* Loads and stores, each kind of core, and minor and major faults have an event each. */
    bool is_part = class == main_class &&
                   (class == IBS || class == PEBS || class == FAULTS ||
                    differs_only_in_core(&mp_perf_file_event(file, event)->attr,
                                         &mp_perf_file_event(file, selection->main_event)->attr));
    *role = event == selection->main_event || is_part ? MP_ROLE_SAMPLER : MP_ROLE_FAULTS;
    return *role == MP_ROLE_SAMPLER || class == FAULTS;
}

uint64_t mp_event_choice_period(const struct mp_event_choice *selection,
                                const struct mp_perf_file *file, size_t event)
{
    enum mp_event_role role;
    mp_event_choice_role(selection, file, event, &role);
    if (role == MP_ROLE_FAULTS)
        return selection->plan.fault_period;
    return is_pebs_store(file, event) ? selection->store_period : selection->plan.period;
}
