#include "report/advice/advisor.h"
#include "report/analysis/placement.h"
#include "util/units.h"

enum { LEAST_SAMPLES = 100, LITTLE_WAITING_PERCENT = 20, NOTABLE_KERNEL_PERCENT = 20 };

#define RULE_ROW(kind, name, function) {name, function},
static const struct {
    const char *name;
    bool (*find)(struct mp_advisor *advisor, struct mp_error *err);
} rules[MP_FINDING_KIND_COUNT] = {MP_ADVICE_RULES(RULE_ROW)};

const char *mp_finding_kind_name(enum mp_finding_kind kind)
{
    return rules[kind].name;
}

static double find_user_fraction(const struct mp_query *query)
{
    int64_t user = mp_profile_number(query->profile, "user_ns", -1);
    int64_t system = mp_profile_number(query->profile, "system_ns", -1);
    /* The times are those of the whole run, and say nothing of a selected part. */
    if (user < 0 || system <= 0 || mp_query_is_relative(query))
        return 1;
    return (double)user / ((double)user + (double)system);
}

static double percent_of(const struct mp_query_totals *totals, enum mp_resolution resolution)
{
    return 100.0 * (double)totals->by_resolution[resolution] / (double)MAX(totals->samples, 1);
}

static const char *describe_waiting(struct mp_advisor *advisor)
{
    const struct mp_query_totals *totals = &advisor->query->totals;
    struct mp_waiting_figure waiting = mp_waiting_of_run(advisor->query);
    const char *about = waiting.is_estimated || waiting.is_thin ? "about " : "";
    if (percent_of(totals, MP_RESOLUTION_UNKNOWN) > 50)
        return "most samples have no known address";
    if (!waiting.method)
        return mp_advisor_text(advisor,
                               "%.0f%% of the user time goes to computing, and too little is known "
                               "of the rest",
                               percent_of(totals, MP_RESOLUTION_COMPUTE));
    const char *where = totals->selected < totals->samples ? " in what the filters select" : "";
    if (waiting.percent < LITTLE_WAITING_PERCENT)
        return mp_advisor_text(advisor, "only %s%.0f%% of the time waits for memory%s", about,
                               waiting.percent, where);
    return mp_advisor_text(advisor,
                           "%s%.0f%% of the time waits for memory%s, but in no pattern with a "
                           "known fix",
                           about, waiting.percent, where);
}

static const char *why_nothing_found(struct mp_advisor *advisor)
{
    const struct mp_query_totals *totals = &advisor->query->totals;
    const char *reason =
        totals->selected < LEAST_SAMPLES
            ? mp_advisor_text(advisor, "too few samples (%s; it takes %d); record a longer run",
                              mp_spell_count(totals->selected).text, LEAST_SAMPLES)
            : describe_waiting(advisor);
    if (advisor->remark)
        reason = mp_advisor_text(advisor, "%s; %s", reason, advisor->remark);
    double kernel = 100 * (1 - advisor->user_fraction), faults = advisor->faults->percent;
    if (faults >= NOTABLE_KERNEL_PERCENT && faults > kernel / 2)
        return mp_advisor_text(advisor,
                               "%s; %.0f%% of the CPU time goes to page faults, but not on memory "
                               "that the program gives back and takes again",
                               reason, faults);
    if (kernel >= NOTABLE_KERNEL_PERCENT)
        return mp_advisor_text(advisor, "%s; %.0f%% of the CPU time goes to the kernel", reason,
                               kernel);
    return reason;
}

/* There may be a problem in the samples that the rules could not use. */
static const char *add_doubts(struct mp_advisor *advisor, const char *reason)
{
    if (advisor->undecided_lines > 0)
        return mp_advisor_text(advisor, "%s. Contention is not ruled out; see --view sharing",
                               reason);
    if (advisor->query->totals.unsampled > 0)
        reason = mp_advisor_text(advisor, "%s, in the time that was sampled", reason);
    if (advisor->left_out == 0)
        return reason;
    return mp_advisor_text(advisor, "%s (%s of %s samples left out, for lack of a certain address)",
                           reason, mp_spell_count(advisor->left_out).text,
                           mp_spell_count(advisor->query->totals.samples).text);
}

static uint64_t location_key(const struct mp_sample *sample)
{
    return sample->stack->location->id;
}

