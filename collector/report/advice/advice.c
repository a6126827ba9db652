#include "report/advice/advisor.h"
#include "report/analysis/line_accesses.h"
#include "report/analysis/waiting.h"
#include "util/units.h"

enum {
    LEAST_SAMPLES = 100,
    MOST_KERNEL_PERCENT = 50,
    /* A loop that only waits for memory still leaves up to a third of its samples on arithmetic. */
    MOST_COMPUTING_PERCENT = 67,
    LITTLE_WAITING_PERCENT = 20,
};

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

/* NULL if the rules are worth trying. */
static const char *why_not_look(struct mp_advisor *advisor)
{
    const struct mp_query_totals *totals = &advisor->query->totals;
    double kernel = 100 * (1 - advisor->user_fraction);
    double computing = percent_of(totals, MP_RESOLUTION_COMPUTE);
    if (advisor->query->kind == MP_SAMPLES_FAULTS)
        return "page faults do not show where the time goes; record with another source";
    if (totals->selected < LEAST_SAMPLES)
        return mp_advisor_text(advisor, "too few samples (%s; it takes %d); record a longer run",
                               mp_spell_count(totals->selected).text, LEAST_SAMPLES);
    if (kernel > MOST_KERNEL_PERCENT)
        return mp_advisor_text(advisor, "%.0f%% of the CPU time goes to the kernel", kernel);
    if (computing > MOST_COMPUTING_PERCENT)
        return mp_advisor_text(advisor, "%.0f%% of the user time goes to computing", computing);
    return NULL;
}

static const char *why_nothing_found(struct mp_advisor *advisor)
{
    const struct mp_query_totals *totals = &advisor->query->totals;
    double computing = percent_of(totals, MP_RESOLUTION_COMPUTE);
    double unknown = percent_of(totals, MP_RESOLUTION_UNKNOWN);
    if (unknown > 50)
        return "most samples have no known address";
    if (computing > 50)
        return mp_advisor_text(advisor, "%.0f%% of the user time goes to computing", computing);
    struct mp_waiting_figure waiting = mp_waiting_of_run(advisor->query);
    if (waiting.method && waiting.percent < LITTLE_WAITING_PERCENT &&
        totals->selected == totals->samples)
        return mp_advisor_text(advisor, "only %s%.0f%% of the time waits for memory",
                               waiting.is_estimated ? "about " : "", waiting.percent);
    return "no object that takes much time shows a pattern with a known fix";
}

/* There may be a problem in the samples that the rules could not use. */
static const char *add_doubts(struct mp_advisor *advisor, const char *reason)
{
    if (advisor->undecided_lines > 0)
        return mp_advisor_text(advisor, "%s, but contention is not ruled out; see --view sharing",
                               reason);
    if (advisor->query->totals.unsampled > 0)
        reason = mp_advisor_text(advisor, "%s, in the time that was sampled", reason);
    if (advisor->left_out == 0)
        return reason;
    return mp_advisor_text(advisor, "%s (%s of %s samples left out, for lack of a certain address)",
                           reason, mp_spell_count(advisor->left_out).text,
                           mp_spell_count(advisor->query->totals.samples).text);
}

static bool apply_rules(struct mp_advisor *advisor, struct mp_error *err)
{
    advisor->topology = mp_topology_of(advisor->query, err);
    if (!advisor->topology)
        return false;
    bool ok = mp_candidates_find(advisor, err);
    for (advisor->kind = 0; ok && advisor->kind < MP_FINDING_KIND_COUNT; advisor->kind++)
        ok = rules[advisor->kind].find(advisor, err);
    return ok;
}

static int by_share(const void *left, const void *right)
{
    const struct mp_finding *a = left, *b = right;
    return MP_COMPARE(b->percent, a->percent);
}

static void *find_advice(struct mp_query *query, struct mp_error *err)
{
    mp_query_keep(query, MP_LINE_ACCESS_NEEDS);
    if (!mp_query_count(query, err))
        return NULL;
    struct mp_advice *advice = MP_QUERY_NEW0(query, struct mp_advice, 1);
    advice->findings = mp_query_new_array(query, sizeof(struct mp_finding));
    struct mp_advisor advisor = {query, advice, .user_fraction = find_user_fraction(query),
                                 .left_out = mp_query_unknown_samples(query)};
    advice->why_none = why_not_look(&advisor);
    if (advice->why_none)
        return advice;

    if (!apply_rules(&advisor, err))
        return NULL;
    if (advice->findings->len == 0)
        advice->why_none = add_doubts(&advisor, why_nothing_found(&advisor));
    g_array_sort(advice->findings, by_share);
    return advice;
}

const struct mp_advice *mp_advice_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, find_advice, err);
}
