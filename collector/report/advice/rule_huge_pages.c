/* rule_huge_pages.c: large blocks that are accessed at random on small pages. */
#include "report/advice/advisor.h"
#include "util/units.h"

#include <math.h>

enum {
    LEAST_BYTES = 4 << 20,      /* of all such blocks: what a small TLB covers with 4 KiB pages */
    TLB_REACH_BYTES = 16 << 20, /* and the largest */
    LEAST_BLOCK_BYTES = 256 << 10,
    LEAST_WAITING_PERCENT = 50,
    MOST_HUGE_PERCENT = 25,
    LEAST_REMARK_PERCENT = 20,
    LEAST_PERCENT_FOR_FAULTS = 20, /* a few scattered accesses are no reason to speak of those */
};
/* Huge pages only spare the walks of the page table. Even in a VM, where those are longest, they
 * are at most this much of a miss. */
static const double walk_share = 2.0 / 3;

struct scattered_totals {
    uint64_t bytes;
    double percent;
};

static bool is_scattered(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                         const void *footprints)
{
    if (hotspot->motion != MP_MOTION_UNKNOWN)
        return hotspot->motion == MP_MOTION_SCATTER;
    /* Long runs that begin at random places look scattered too, but the TLB copes with them. */
    return hotspot->size_bytes <= sizeof(uint64_t) &&
           g_array_index((const GArray *)footprints, struct mp_footprint, candidate->site->id)
                   .order == MP_ORDER_SCATTERED;
}

/* 0 unless it would gain. The kernel seldom gives huge pages to a mapped file. */
static uint64_t scattered_bytes(const struct mp_candidate *candidate,
                                const struct mp_accesses *usage, const GArray *footprints)
{
    const struct mp_alloc_site *site = candidate->site;
    bool can_be_huge = site->allocations.parts
                           ? !site->file
                           : site->kind == MP_MEMORY_GLOBAL || mp_site_is_untracked(site);
    if (usage->percent < 1 || !can_be_huge || 100 * usage->waiting_share < LEAST_WAITING_PERCENT)
        return 0;
    const struct mp_coverage *touched =
        &g_array_index(footprints, struct mp_footprint, site->id).touched;
    /* Many small processes, one after the other, add up to a size that none of them had. */
    uint64_t processes = MAX(site->allocations.parts / MAX(site->stack_count, 1), 1);
    uint64_t limit = mp_footprint_limit_bytes(site) / processes;
    return touched->bytes && !touched->lower_bound ? MIN(touched->bytes, limit) : limit;
}

static const char *choose_change(struct mp_advisor *advisor, const struct mp_alloc_site *site,
                                 bool is_size_known)
{
    const char *mode = mp_profile_text(advisor->query->profile, "huge_pages");
    bool is_one_piece = !site->allocations.parts || site->allocations.peak_blocks <= 64;
    if (g_strcmp0(mode, "never") == 0)
        return "huge pages would help, but this machine has them turned off (see "
               "/sys/kernel/mm/transparent_hugepage/enabled); without them, make it smaller, or "
               "sort or prefetch a batch of accesses";
    const char *unless = is_size_known ? "" : "if AnonHugePages in /proc/PID/smaps shows none, ";
    const char *hint = mp_language_huge_pages_hint(site->name);
    if (hint)
        return mp_advisor_text(advisor, "%sput it on huge pages: %s", unless, hint);
    return mp_advisor_text(
        advisor,
        "%sput it on huge pages: %salign it to 2 MiB, and call madvise(MADV_HUGEPAGE) before its "
        "first use",
        unless, is_one_piece ? "" : "take its blocks from one region, ");
}

/* Huge pages spare these too. Later rounds of faults belong to `fresh pages`. */
static double first_faults_percent(const struct mp_advisor *advisor,
                                   const struct mp_alloc_site *site)
{
    double faulted_bytes = (double)advisor->faults->sites[site->id].count * MP_PAGE_BYTES;
    return advisor->faults->site_percents[site->id] *
           fmin((double)mp_footprint_limit_bytes(site) / fmax(faulted_bytes, 1), 1);
}

static bool advise(struct mp_advisor *advisor, const struct mp_candidate *candidate,
                   const struct mp_accesses *usage, uint64_t bytes, struct scattered_totals all,
                   struct mp_error *err)
{
    double huge_percent;
    if (!mp_huge_page_percent(advisor->query, candidate->site, &huge_percent, err))
        return false;
    if (huge_percent > MOST_HUGE_PERCENT) {
        if (usage->percent >= LEAST_REMARK_PERCENT)
            advisor->remark =
                mp_advisor_text(advisor, "%s is accessed at random, and is on huge pages already",
                                candidate->site->name);
        return true;
    }
    struct mp_finding finding = mp_advisor_finding(advisor, candidate->site, usage);
    finding.places = NULL;
    finding.gain_percent *= all.bytes > TLB_REACH_BYTES ? walk_share : walk_share / 2;
    if (advisor->faults->is_known && all.percent >= LEAST_PERCENT_FOR_FAULTS)
        finding.gain_percent += first_faults_percent(advisor, candidate->site);
    finding.evidence = mp_advisor_text(
        advisor, "accesses are scattered over up to %s%s, which strains the TLB; %s; %s",
        mp_spell_bytes(bytes).text,
        all.bytes > bytes + bytes / 4
            ? mp_advisor_text(advisor, " (%s with other objects)", mp_spell_bytes(all.bytes).text)
            : "",
        huge_percent >= 0 ? mp_advisor_text(advisor, "%.0f%% of it was on huge pages", huge_percent)
                          : "the size of its pages was not recorded",
        mp_advisor_waiting(advisor, usage));
    finding.change = choose_change(advisor, candidate->site, huge_percent >= 0);
    if (g_strcmp0(mp_profile_text(advisor->query->profile, "huge_pages"), "never") != 0)
        finding.changes = MP_CHANGE_BIT(HUGE_PAGES);
    if (!mp_setting_for_huge_pages(advisor, usage->top->process, &finding, err))
        return false;
    mp_advisor_report(advisor, finding);
    return true;
}

bool mp_rule_huge_pages(struct mp_advisor *advisor, struct mp_error *err)
{
    const GArray *footprints = mp_footprints_of(advisor->query, err);
    if (!footprints)
        return false;
    guint count = advisor->candidates->len;
    g_autofree struct mp_accesses *usages = g_new(struct mp_accesses, count);
    struct scattered_totals all = {0};
    for (guint i = 0; i < count; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        usages[i] = mp_candidate_accesses(advisor->query, candidate, is_scattered, footprints);
        uint64_t bytes = scattered_bytes(candidate, &usages[i], footprints);
        all.bytes += bytes;
        all.percent += bytes ? usages[i].percent : 0;
    }
    for (guint i = 0; i < count && all.bytes > LEAST_BYTES; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        uint64_t bytes = scattered_bytes(candidate, &usages[i], footprints);
        if (bytes >= LEAST_BLOCK_BYTES && !advise(advisor, candidate, &usages[i], bytes, all, err))
            return false;
    }
    return true;
}
