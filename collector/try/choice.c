#include "try/choice.h"

#include "report/advice/advice.h"
#include "report/analysis/fault_time.h"
#include "report/analysis/footprint.h"
#include "report/query/group_by.h"
#include "report/query/name_lookup.h"
#include "try/proposer.h"

enum {
    /* More would leave each too few runs, and give chance too many tries. */
    MOST_PROPOSALS = 8,
    LEAST_FAULT_PERCENT = 10,
    LEAST_PERCENT = 5, /* of an object that is chosen only for its weight */
};

/* Worth a run, though they are not the finding's fix. Those that are come here too, so that the
 * user learns why one cannot apply. */
static const uint32_t changes_by_finding[MP_FINDING_KIND_COUNT] = {
    [MP_FINDING_FRESH_PAGES] = MP_CHANGE_BIT(KEEP_PAGES),
    [MP_FINDING_ALLOCATION_CHURN] = MP_CHANGE_BIT(ALLOCATOR),
    [MP_FINDING_FALSE_SHARING] = MP_CHANGE_BIT(PAD),
    [MP_FINDING_SPARSE_STRUCT] = MP_CHANGE_BIT(HUGE_PAGES),
    [MP_FINDING_LARGE_STRIDE] = MP_CHANGE_BIT(HUGE_PAGES),
    [MP_FINDING_POINTER_CHASING] = MP_CHANGE_BIT(POOL),
    [MP_FINDING_USED_IN_TURNS] = MP_CHANGE_BIT(INTERLEAVE),
    [MP_FINDING_READ_ACROSS_NODES] = MP_CHANGE_BIT(INTERLEAVE),
    [MP_FINDING_RANDOM_ACCESS] = MP_CHANGE_BIT(HUGE_PAGES),
    [MP_FINDING_STREAMING] = MP_CHANGE_BIT(HUGE_PAGES),
};

struct ranked_site {
    const struct mp_alloc_site *site;
    double percent; /* at its accesses and its page faults */
};

struct chooser {
    struct mp_proposer proposer;
    const struct mp_advice *advice;
    const struct mp_fault_time *faults;
    GArray *ranking; /* struct ranked_site, heaviest first */
    bool *is_named;  /* by site id, less one; NULL if the user named no objects */
};

static int heaviest_first(const void *left, const void *right)
{
    const struct ranked_site *a = left, *b = right;
    return a->percent != b->percent
               ? MP_COMPARE(b->percent, a->percent)
               : MP_COMPARE(mp_footprint_limit_bytes(b->site), mp_footprint_limit_bytes(a->site));
}

static double fault_percent(const struct chooser *chooser, const struct mp_alloc_site *site)
{
    return chooser->faults->is_known ? chooser->faults->site_percents[site->id] : 0;
}

static bool rank_sites(struct chooser *chooser, struct mp_error *err)
{
    struct mp_query *query = chooser->proposer.query;
    g_autoptr(GArray) groups = mp_group_by_site(query, true, err);
    if (!groups)
        return false;
    chooser->ranking = mp_query_new_array(query, sizeof(struct ranked_site));
    for (uint32_t id = 1; id <= mp_sites_count(query->sites); id++) {
        const struct mp_alloc_site *site = mp_sites_find(query->sites, id);
        struct ranked_site ranked = {site, fault_percent(chooser, site)};
        g_array_append_val(chooser->ranking, ranked);
    }
    for (guint i = 0; i < groups->len; i++) {
        const struct mp_group_totals *group = &g_array_index(groups, struct mp_group_totals, i);
        if (group->key > 0)
            g_array_index(chooser->ranking, struct ranked_site, group->key - 1).percent +=
                mp_group_percent(query, group);
    }
    g_array_sort(chooser->ranking, heaviest_first);
    return true;
}

static const struct ranked_site *ranked_at(const struct chooser *chooser, guint index)
{
    return &g_array_index(chooser->ranking, struct ranked_site, index);
}

static GPtrArray *sites_of_finding(const struct chooser *chooser, const struct mp_finding *finding)
{
    GPtrArray *sites = mp_query_new_list(chooser->proposer.query);
    g_ptr_array_add(sites, (void *)finding->site);
    for (guint i = 0; i < chooser->ranking->len; i++) {
        const struct mp_alloc_site *site = ranked_at(chooser, i)->site;
        if (g_ptr_array_find(finding->other_sites, site->name, NULL))
            g_ptr_array_add(sites, (void *)site);
    }
    return sites;
}

static uint32_t changes_of(const struct mp_finding *finding)
{
    return finding->changes | changes_by_finding[finding->kind];
}

static bool follow_finding(struct chooser *chooser, const struct mp_finding *finding,
                           uint32_t wanted, struct mp_error *err)
{
    struct mp_proposer *proposer = &chooser->proposer;
    const GPtrArray *sites = sites_of_finding(chooser, finding);
    for (int change = 0; change < MP_CHANGE_KINDS; change++) {
        if (!((changes_of(finding) & wanted) >> change & 1))
            continue;
        /* Nodes lie all over the heap, so the advice for them is the setting alone. */
        bool is_huge = change == MP_CHANGE_HUGE_PAGES;
        if (!(is_huge && finding->kind == MP_FINDING_POINTER_CHASING) &&
            !mp_propose(proposer, change, sites, err))
            return false;
        if (is_huge && !mp_propose_huge_heap(proposer, finding->site, err))
            return false;
    }
    return true;
}

static bool has_finding(const struct chooser *chooser, enum mp_finding_kind kind)
{
    for (guint i = 0; i < chooser->advice->findings->len; i++) {
        if (g_array_index(chooser->advice->findings, struct mp_finding, i).kind == kind)
            return true;
    }
    return false;
}

