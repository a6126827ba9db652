/* rule_huge_pages.c: a large block that is accessed at random on small pages. */
#include "report/advice/advisor.h"
#include "util/units.h"

enum {
    LEAST_BLOCK_BYTES = 16 << 20, /* what the largest TLBs cover with 4 KiB pages */
    MOST_HUGE_PERCENT = 25,
};

/* Long runs that begin at random places look scattered too, but the TLB copes with them. */
static bool moves_runs(const struct mp_hotspot *hotspot)
{
    const char *function = mp_location_outermost(hotspot->stack->location)->function->name;
    return hotspot->size_bytes > sizeof(uint64_t) || g_str_has_prefix(function, "__mem");
}

/* The kernel seldom gives huge pages to a mapped file. */
static bool would_gain(const struct mp_candidate *candidate)
{
    const struct mp_alloc_site *site = candidate->site;
    bool is_large =
        site->kind == MP_MEMORY_GLOBAL || mp_site_mean_block_bytes(site) >= LEAST_BLOCK_BYTES;
    return is_large && !site->file && !moves_runs(mp_candidate_hotspot(candidate, 0)) &&
           candidate->waits_for_memory && candidate->footprint.touched.bytes > LEAST_BLOCK_BYTES &&
           candidate->footprint.order == MP_ORDER_SCATTERED;
}

static void advise(struct mp_advisor *advisor, const struct mp_candidate *candidate,
                   double huge_percent)
{
    const struct mp_coverage *touched = &candidate->footprint.touched;
    bool is_known = huge_percent >= 0;
    struct mp_finding finding = mp_advisor_finding(advisor, candidate);
    finding.evidence = mp_advisor_text(
        advisor,
        "accesses are scattered over %s %s, far more than a TLB covers with small pages; %s",
        touched->lower_bound ? "at least" : "roughly", mp_spell_bytes(touched->bytes).text,
        is_known ? mp_advisor_text(advisor, "%.0f%% of it was on huge pages", huge_percent)
                 : "the size of its pages was not recorded");
    finding.change = mp_advisor_text(
        advisor, "%sput it on huge pages: madvise(MADV_HUGEPAGE) before its first use",
        is_known ? "" : "if AnonHugePages in /proc/PID/smaps shows none, ");
    mp_advisor_report(advisor, finding);
}

bool mp_rule_huge_pages(struct mp_advisor *advisor, struct mp_error *err)
{
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        if (!would_gain(candidate))
            continue;
        double huge_percent;
        if (!mp_huge_page_percent(advisor->query, candidate->site, &huge_percent, err))
            return false;
        if (huge_percent <= MOST_HUGE_PERCENT)
            advise(advisor, candidate, huge_percent);
    }
    return true;
}
