#include "record/import/event_choice.h"

#include "record/source/plan.h"

#include <inttypes.h>

/* How useful an event is, best first. A rank below TIMER is an index into mp_arch_sources. */
enum { TIMER = MP_MAX_SOURCES, OTHER_WITH_ADDRESSES, FAULTS, OTHER, UNUSED };

static struct mp_recorded_event recorded_event(const struct mp_perf_file *file, size_t number)
{
    const struct mp_perf_features *features = &file->features;
    const struct mp_perf_event *event = mp_perf_file_event(file, number);
    return (struct mp_recorded_event){
        .attr = &event->attr,
        .pmu = g_hash_table_lookup(features->pmu_names, GUINT_TO_POINTER(event->attr.type)),
        .cpu_vendor = features->cpu_vendor,
        .cpu = features->cpu,
        .is_native = mp_perf_features_are_native(features),
        .has_addresses = event->samples_with_address > 0,
    };
}

static int rank_software_event(const struct mp_recorded_event *event)
{
    const struct perf_event_attr *attr = event->attr;
    bool has_registers = MP_ARCH_HAS_REGISTERS && event->is_native &&
                         (attr->sample_type & PERF_SAMPLE_REGS_USER) &&
                         !(~attr->sample_regs_user & mp_arch.perf_register_mask);
    switch (attr->config) {
    case PERF_COUNT_SW_PAGE_FAULTS:
    case PERF_COUNT_SW_PAGE_FAULTS_MIN:
    case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
        return event->has_addresses ? FAULTS : OTHER;
    case PERF_COUNT_SW_CPU_CLOCK:
    case PERF_COUNT_SW_TASK_CLOCK:
        return has_registers ? TIMER : OTHER;
    default:
        return OTHER;
    }
}

static int rank_event(const struct mp_perf_file *file, size_t number)
{
    struct mp_recorded_event event = recorded_event(file, number);
    if (mp_perf_file_event(file, number)->samples == 0)
        return UNUSED;
    if (event.attr->type == PERF_TYPE_SOFTWARE)
        return rank_software_event(&event);
    for (int i = 0; mp_arch_sources[i]; i++) {
        if (mp_arch_sources[i]->recognizes(&event))
            return i;
    }
    return event.has_addresses ? OTHER_WITH_ADDRESSES : OTHER;
}

static size_t find_main_event(const struct mp_perf_file *file)
{
    size_t best = 0;
    for (size_t i = 1; i < file->events->len; i++) {
        int rank = rank_event(file, i), best_rank = rank_event(file, best);
        bool has_more =
            mp_perf_file_event(file, i)->samples > mp_perf_file_event(file, best)->samples;
        if (rank < best_rank || (rank == best_rank && has_more))
            best = i;
    }
    return best;
}

/* On a hybrid CPU, the upper half of a generic event's config names the kind of core. */
static bool differs_only_in_core(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return a->type == b->type && (a->type == PERF_TYPE_HARDWARE || a->type == PERF_TYPE_HW_CACHE) &&
           a->config != b->config && (uint32_t)a->config == (uint32_t)b->config;
}

static void assign_roles(struct mp_perf_file *file, size_t main_event)
{
    const struct perf_event_attr *main_attr = &mp_perf_file_event(file, main_event)->attr;
    int main_rank = rank_event(file, main_event);
    for (size_t i = 0; i < file->events->len; i++) {
        struct mp_perf_event *event = mp_perf_file_event(file, i);
        int rank = rank_event(file, i);
        /* Loads and stores, each kind of core, and minor and major faults have an event each. */
        bool is_part = rank == main_rank && (rank < TIMER || rank == FAULTS ||
                                             differs_only_in_core(&event->attr, main_attr));
        event->role = i == main_event || is_part ? MP_ROLE_SAMPLER : MP_ROLE_FAULTS;
        event->is_kept = event->role == MP_ROLE_SAMPLER || rank == FAULTS;
    }
}

/* Hardware may count all stores but only some loads, so their periods are in different units. */
enum period_group { GROUP_SAMPLERS, GROUP_STORES, GROUP_FAULTS, GROUP_COUNT };

static enum period_group group_of(const struct mp_perf_event *event, bool is_hardware)
{
    if (event->role == MP_ROLE_FAULTS)
        return GROUP_FAULTS;
    return is_hardware && mp_arch_is_store_event(event->attr.config) ? GROUP_STORES
                                                                     : GROUP_SAMPLERS;
}

