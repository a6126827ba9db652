#include "report/advice/advisor.h"
#include "report/analysis/left_out.h"
#include "report/analysis/line_accesses.h"
#include "util/units.h"

enum {
    LEAST_SAMPLES = 100,
    MOST_KERNEL_PERCENT = 50,
    /* A loop that only waits for memory still leaves up to a third of its samples on arithmetic. */
    MOST_COMPUTING_PERCENT = 67,
    GUESSED_CACHE_BYTES = 64 << 20,
};

static double find_user_fraction(const struct mp_query *query)
{
    const struct mp_fact *user = mp_profile_fact(query->profile, "user_ns");
    const struct mp_fact *system = mp_profile_fact(query->profile, "system_ns");
    /* The times are those of the whole run, and say nothing of a selected part. */
    if (!user || !system || user->number < 0 || system->number <= 0 || mp_query_is_relative(query))
        return 1;
    return (double)user->number / ((double)user->number + (double)system->number);
}

static double percent_of(const struct mp_query_totals *totals, enum mp_resolution resolution)
{
    return 100.0 * (double)totals->by_resolution[resolution] / (double)MAX(totals->samples, 1);
}

/* NULL if the rules are worth trying. */
static const char *why_not_look(struct mp_advisor *inquiry)
{
    const struct mp_query_totals *totals = &inquiry->query->totals;
    double kernel = 100 * (1 - inquiry->user_fraction);
    double computing = percent_of(totals, MP_RESOLUTION_COMPUTE);
    if (inquiry->query->kind == MP_SAMPLES_FAULTS)
        return "page faults do not show where the time goes; record with another source";
    if (totals->selected < LEAST_SAMPLES)
        return mp_advisor_text(inquiry, "too few samples (%s; it takes %d); record a longer run",
                               mp_spell_count(totals->selected).text, LEAST_SAMPLES);
    if (kernel > MOST_KERNEL_PERCENT)
        return mp_advisor_text(inquiry, "%.0f%% of the CPU time goes to the kernel", kernel);
    if (computing > MOST_COMPUTING_PERCENT)
        return mp_advisor_text(inquiry, "%.0f%% of the user time goes to computing", computing);
    return NULL;
}

static const char *why_nothing_found(struct mp_advisor *inquiry)
{
    const struct mp_query_totals *totals = &inquiry->query->totals;
    double computing = percent_of(totals, MP_RESOLUTION_COMPUTE);
    double unknown = percent_of(totals, MP_RESOLUTION_UNKNOWN);
    if (unknown > 50)
        return "most samples have no known address";
    if (computing > 50)
        return mp_advisor_text(inquiry, "%.0f%% of the user time goes to computing", computing);
    if (mp_topology_largest_cache_bytes(&inquiry->topology) &&
        inquiry->busy_bytes <= inquiry->cache_bytes &&
        inquiry->busy_percent > (100 - computing - unknown) * 3 / 4)
        return mp_advisor_text(inquiry, "the busiest objects fit in the cache (%s)",
                               mp_spell_bytes(inquiry->cache_bytes).text);
    return "no object that takes much time shows a pattern with a known fix";
}

/* What the rules did not see may hold a fault. */
static const char *add_doubts(struct mp_advisor *inquiry, const char *reason)
{
    if (inquiry->undecided_lines > 0)
        return mp_advisor_text(inquiry, "%s, but contention is not ruled out; see --view sharing",
                               reason);
    if (inquiry->query->totals.unsampled > 0)
        reason = mp_advisor_text(inquiry, "%s, in the time that was sampled", reason);
    if (inquiry->left_out == 0)
        return reason;
    return mp_advisor_text(inquiry, "%s (%s of %s samples left out, for lack of a certain address)",
                           reason, mp_spell_count(inquiry->left_out).text,
                           mp_spell_count(inquiry->query->totals.samples).text);
}

static bool apply_rules(struct mp_advisor *inquiry, struct mp_error *err)
{
    if (!mp_topology_load(&inquiry->topology, inquiry->query->profile, err))
        return false;
    uint64_t cache_bytes = mp_topology_largest_cache_bytes(&inquiry->topology);
    inquiry->cache_bytes = cache_bytes ? cache_bytes : GUESSED_CACHE_BYTES;
    if (!mp_candidates_find(inquiry, err))
        return false;
    for (guint i = 0; i < inquiry->suspects->len; i++) {
        const struct mp_candidate *suspect =
            &g_array_index(inquiry->suspects, struct mp_candidate, i);
        if (suspect->exceeds_cache) {
            mp_advise_on_fields(inquiry, suspect);
            mp_advise_on_chasing(inquiry, suspect);
        }
    }
    return mp_advise_on_contention(inquiry, err) && mp_advise_on_nodes(inquiry, err) &&
           mp_advise_on_pages(inquiry, err);
}

static int by_share(const void *a, const void *b)
{
    double left = ((const struct mp_finding *)a)->percent;
    double right = ((const struct mp_finding *)b)->percent;
    return (left < right) - (left > right);
}

struct mp_advice *mp_advice_find(struct mp_query *query, struct mp_error *err)
{
    mp_query_keep(query, MP_TOUCHES_NEEDS);
    if (!mp_query_count(query, err))
        return NULL;
    struct mp_advice *advice = g_new(struct mp_advice, 1);
    *advice = (struct mp_advice){.findings = g_array_new(FALSE, FALSE, sizeof(struct mp_finding)),
                                 .strings = g_string_chunk_new(1024)};
    struct mp_advisor inquiry = {query, advice, .user_fraction = find_user_fraction(query),
                                 .left_out = mp_left_out_unknown(query)};
    advice->why_none = why_not_look(&inquiry);
    if (advice->why_none)
        return advice;

    if (!apply_rules(&inquiry, err))
        g_clear_pointer(&advice, mp_advice_free);
    else if (advice->findings->len == 0)
        advice->why_none = add_doubts(&inquiry, why_nothing_found(&inquiry));
    else
        g_array_sort(advice->findings, by_share);
    g_clear_pointer(&inquiry.suspects, g_array_unref);
    return advice;
}

void mp_advice_free(struct mp_advice *advice)
{
    if (!advice)
        return;
    g_array_unref(advice->findings);
    g_string_chunk_free(advice->strings);
    g_free(advice);
}