/* A first touch has no finding, since memory must come from somewhere. But it costs less on huge
 * pages. */
static bool follow_faults(struct chooser *chooser, struct mp_error *err)
{
    const struct mp_alloc_site *site = chooser->faults->heaviest;
    return !site || !chooser->faults->is_known || chooser->faults->percent < LEAST_FAULT_PERCENT ||
           has_finding(chooser, MP_FINDING_FRESH_PAGES) ||
           mp_propose_huge_heap(&chooser->proposer, site, err);
}

/* The named sites, or else the heaviest that the change can apply to. If there are none, the very
 * heaviest, for its reason. */
static GPtrArray *sites_for(const struct chooser *chooser, enum mp_change_kind change)
{
    GPtrArray *sites = mp_query_new_list(chooser->proposer.query);
    for (guint i = 0; i < chooser->ranking->len; i++) {
        const struct ranked_site *ranked = ranked_at(chooser, i);
        if (chooser->is_named ? chooser->is_named[ranked->site->id - 1]
                              : mp_change_suits(change, ranked->site) &&
                                    (sites->len == 0 || ranked->percent >= LEAST_PERCENT))
            g_ptr_array_add(sites, (void *)ranked->site);
    }
    if (sites->len == 0 && chooser->ranking->len > 0)
        g_ptr_array_add(sites, (void *)ranked_at(chooser, 0)->site);
    return sites;
}

/* Those of their findings, or else all that act on single objects. */
static uint32_t changes_for_named(const struct chooser *chooser)
{
    uint32_t changes = 0;
    for (guint i = 0; i < chooser->advice->findings->len; i++) {
        const struct mp_finding *finding =
            &g_array_index(chooser->advice->findings, struct mp_finding, i);
        const GPtrArray *sites = sites_of_finding(chooser, finding);
        for (guint j = 0; j < sites->len; j++) {
            if (chooser->is_named[((const struct mp_alloc_site *)sites->pdata[j])->id - 1])
                changes |= changes_of(finding);
        }
    }
    uint32_t all = (1U << MP_CHANGE_KINDS) - 1;
    return changes ? changes : all & ~(MP_CHANGE_BIT(KEEP_PAGES) | MP_CHANGE_BIT(ALLOCATOR));
}

static uint32_t proposed_changes(const GPtrArray *proposals)
{
    uint32_t changes = 0;
    for (guint i = 0; i < proposals->len; i++)
        changes |= 1U << ((const struct mp_proposal *)proposals->pdata[i])->change;
    return changes;
}

static bool choose(struct chooser *chooser, uint32_t wanted, struct mp_error *err)
{
    const GArray *findings = chooser->advice->findings;
    for (guint i = 0; !chooser->is_named && i < findings->len; i++) {
        if (!follow_finding(chooser, &g_array_index(findings, struct mp_finding, i),
                            wanted ? wanted : ~0U, err))
            return false;
    }
    if (!wanted && !chooser->is_named)
        return follow_faults(chooser, err);
    wanted = wanted ? wanted : changes_for_named(chooser);
    wanted &= ~proposed_changes(chooser->proposer.proposals);
    for (int change = 0; change < MP_CHANGE_KINDS; change++) {
        if ((wanted >> change & 1) &&
            !mp_propose(&chooser->proposer, change, sites_for(chooser, change), err))
            return false;
    }
    return true;
}

static void limit_proposals(struct mp_choice *choice)
{
    for (guint i = MOST_PROPOSALS; i < choice->proposals->len; i++) {
        const struct mp_proposal *proposal = choice->proposals->pdata[i];
        mp_skipped_changes_add(choice->skipped, proposal->change, proposal->object,
                               "others promise more; choose it with --change and --object");
    }
    if (choice->proposals->len > MOST_PROPOSALS)
        g_ptr_array_set_size(choice->proposals, MOST_PROPOSALS);
}

static char *explain_none(const struct mp_advice *advice)
{
    if (advice->why_none)
        return g_strdup(advice->why_none);
    const struct mp_finding *first = &g_array_index(advice->findings, struct mp_finding, 0);
    return g_strdup_printf("the finding '%s' in %s needs an edit: %s",
                           mp_finding_kind_name(first->kind), first->site->name, first->change);
}

bool mp_choice_make(struct mp_choice *choice, const char *capture_path, uint32_t changes,
                    char *const *objects, struct mp_error *err)
{
    *choice = (struct mp_choice){g_ptr_array_new_with_free_func(mp_proposal_free),
                                 .skipped = mp_skipped_changes_new()};
    struct mp_query *query = mp_query_open(capture_path, &(struct mp_query_options){0}, err);
    if (!query)
        return false;
    g_autofree bool *is_named =
        objects ? mp_name_lookup(MP_BY_OBJECT, query->profile, query->sites, objects, err) : NULL;
    struct chooser chooser = {{query, choice->proposals, choice->skipped}, .is_named = is_named};
    chooser.advice = is_named || !objects ? mp_advice_of(query, err) : NULL;
    chooser.faults = chooser.advice ? mp_fault_time_of(query, err) : NULL;
    bool ok = chooser.faults && rank_sites(&chooser, err) && choose(&chooser, changes, err);
    if (ok && !changes && !objects)
        limit_proposals(choice);
    if (ok && choice->proposals->len + choice->skipped->len == 0)
        choice->why_none = explain_none(chooser.advice);
    choice->cpu_seconds = mp_profile_cpu_ns(query->profile) / 1e9;
    mp_query_close(query);
    return ok;
}

void mp_choice_clear(struct mp_choice *choice)
{
    g_clear_pointer(&choice->proposals, g_ptr_array_unref);
    g_clear_pointer(&choice->skipped, g_array_unref);
    g_clear_pointer(&choice->why_none, g_free);
}
