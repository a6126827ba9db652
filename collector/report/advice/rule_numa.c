/* rule_numa.c: memory on the wrong NUMA node. Only measured remote use counts, never a prediction.
 */
#include "report/advice/advisor.h"
#include "report/analysis/placement.h"

static const struct remedy {
    const char *kind, *usage, *change;
} remedies[MP_PATTERN_COUNT] = {
    [MP_PATTERN_PLACED_ELSEWHERE] = {"remote placement", "each part is used from one node",
                                     "allocate or first-touch each part in the thread that uses "
                                     "it, and pin that thread"},
    [MP_PATTERN_IN_TURNS] = {"used in turns", "the same parts are used from one node, then another",
                             "pin the threads that use it to one node, or migrate its pages with "
                             "move_pages when it changes hands"},
    [MP_PATTERN_SHARED_READ] = {"read across nodes",
                                "several nodes read the same parts at once, and seldom write",
                                "replicate it: give each node a copy of its own"},
    [MP_PATTERN_SHARED_WRITTEN] = {"written across nodes",
                                   "several nodes use and write the same parts at once",
                                   "interleave its pages over the nodes: numa_alloc_interleaved, "
                                   "mbind or numactl --interleave"},
};

static const char *spell_origin(struct mp_advisor *inquiry,
                                const struct mp_object_placement *placement)
{
    if (!placement->first_touched_in || placement->first_touch_node == MP_NO_NODE)
        return "";
    return mp_advisor_text(inquiry, "; %s first touched it, mostly on node %d",
                           placement->first_touched_in->name, placement->first_touch_node);
}

static void advise(struct mp_advisor *inquiry, const struct mp_candidate *suspect,
                   const struct mp_object_placement *placement)
{
    const struct remedy *remedy = &remedies[placement->pattern];
    double remote_percent = mp_sample_sum_remote_percent(&placement->load);
    struct mp_finding finding = mp_advisor_accuse(inquiry, suspect, remedy->kind);
    finding.percent *= remote_percent / 100;
    finding.evidence = mp_advisor_text(inquiry, "%.0f%% of its use is remote; %s%s", remote_percent,
                                       remedy->usage, spell_origin(inquiry, placement));
    finding.change = remedy->change;
    mp_advisor_report(inquiry, finding);
}

/* Where a page lies does not matter while its lines stay in a cache. */
static bool may_miss(const struct mp_advisor *inquiry, const struct mp_candidate *suspect)
{
    return suspect->exceeds_cache ||
           (suspect->footprint.touched.lower_bound &&
            mp_footprint_limit_bytes(suspect->site) > inquiry->cache_bytes);
}

bool mp_advise_on_nodes(struct mp_advisor *inquiry, struct mp_error *err)
{
    if (inquiry->topology.node_count < 2 || inquiry->suspects->len == 0)
        return true;
    const struct mp_object_samples *sightings = mp_object_samples_of(inquiry->query, err);
    if (!sightings)
        return false;
    g_autoptr(GArray) placements = mp_placements_find(sightings);
    for (guint i = 0; i < placements->len; i++) {
        const struct mp_object_placement *placement =
            &g_array_index(placements, struct mp_object_placement, i);
        for (guint j = 0; j < inquiry->suspects->len; j++) {
            const struct mp_candidate *suspect =
                &g_array_index(inquiry->suspects, struct mp_candidate, j);
            if (suspect->site == placement->site && may_miss(inquiry, suspect) &&
                mp_pattern_needs_change(placement->pattern))
                advise(inquiry, suspect, placement);
        }
    }
    return true;
}
