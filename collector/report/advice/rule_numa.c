/* rule_numa.c: memory on the wrong NUMA node. Only measured remote use counts, not a prediction. */
#include "report/advice/advisor.h"
#include "report/analysis/placement.h"

static const struct numa_remedy {
    enum mp_pattern pattern;
    uint32_t changes;
    const char *usage, *change;
} remedies[MP_FINDING_KIND_COUNT] = {
    [MP_FINDING_REMOTE_PLACEMENT] = {MP_PATTERN_PLACED_ELSEWHERE, MP_CHANGE_BIT(LOCAL),
                                     "each part is used from one node",
                                     "allocate or first-touch each part in the thread that uses "
                                     "it, and pin that thread"},
    [MP_FINDING_USED_IN_TURNS] =
        {MP_PATTERN_IN_TURNS, 0, "the same parts are used from one node, then another",
         "pin the threads that use it to one node, or migrate its pages with "
         "move_pages when it changes hands"},
    [MP_FINDING_READ_ACROSS_NODES] = {MP_PATTERN_SHARED_READ, 0,
                                      "several nodes read the same parts at once, and seldom write",
                                      "replicate it: give each node a copy of its own"},
    [MP_FINDING_WRITTEN_ACROSS_NODES] =
        {MP_PATTERN_SHARED_WRITTEN, MP_CHANGE_BIT(INTERLEAVE),
         "several nodes use and write the same parts at once",
         "interleave its pages over the nodes: numa_alloc_interleaved, "
         "mbind or numactl --interleave"},
};

static const char *describe_first_touch(struct mp_advisor *advisor,
                                        const struct mp_object_placement *placement)
{
    if (!placement->first_touched_in || placement->first_touch_node == MP_NO_NODE)
        return "";
    return mp_advisor_text(advisor, "; %s first touched it, mostly on node %d",
                           placement->first_touched_in->name, placement->first_touch_node);
}

static void advise(struct mp_advisor *advisor, const struct mp_accesses *usage,
                   const struct mp_object_placement *placement)
{
    const struct numa_remedy *remedy = &remedies[advisor->kind];
    double remote_percent = mp_numa_weight_remote_percent(&placement->weight);
    struct mp_finding finding = mp_advisor_finding(advisor, placement->site, usage);
    finding.places = NULL;
    finding.percent *= remote_percent / 100;
    finding.gain_percent *= remote_percent / 100;
    finding.evidence = mp_advisor_text(advisor, "%.0f%% of its use is remote; %s%s", remote_percent,
                                       remedy->usage, describe_first_touch(advisor, placement));
    finding.change = remedy->change;
    finding.changes = remedy->changes;
    mp_advisor_report(advisor, finding);
}

/* Where a page lies does not matter while its lines stay in a cache. */
static bool may_miss(const struct mp_advisor *advisor, const struct mp_footprint *footprint,
                     const struct mp_accesses *usage)
{
    uint64_t bytes = mp_footprint_limit_bytes(footprint->site);
    if (usage->waiting_share >= 0.5)
        return bytes > mp_advisor_cache_bytes(advisor, MP_IN_L2);
    return (footprint->touched.lower_bound ? bytes : footprint->touched.bytes) >
           mp_advisor_cache_bytes(advisor, MP_IN_L3);
}

bool mp_rule_numa(struct mp_advisor *advisor, struct mp_error *err)
{
    if (advisor->topology->node_count < 2)
        return true;
    const GArray *placements = mp_placements_of(advisor->query, err);
    const GArray *footprints = placements ? mp_footprints_of(advisor->query, err) : NULL;
    for (guint i = 0; footprints && i < placements->len; i++) {
        const struct mp_object_placement *placement =
            &g_array_index(placements, struct mp_object_placement, i);
        if (placement->pattern != remedies[advisor->kind].pattern)
            continue;
        const struct mp_candidate *candidate = mp_advisor_find(advisor, placement->site);
        struct mp_accesses usage =
            candidate ? mp_candidate_accesses(advisor->query, candidate, NULL, NULL)
                      : (struct mp_accesses){0};
        if (usage.top &&
            may_miss(advisor, &g_array_index(footprints, struct mp_footprint, placement->site->id),
                     &usage))
            advise(advisor, &usage, placement);
    }
    return footprints != NULL;
}
