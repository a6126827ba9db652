/* rule_pointer_chasing.c: loads that wait for one small block after another. */
#include "report/advice/advisor.h"
#include "util/units.h"

enum {
    MOST_BLOCK_BYTES = 256, /* within a larger block, the prefetcher has time to help */
    /* A miss stalls the first load from a block. Work on cached blocks is spread over all. */
    FIRST_LOADS = 4,
};

static bool stalls_on_first_loads(const struct mp_candidate *candidate)
{
    uint64_t loads = 0;
    for (size_t i = 0; i < MIN(candidate->hotspots->len, FIRST_LOADS); i++) {
        const struct mp_hotspot *hotspot = mp_candidate_hotspot(candidate, i);
        loads += hotspot->weight.samples - hotspot->weight.stores;
    }
    return 2 * loads > candidate->weight.samples;
}

static void examine(struct mp_advisor *advisor, const struct mp_candidate *candidate)
{
    const struct mp_alloc_site *site = candidate->site;
    uint64_t block_bytes = mp_site_mean_block_bytes(site);
    if (!candidate->waits_for_memory || site->kind != MP_MEMORY_HEAP ||
        block_bytes > MOST_BLOCK_BYTES || candidate->footprint.order == MP_ORDER_SEQUENTIAL ||
        !stalls_on_first_loads(candidate))
        return;
    struct mp_finding finding = mp_advisor_finding(advisor, candidate);
    finding.evidence = mp_advisor_text(
        advisor,
        "a few loads wait on up to %s separate blocks of about %s, each reached through a "
        "pointer; at %s they do not stay in the cache",
        mp_spell_count(site->allocations.peak_blocks).text, mp_spell_bytes(block_bytes).text,
        mp_spell_bytes(site->allocations.peak_bytes).text);
    finding.change = "flatten them into an array or a flat container, or take them from a pool in "
                     "the order in which they are visited";
    mp_advisor_report(advisor, finding);
}

bool mp_rule_pointer_chasing(struct mp_advisor *advisor, struct mp_error *err G_GNUC_UNUSED)
{
    for (guint i = 0; i < advisor->candidates->len; i++)
        examine(advisor, mp_advisor_candidate(advisor, i));
    return true;
}
