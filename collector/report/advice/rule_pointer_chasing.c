/* rule_pointer_chasing.c: loads that wait for one small block after another. */
#include "report/advice/advisor.h"
#include "util/units.h"

#include <string.h>

enum {
    SMALL_BLOCK_BYTES = 256, /* within a larger block, the prefetcher has time to help */
    MOST_BLOCK_BYTES = 2048,
    LEAST_BLOCKS = 64,
    LEAST_WAITING_PERCENT = 50,
    TLB_REACH_BYTES = 8 << 20,
    MOST_HUGE_PERCENT = 25,
    LEAST_BUCKET_BYTES = 4096,
    LEAST_BUCKET_PERCENT = 3, /* of the time at the nodes */
};

static bool is_at_node(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                       const void *context G_GNUC_UNUSED)
{
    const struct mp_alloc_site *site = candidate->site;
    if (hotspot->motion == MP_MOTION_BULK || hotspot->motion == MP_MOTION_FIXED)
        return false;
    if (mp_site_is_untracked(site))
        return hotspot->shape.idiom == MP_IDIOM_DEREFERENCE && hotspot->motion != MP_MOTION_SWEEP;
    uint64_t bytes = mp_site_mean_block_bytes(site);
    return site->kind == MP_MEMORY_HEAP && site->allocations.peak_blocks >= LEAST_BLOCKS &&
           (bytes <= SMALL_BLOCK_BYTES ||
            (bytes <= MOST_BLOCK_BYTES && mp_hotspot_keeps_its_place(hotspot)));
}

/* An array that the same function indexes at random. */
static bool is_at_bucket(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                         const void *function)
{
    return hotspot->own.frame->function == function && hotspot->size_bytes == sizeof(void *) &&
           hotspot->motion == MP_MOTION_SCATTER && hotspot->code && hotspot->code->indexed &&
           mp_footprint_limit_bytes(candidate->site) >= LEAST_BUCKET_BYTES &&
           !mp_hotspot_keeps_its_place(hotspot);
}

static bool has_buckets(const struct mp_advisor *advisor, const struct mp_accesses *nodes)
{
    for (guint i = 0; i < advisor->candidates->len && nodes->percent >= 1; i++) {
        struct mp_accesses buckets =
            mp_candidate_accesses(advisor->query, mp_advisor_candidate(advisor, i), is_at_bucket,
                                  nodes->top->own.frame->function);
        if (100 * buckets.percent >= LEAST_BUCKET_PERCENT * nodes->percent)
            return true;
    }
    return false;
}

static const char *choose_change(const struct mp_advisor *advisor, const struct mp_alloc_site *site,
                                 const struct mp_accesses *usage)
{
    const char *via = site->container ? site->container : "";
    if (strstr(via, "unordered"))
        return "use a flat hash table, which keeps its entries in one array (open addressing), so "
               "that a look-up misses once";
    if (strstr(via, "map") || strstr(via, "set"))
        return "use a flat hash table if the order does not matter, and otherwise a sorted array "
               "or a B-tree";
    if (strstr(via, "ist"))
        return "keep the elements in an array, such as a vector or a deque, instead of a list";
    if (has_buckets(advisor, usage))
        return "store the entries in the array that now points to them; for a hash table, that "
               "means a flat one (open addressing), so that a look-up misses once";
    return "store them by value in one array or flat container, or take them from a pool of their "
           "own, as far as possible in the order in which they are visited";
}

static const char *describe_blocks(struct mp_advisor *advisor, const struct mp_alloc_site *site)
{
    if (mp_site_is_untracked(site))
        return "follow pointers from one place in the heap to another";
    return mp_advisor_text(advisor, "reach up to %s separate blocks of about %s through pointers",
                           mp_spell_count(site->allocations.peak_blocks).text,
                           mp_spell_bytes(mp_site_mean_block_bytes(site)).text);
}

/* Small blocks lie among all the others, so it is the whole heap that the TLB has to cover. */
static uint64_t heap_bytes(const struct mp_sites *sites)
{
    uint64_t bytes = 0;
    for (uint32_t id = 1; id <= mp_sites_count(sites); id++) {
        const struct mp_alloc_site *site = mp_sites_find(sites, id);
        bytes += site->kind == MP_MEMORY_HEAP || mp_site_is_untracked(site)
                     ? mp_footprint_limit_bytes(site)
                     : 0;
    }
    return bytes;
}

bool mp_rule_pointer_chasing(struct mp_advisor *advisor, struct mp_error *err)
{
    bool exceeds_tlb = heap_bytes(advisor->query->sites) > TLB_REACH_BYTES;
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        const struct mp_alloc_site *site = candidate->site;
        struct mp_accesses usage =
            mp_candidate_accesses(advisor->query, candidate, is_at_node, NULL);
        if (!usage.top || 100 * usage.waiting_share < LEAST_WAITING_PERCENT)
            continue;
        struct mp_finding finding = mp_advisor_finding(advisor, site, &usage);
        finding.evidence =
            mp_advisor_text(advisor, "the loads %s; %s", describe_blocks(advisor, site),
                            mp_advisor_waiting(advisor, &usage));
        finding.change = choose_change(advisor, site, &usage);
        finding.changes = MP_CHANGE_BIT(POOL);
        double huge_percent = 100;
        if (exceeds_tlb && usage.percent >= 1 &&
            !mp_huge_page_percent(advisor->query, site, &huge_percent, err))
            return false;
        if (huge_percent >= 0 && huge_percent <= MOST_HUGE_PERCENT &&
            !mp_setting_for_huge_pages(advisor, usage.top->process, &finding, err))
            return false;
        mp_advisor_report(advisor, finding);
        mp_candidate_explain(candidate, is_at_node, NULL);
    }
    return true;
}
