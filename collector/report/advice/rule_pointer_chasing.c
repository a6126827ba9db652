/* rule_pointer_chasing.c: loads that wait for one small block after another. */
#include "report/advice/advisor.h"
#include "util/units.h"

enum {
    MOST_BLOCK_BYTES = 256, /* within a larger block, the prefetcher has time to help */
    /* A miss stalls the first load from a block. Work on cached blocks is spread over all. */
    FIRST_LOADS = 4,
};

static bool stalls_on_arrival(const struct mp_candidate *suspect)
{
    uint64_t loads = 0;
    for (size_t i = 0; i < MIN(suspect->hotspots->len, FIRST_LOADS); i++) {
        const struct mp_hotspot *hotspot = mp_candidate_hotspot(suspect, i);
        loads += hotspot->weight.samples - hotspot->weight.stores;
    }
    return 2 * loads > suspect->weight.samples;
}

void mp_advise_on_chasing(struct mp_advisor *inquiry, const struct mp_candidate *suspect)
{
    const struct mp_alloc_site *site = suspect->site;
    uint64_t block_bytes = mp_site_mean_block_bytes(site);
    if (site->kind != MP_MEMORY_HEAP || block_bytes > MOST_BLOCK_BYTES ||
        suspect->footprint.order == MP_ORDER_SEQUENTIAL || !stalls_on_arrival(suspect))
        return;
    struct mp_finding finding = mp_advisor_accuse(inquiry, suspect, "pointer chasing");
    finding.evidence = mp_advisor_text(
        inquiry,
        "a few loads wait on up to %s separate blocks of about %s, each reached through a "
        "pointer; at %s they do not stay in the cache",
        mp_spell_count(site->allocations.peak_blocks).text, mp_spell_bytes(block_bytes).text,
        mp_spell_bytes(site->allocations.peak_bytes).text);
    finding.change = "flatten them into an array or a flat container, or take them from a pool in "
                     "the order in which they are visited";
    mp_advisor_report(inquiry, finding);
}
