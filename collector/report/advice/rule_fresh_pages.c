/* rule_fresh_pages.c: memory that goes back to the kernel, and is faulted in again. */
#include "report/advice/advisor.h"
#include "util/units.h"

#include <math.h>

enum {
    LEAST_ROUNDS = 3, /* a container that grows by doubling touches twice its size */
    LEAST_RETURNED_BYTES = 128 << 10, /* allocators keep less than this */
    LEAST_UNSEEN_PERCENT = 15,
    LEAST_EXPLAINED_PERCENT = 25,
};

static bool is_reallocated(const struct mp_alloc_site *site)
{
    return site->allocations.parts &&
           site->allocations.bytes >= LEAST_ROUNDS * site->allocations.peak_bytes;
}

static bool advise(struct mp_advisor *advisor, struct mp_finding finding,
                   const struct mp_process *process, struct mp_error *err)
{
    const struct mp_alloc_site *site = finding.site;
    bool is_kept = site->allocations.parts ? !is_reallocated(site) : !mp_site_is_untracked(site);
    finding.change = is_kept ? "stop giving its pages back between uses, as with madvise; clear "
                               "only what must be cleared"
                     : site->kind == MP_MEMORY_MMAP
                         ? "map it once and reuse it, instead of mapping it for each use"
                         : "allocate it once and reuse it, instead of freeing it after each use";
    if (!is_kept && !mp_setting_to_keep_pages(advisor, process, &finding, err))
        return false;
    mp_advisor_report(advisor, finding);
    return true;
}

/* After a fork, a page that is kept faults again too, when it is first written. */
static bool is_refaulted(const struct mp_advisor *advisor, const struct mp_alloc_site *site)
{
    uint64_t bytes = mp_footprint_limit_bytes(site);
    return bytes && site->kind != MP_MEMORY_STACK && site->kind != MP_MEMORY_FILE && !site->file &&
           advisor->faults->sites[site->id].count * MP_PAGE_BYTES >=
               LEAST_ROUNDS * MAX(bytes, MP_PAGE_BYTES) &&
           (is_reallocated(site) || advisor->query->profile->processes->len == 1);
}

static bool examine_faults(struct mp_advisor *advisor, const struct mp_alloc_site *site,
                           struct mp_error *err)
{
    const struct mp_site_faults *faults = &advisor->faults->sites[site->id];
    double percent = advisor->faults->site_percents[site->id];
    if (!is_refaulted(advisor, site) || percent <= 0)
        return true;
    /* The rest of the kernel's time includes taking the pages back. */
    double unseen = mp_advisor_other_kernel_percent(advisor) * percent / advisor->faults->percent;
    struct mp_finding finding = {.site = site,
                                 .frame =
                                     mp_sites_own_step(advisor->query->sites, faults->stack).frame,
                                 .samples = faults->samples,
                                 .percent = percent,
                                 .gain_percent = percent + fmin(unseen, percent)};
    /* Its own accesses gain too, as reused pages are warm in the caches and the TLB. */
    const struct mp_candidate *candidate = mp_advisor_find(advisor, site);
    if (candidate)
        finding.gain_percent +=
            fmin(mp_candidate_accesses(advisor->query, candidate, NULL, NULL).percent *
                     advisor->user_fraction,
                 percent / 4);
    finding.evidence = mp_advisor_text(
        advisor,
        "the kernel supplied and cleared %s of pages for it, although it never held over %s; those "
        "%s faults take %.0f%% of the CPU time",
        mp_spell_bytes(faults->count * MP_PAGE_BYTES).text,
        mp_spell_bytes(mp_footprint_limit_bytes(site)).text, mp_spell_count(faults->count).text,
        percent);
    return advise(advisor, finding, faults->process, err);
}

static const struct mp_candidate *most_reallocated(const struct mp_advisor *advisor)
{
    const struct mp_candidate *most = NULL;
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        const struct mp_alloc_site *site = candidate->site;
        if (is_reallocated(site) && !site->file && candidate->hotspots->len > 0 &&
            site->allocations.peak_bytes >= LEAST_RETURNED_BYTES &&
            (!most || site->allocations.bytes > most->site->allocations.bytes))
            most = candidate;
    }
    return most;
}

/* The source `signal` samples no faults, and those of huge pages are too few to sample. Then the
 * evidence is system time outside system calls, and enough allocation to explain it. */
static bool examine_system_time(struct mp_advisor *advisor, struct mp_error *err)
{
    const struct mp_profile *profile = advisor->query->profile;
    const struct mp_candidate *candidate = most_reallocated(advisor);
    double huge_percent = 0;
    if (!candidate || advisor->query->selection || mp_advisor_interval_ns(advisor) == 0)
        return true;
    if (!mp_huge_page_percent(advisor->query, candidate->site, &huge_percent, err))
        return false;
    const struct mp_allocations *all = &candidate->site->allocations;
    double cpu_ns = mp_profile_cpu_ns(profile);
    double sample_ns = mp_advisor_interval_ns(advisor);
    double calls_ns = sample_ns * (double)mp_profile_number(profile, "kernel_samples", 0);
    double percent = mp_advisor_other_kernel_percent(advisor) - 100 * calls_ns / fmax(cpu_ns, 1);
    double possible_ns = (double)all->bytes / MP_PAGE_BYTES * advisor->topology->curve.fault_ns;
    if ((advisor->faults->is_known && huge_percent < 50) || percent < LEAST_UNSEEN_PERCENT ||
        100 * 100 * possible_ns < LEAST_EXPLAINED_PERCENT * percent * cpu_ns)
        return true;
    const struct mp_hotspot *top = candidate->hotspots->pdata[0];
    struct mp_finding finding = {.site = candidate->site,
                                 .frame = top->own.frame,
                                 .samples = (uint64_t)(percent / 100 * cpu_ns / sample_ns),
                                 .percent = percent,
                                 .gain_percent = 100 * (1 - advisor->user_fraction)};
    finding.evidence = mp_advisor_text(
        advisor,
        "it is allocated %s times, %s in all, and %.0f%% of the CPU time goes to the kernel, most "
        "likely for new pages; the faults themselves were not sampled",
        mp_spell_count(all->calls).text, mp_spell_bytes(all->bytes).text, percent);
    return advise(advisor, finding, top->process, err);
}

bool mp_rule_fresh_pages(struct mp_advisor *advisor, struct mp_error *err)
{
    const struct mp_sites *sites = advisor->query->sites;
    for (uint32_t id = 1; advisor->faults->is_known && id <= mp_sites_count(sites); id++) {
        if (!examine_faults(advisor, mp_sites_find(sites, id), err))
            return false;
    }
    return examine_system_time(advisor, err);
}
