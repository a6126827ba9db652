/* rule_cache_conflict.c: lines that would fit in a cache, but fall into few of its sets. */
#include "report/advice/walks.h"
#include "util/units.h"

enum {
    SETS = MP_PAGE_BYTES / MP_LINE_BYTES,
    LEAST_CROWDING = 8,
    DECISIVE_CROWDING = 16,
    LEAST_L2_BYTES = 512 << 10, /* a measurement on a busy host comes out low */
    LEAST_CONFLICT_PERCENT = 25,
    LEAST_ACCESSES = 32,
    MOST_CROWDED_SETS = 4,
    LEAST_SET_SAMPLES = 30,
    LEAST_LINES_PER_SET = 24,
};
/* Where padding alone leaves the lines in a distant cache, another order of the loops gains more.
 */
static const double lesser_gain = 0.6;

static uint64_t l2_bytes(const struct mp_advisor *advisor)
{
    return MAX(mp_advisor_cache_bytes(advisor, MP_IN_L2), LEAST_L2_BYTES);
}

/* The level that would hold the walk's lines if they spread over its sets, but does not. */
static enum mp_depth level_lost(const struct mp_advisor *advisor, const struct mp_walk *walk)
{
    uint64_t bytes = walk->lines * MP_LINE_BYTES;
    for (enum mp_depth depth = MP_IN_L1; depth < MP_IN_DRAM; depth++) {
        uint64_t room =
            depth == MP_IN_L2 ? l2_bytes(advisor) : mp_advisor_cache_bytes(advisor, depth);
        if (bytes <= room)
            return walk->crowding >= LEAST_CROWDING && bytes * walk->crowding > room ? depth
                                                                                     : MP_IN_DRAM;
    }
    return MP_IN_DRAM;
}

static bool is_decisive(const struct mp_advisor *advisor, const struct mp_walk *walk)
{
    return level_lost(advisor, walk) <= MP_IN_L2 && walk->crowding >= DECISIVE_CROWDING;
}

static bool is_crowded_walk(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                            const void *advisor)
{
    struct mp_walk walk;
    return mp_walk_of(advisor, candidate, hotspot, &walk) &&
           (mp_hotspot_keeps_its_place(hotspot) ? is_decisive(advisor, &walk)
                                                : level_lost(advisor, &walk) != MP_IN_DRAM);
}

static void examine_walks(struct mp_advisor *advisor, const struct mp_candidate *candidate)
{
    struct mp_accesses usage =
        mp_candidate_accesses(advisor->query, candidate, is_crowded_walk, advisor);
    struct mp_walk walk;
    if (!usage.top || !mp_walk_of(advisor, candidate, usage.top, &walk) ||
        !(mp_walks_are_slow(advisor, candidate, &usage) || is_decisive(advisor, &walk)))
        return;
    struct mp_finding finding = mp_advisor_finding(advisor, candidate->site, &usage);
    finding.comes_first = is_decisive(advisor, &walk);
    finding.gain_percent *= finding.comes_first ? 1 : lesser_gain;
    finding.evidence = mp_advisor_text(
        advisor,
        "the loop steps by %s, so its lines fall into one in %s of a cache's sets and evict each "
        "other, although about %s of them would fit in L%d",
        mp_walk_describe(advisor, usage.top, walk.stride_bytes), mp_spell_count(walk.crowding).text,
        mp_spell_bytes(walk.lines * MP_LINE_BYTES).text, (int)level_lost(advisor, &walk) + 1);
    finding.change = mp_advisor_text(advisor, "pad each %s by %s, so that the step is %s B",
                                     mp_hotspot_keeps_its_place(usage.top) ? "record" : "row",
                                     mp_walk_describe(advisor, usage.top, MP_LINE_BYTES),
                                     mp_spell_count(walk.stride_bytes + MP_LINE_BYTES).text);
    mp_advisor_report(advisor, finding);
}

static bool conflicts_in_traces(const struct mp_candidate *candidate,
                                const struct mp_hotspot *hotspot, const void *advisor)
{
    const struct mp_timing *timing = hotspot->timing;
    return timing && timing->accesses >= LEAST_ACCESSES &&
           100 * timing->conflicts >= LEAST_CONFLICT_PERCENT * timing->accesses &&
           !is_crowded_walk(candidate, hotspot, advisor);
}

static void examine_traces(struct mp_advisor *advisor, const struct mp_candidate *candidate)
{
    struct mp_accesses usage =
        mp_candidate_accesses(advisor->query, candidate, conflicts_in_traces, advisor);
    if (!usage.top)
        return;
    const struct mp_timing *timing = usage.top->timing;
    struct mp_finding finding = mp_advisor_finding(advisor, candidate->site, &usage);
    finding.evidence = mp_advisor_text(
        advisor,
        "the loop uses more lines at one offset in their 4 KiB pages than a set of L1 holds, so "
        "%.0f%% of these accesses miss a line that they have just used",
        100.0 * (double)timing->conflicts / (double)timing->accesses);
    finding.change = "start each array 64 B further into its page than the one before, as by "
                     "padding each array or row by 64 B; or use at most 8 of them in one loop";
    finding.changes = MP_CHANGE_BIT(STAGGER);
    mp_advisor_report(advisor, finding);
    mp_candidate_explain(candidate, conflicts_in_traces, advisor);
}

/* How many lines it has to choose from, if all are in a few sets; otherwise 0. */
static uint64_t crowded_lines(const struct mp_candidate *candidate,
                              const struct mp_hotspot *hotspot)
{
    uint64_t sets = __builtin_popcountll(hotspot->sets);
    if (hotspot->weight.samples < LEAST_SET_SAMPLES || !sets || sets > MOST_CROWDED_SETS ||
        hotspot->motion != MP_MOTION_SCATTER)
        return 0;
    uint64_t pages = (hotspot->highest - hotspot->lowest) / MP_PAGE_BYTES + 1;
    return pages * sets * MAX(candidate->site->allocations.peak_blocks, 1);
}

static bool is_crowded_scatter(const struct mp_candidate *candidate,
                               const struct mp_hotspot *hotspot, const void *advisor)
{
    uint64_t lines = crowded_lines(candidate, hotspot);
    return lines && lines >= (uint64_t)LEAST_LINES_PER_SET * __builtin_popcountll(hotspot->sets) &&
           lines * MP_LINE_BYTES <= l2_bytes(advisor);
}

static void examine_addresses(struct mp_advisor *advisor, const struct mp_candidate *candidate)
{
    struct mp_accesses usage =
        mp_candidate_accesses(advisor->query, candidate, is_crowded_scatter, advisor);
    if (!usage.top)
        return;
    struct mp_finding finding = mp_advisor_finding(advisor, candidate->site, &usage);
    finding.evidence = mp_advisor_text(
        advisor,
        "up to %s hot lines lie at only %d of the %d offsets in a 4 KiB page, so they share a few "
        "of a cache's sets and evict each other",
        mp_spell_count(crowded_lines(candidate, usage.top)).text,
        __builtin_popcountll(usage.top->sets), SETS);
    finding.change = "pad each record by 64 B and do not align it to a page, or keep the hot "
                     "fields of all records in one array";
    mp_advisor_report(advisor, finding);
    mp_candidate_explain(candidate, is_crowded_scatter, advisor);
}

bool mp_rule_cache_conflict(struct mp_advisor *advisor, struct mp_error *err G_GNUC_UNUSED)
{
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        examine_walks(advisor, candidate);
        examine_addresses(advisor, candidate);
        examine_traces(advisor, candidate);
    }
    return true;
}