/* The mean, weighted by period. A recording at this fixed period would have the same precision, so
 * the copies of a sample do not look like more evidence than there is. 0 if none is known. */
static uint64_t common_period(const struct mp_periods *periods)
{
    if (periods->sum == 0)
        return 0;
    return (uint64_t)MIN(periods->sum_of_squares / periods->sum + 0.5L, (long double)INT64_MAX);
}

/* Returns the period of the stores, or 0. */
static uint64_t choose_periods(struct mp_perf_file *file, bool is_hardware, struct mp_plan *plan)
{
    struct mp_periods groups[GROUP_COUNT] = {0};
    for (size_t i = 0; i < file->events->len; i++) {
        const struct mp_perf_event *event = mp_perf_file_event(file, i);
        struct mp_periods *group = &groups[group_of(event, is_hardware)];
        if (event->is_kept) {
            group->sum += event->periods.sum;
            group->sum_of_squares += event->periods.sum_of_squares;
        }
    }
    if (plan->source->kind == MP_SAMPLES_TIME) /* the kernel never varies a clock's period */
        groups[GROUP_SAMPLERS] = (struct mp_periods){0};
    for (size_t i = 0; i < file->events->len; i++) {
        struct mp_perf_event *event = mp_perf_file_event(file, i);
        event->common_period = common_period(&groups[group_of(event, is_hardware)]);
    }
    plan->period =
        common_period(&groups[groups[GROUP_SAMPLERS].sum > 0 ? GROUP_SAMPLERS : GROUP_STORES]);
    plan->fault_period = common_period(&groups[GROUP_FAULTS]);
    return common_period(&groups[GROUP_STORES]);
}

static void describe_rate(const struct mp_perf_file *file, struct mp_event_choice *choice,
                          uint64_t store_period)
{
    struct mp_plan *plan = &choice->plan;
    const struct perf_event_attr *attr = &mp_perf_file_event(file, choice->main_event)->attr;
    const char *name = mp_perf_file_event_name(file, choice->main_event);
    uint64_t value = attr->sample_period; /* or the frequency, which shares its place */
    if (plan->source->kind == MP_SAMPLES_TIME) {
        plan->frequency_hz = attr->freq ? value : MP_NS_PER_SECOND / MAX(value, 1);
        mp_plan_set_rate(plan, "%" PRIu64 " Hz per thread", plan->frequency_hz);
    } else if (!plan->period) {
        mp_plan_set_rate(plan, "about %" PRIu64 " Hz", value);
        mp_plan_note(plan, "the file does not say how many events each sample stands for, so "
                           "shares are of samples alone; record without --no-period");
    } else if (store_period && store_period != plan->period) {
        mp_plan_set_rate(plan, "1 in %" PRIu64 " timed loads, 1 in %" PRIu64 " stores",
                         plan->period, store_period);
    } else {
        mp_plan_set_rate(plan, "1 in %" PRIu64 " %.*s", plan->period, (int)strcspn(name, ":"),
                         name);
    }
}

static void describe_hardware(const struct mp_perf_file *file, struct mp_event_choice *choice)
{
    g_autofree struct mp_recorded_event *events =
        g_new(struct mp_recorded_event, file->events->len);
    size_t count = 0;
    events[count++] = recorded_event(file, choice->main_event);
    for (size_t i = 0; i < file->events->len; i++) {
        if (i != choice->main_event && mp_perf_file_event(file, i)->role == MP_ROLE_SAMPLER)
            events[count++] = recorded_event(file, i);
    }
    choice->plan.source->describe_import(events, count, &choice->plan);
}

bool mp_event_choice_make(struct mp_perf_file *file, struct mp_event_choice *choice)
{
    *choice = (struct mp_event_choice){.main_event = find_main_event(file)};
    struct mp_plan *plan = &choice->plan;
    int rank = rank_event(file, choice->main_event);
    if (rank == UNUSED)
        return false;
    plan->source = rank < TIMER     ? mp_arch_sources[rank]
                   : rank == TIMER  ? &mp_source_timer
                   : rank == FAULTS ? &mp_source_faults
                                    : &mp_source_event;
    assign_roles(file, choice->main_event);
    describe_rate(file, choice, choose_periods(file, rank < TIMER, plan));
    if (rank < TIMER)
        describe_hardware(file, choice);
    if (rank == OTHER)
        mp_plan_note(plan, "the samples have no data addresses; record with 'perf mem record' or "
                           "'perf record -d -e page-faults'");
    return true;
}