static bool note_time(const struct mp_sample *sample, void *context)
{
    struct mp_advisor *advisor = context;
    advisor->first_ns = MIN(advisor->first_ns, sample->time_ns);
    advisor->last_ns = MAX(advisor->last_ns, sample->time_ns);
    return true;
}

static void *group_locations(struct mp_query *query, struct mp_error *err)
{
    struct mp_grouping grouping = {MP_NEED(STACK), location_key, .part = MP_PART_NONE};
    if (!mp_waiting_extend(query, MP_WAITING_OF_DATA, &grouping, err))
        return NULL;
    return mp_query_own(query, mp_group_by(query, &grouping, err), (GDestroyNotify)g_array_unref);
}

static uint32_t candidate_fields(const struct mp_query *query)
{
    return MP_CANDIDATE_NEEDS | mp_waiting_fields(query) | mp_group_fields(query);
}

bool mp_advice_start(struct mp_query *query, struct mp_error *err)
{
    if (query->kind == MP_SAMPLES_FAULTS)
        return true;
    mp_query_keep(query, candidate_fields(query));
    const struct mp_topology *topology = mp_topology_of(query, err);
    if (!topology || !mp_footprints_start(query, err))
        return false;
    mp_site_index_start(query);
    return mp_allocator_time_start(query, err) &&
           (topology->node_count < 2 || mp_placements_start(query, err));
}

static bool start_analyses(struct mp_query *query, struct mp_error *err)
{
    if (!mp_advice_start(query, err) || !mp_waiting_of(query, err))
        return false;
    mp_query_start(query, group_locations, candidate_fields(query));
    return true;
}

static bool gather_evidence(struct mp_advisor *advisor, struct mp_error *err)
{
    struct mp_query *query = advisor->query;
    advisor->candidates = start_analyses(query, err) ? mp_candidates_of(query, err) : NULL;
    advisor->topology = advisor->candidates ? mp_topology_of(query, err) : NULL;
    advisor->faults = advisor->topology ? mp_fault_time_of(query, err) : NULL;
    advisor->allocator_time = advisor->faults ? mp_allocator_time_of(query, err) : NULL;
    advisor->by_location =
        advisor->allocator_time ? mp_query_result(query, group_locations, err) : NULL;
    if (!advisor->by_location)
        return false;
    advisor->left_out = mp_query_unknown_samples(query);
    return mp_query_scan(query, MP_NEED(TIME), note_time, advisor, err);
}

static int by_gain(const void *left, const void *right)
{
    const struct mp_finding *a = left, *b = right;
    return MP_COMPARE(b->gain_percent, a->gain_percent);
}

/* A bound that is raised is still a bound. */
static void sort_findings(GArray *findings)
{
    struct mp_finding *all = (void *)findings->data;
    for (guint i = 0; i < findings->len; i++) {
        for (guint j = 0; all[i].comes_first && j < findings->len; j++) {
            if (all[j].site == all[i].site && all[j].frame->function == all[i].frame->function)
                all[i].gain_percent = MAX(all[i].gain_percent, all[j].gain_percent);
        }
    }
    g_array_sort(findings, by_gain);
}

static void *find_advice(struct mp_query *query, struct mp_error *err)
{
    struct mp_advice *advice = MP_QUERY_NEW0(query, struct mp_advice, 1);
    advice->findings = mp_query_new_array(query, sizeof(struct mp_finding));
    if (query->kind == MP_SAMPLES_FAULTS) {
        advice->why_none =
            "page faults do not show where the time goes; record with another source";
        return mp_query_count(query, err) ? advice : NULL;
    }
    struct mp_advisor advisor = {
        query, advice, .drafts = mp_query_new_array(query, sizeof(struct mp_finding)),
        .user_fraction = find_user_fraction(query), .first_ns = UINT64_MAX};
    if (!gather_evidence(&advisor, err))
        return NULL;
    for (; advisor.kind < MP_FINDING_KIND_COUNT; advisor.kind++) {
        if (!rules[advisor.kind].find(&advisor, err))
            return NULL;
        mp_advisor_settle(&advisor);
    }
    if (advice->findings->len == 0)
        advice->why_none = add_doubts(&advisor, why_nothing_found(&advisor));
    sort_findings(advice->findings);
    return advice;
}

const struct mp_advice *mp_advice_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, find_advice, err);
}
