/* rule_numa.c: memory on the wrong NUMA node. Only measured remote use counts, not a prediction. */
#include "report/advice/advisor.h"
#include "report/analysis/placement.h"

static const struct numa_remedy {
    enum mp_pattern pattern;
    const char *usage, *change;
} remedies[MP_FINDING_KIND_COUNT] = {
    [MP_FINDING_REMOTE_PLACEMENT] = {MP_PATTERN_PLACED_ELSEWHERE, "each part is used from one node",
                                     "allocate or first-touch each part in the thread that uses "
                                     "it, and pin that thread"},
    [MP_FINDING_USED_IN_TURNS] =
        {MP_PATTERN_IN_TURNS, "the same parts are used from one node, then another",
         "pin the threads that use it to one node, or migrate its pages with "
         "move_pages when it changes hands"},
    [MP_FINDING_READ_ACROSS_NODES] = {MP_PATTERN_SHARED_READ,
                                      "several nodes read the same parts at once, and seldom write",
                                      "replicate it: give each node a copy of its own"},
    [MP_FINDING_WRITTEN_ACROSS_NODES] =
        {MP_PATTERN_SHARED_WRITTEN, "several nodes use and write the same parts at once",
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

static void advise(struct mp_advisor *advisor, const struct mp_candidate *candidate,
                   const struct mp_object_placement *placement)
{
    const struct numa_remedy *remedy = &remedies[advisor->kind];
    double remote_percent = mp_numa_weight_remote_percent(&placement->weight);
    struct mp_finding finding = mp_advisor_finding(advisor, candidate);
    finding.percent *= remote_percent / 100;
    finding.evidence = mp_advisor_text(advisor, "%.0f%% of its use is remote; %s%s", remote_percent,
                                       remedy->usage, describe_first_touch(advisor, placement));
    finding.change = remedy->change;
    mp_advisor_report(advisor, finding);
}

/* Where a page lies does not matter while its lines stay in a cache. */
static bool may_miss(const struct mp_advisor *advisor, const struct mp_candidate *candidate)
{
    return candidate->waits_for_memory || (candidate->footprint.touched.lower_bound &&
                                           mp_footprint_limit_bytes(candidate->site) >
                                               advisor->topology->curve.levels[MP_IN_L3].bytes);
}

bool mp_rule_numa(struct mp_advisor *advisor, struct mp_error *err)
{
    if (advisor->topology->node_count < 2 || advisor->candidates->len == 0)
        return true;
    const GArray *placements = mp_placements_of(advisor->query, err);
    if (!placements)
        return false;
    for (guint i = 0; i < placements->len; i++) {
        const struct mp_object_placement *placement =
            &g_array_index(placements, struct mp_object_placement, i);
        for (guint j = 0; j < advisor->candidates->len; j++) {
            const struct mp_candidate *candidate = mp_advisor_candidate(advisor, j);
            if (candidate->site == placement->site && may_miss(advisor, candidate) &&
                placement->pattern == remedies[advisor->kind].pattern)
                advise(advisor, candidate, placement);
        }
    }
    return true;
}
