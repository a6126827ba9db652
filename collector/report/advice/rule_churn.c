/* rule_churn.c: time in the allocator, for blocks that are soon released. */
#include "report/advice/advisor.h"
#include "util/units.h"

#include <string.h>

enum {
    LEAST_TURNOVER = 4, /* allocations, for each block that is alive at once */
    LEAST_PERCENT = 10, /* of the whole allocator: a little of this is in every program */
    LEAST_RELEASE_PERCENT = 20,
};

static const char *choose_change(const struct mp_alloc_site *site)
{
    const char *via = site->container ? site->container : "";
    if (strstr(via, "vector") || strstr(via, "Vec") || strstr(via, "tring"))
        return "keep one outside the loop and clear it for each use, or reserve its whole size at "
               "once; where it is only read, pass a view or a slice instead of a copy";
    if (site->allocations.peak_blocks > 1)
        return "take them from a pool or an arena that is reset as a whole, or keep released ones "
               "on a free list for reuse";
    return "allocate it once outside the loop and reuse it, at its full size; or put it on the "
           "stack";
}

/* That of any sample at the stack. */
struct process_search {
    const struct mp_stack *stack;
    const struct mp_process *process;
};

static bool find_process(const struct mp_sample *sample, void *context)
{
    struct process_search *search = context;
    search->process = sample->stack == search->stack ? sample->thread->process : NULL;
    return !search->process;
}

static struct mp_finding draft(const struct mp_advisor *advisor, const struct mp_alloc_site *site,
                               const struct mp_stack *stack, double samples)
{
    struct mp_accesses usage = {.weight.samples = (uint64_t)samples,
                                .percent = 100 * samples / (double)mp_query_whole(advisor->query)};
    struct mp_finding finding = mp_advisor_finding(advisor, site, &usage);
    finding.frame = site->location ? &site->location->frames[site->frame_depth]
                                   : mp_sites_own_step(advisor->query->sites, stack).frame;
    return finding;
}

static void examine_site(struct mp_advisor *advisor, const struct mp_alloc_site *site)
{
    const struct mp_allocator_use *use = &advisor->allocator_time->sites[site->id];
    const struct mp_allocations *all = &site->allocations;
    if (use->samples < 1 || !site->location || all->calls < LEAST_TURNOVER * all->peak_blocks)
        return;
    struct mp_finding finding = draft(advisor, site, use->stack, use->samples);
    finding.evidence = mp_advisor_text(
        advisor,
        "it allocates %s blocks of about %s, of which at most %s %s alive at once; allocating and "
        "releasing them takes %.0f%% of the time",
        mp_spell_count(all->calls).text, mp_spell_bytes(mp_site_mean_block_bytes(site)).text,
        mp_spell_count(all->peak_blocks).text, all->peak_blocks == 1 ? "is" : "are",
        finding.percent);
    finding.change = choose_change(site);
    finding.changes = MP_CHANGE_BIT(POOL);
    mp_advisor_report(advisor, finding);
}

/* Without the allocations, the time in free is what shows that blocks do not stay. */
static void examine_untracked(struct mp_advisor *advisor)
{
    const struct mp_allocator_time *time = advisor->allocator_time;
    double samples = time->sites->samples + (double)time->release_samples;
    const struct mp_candidate *heap = NULL;
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        if (candidate->site->kind == MP_MEMORY_HEAP && candidate->site->allocations.parts)
            return;
        if (mp_site_is_untracked(candidate->site) &&
            (!heap || candidate->samples->numbers->len > heap->samples->numbers->len))
            heap = candidate;
    }
    if (!heap || !time->sites->stack ||
        100 * (double)time->release_samples < LEAST_RELEASE_PERCENT * samples)
        return;
    struct mp_finding finding = draft(advisor, heap->site, time->sites->stack, samples);
    finding.evidence = mp_advisor_text(
        advisor, "allocating and releasing take %.0f%% of the time, and this line calls most",
        finding.percent);
    finding.change = "reserve or reuse the blocks, or take them from a pool";
    mp_advisor_report(advisor, finding);
}

/* Reuse also spares building, moving and destroying the contents, which can take as long again. */
static void add_work_on_blocks(struct mp_advisor *advisor, double allocator_percent)
{
    double busy_percent =
        (100 - mp_waiting_of_run(advisor->query).percent) * advisor->user_fraction;
    double factor = CLAMP(busy_percent / allocator_percent, 1, 2);
    for (guint i = 0; i < advisor->drafts->len; i++)
        g_array_index(advisor->drafts, struct mp_finding, i).gain_percent *= factor;
}

bool mp_rule_churn(struct mp_advisor *advisor, struct mp_error *err)
{
    const struct mp_sites *sites = advisor->query->sites;
    const struct mp_allocator_use *uses = advisor->allocator_time->sites, *busiest = uses;
    for (uint32_t id = 1; id <= mp_sites_count(sites); id++) {
        examine_site(advisor, mp_sites_find(sites, id));
        busiest = uses[id].stack_samples > busiest->stack_samples ? &uses[id] : busiest;
    }
    examine_untracked(advisor);
    double percent = 0;
    for (guint i = 0; i < advisor->drafts->len; i++)
        percent += g_array_index(advisor->drafts, struct mp_finding, i).gain_percent;
    if (percent < LEAST_PERCENT) {
        g_array_set_size(advisor->drafts, 0);
        return true;
    }
    add_work_on_blocks(advisor, percent);
    struct process_search search = {.stack = busiest->stack};
    bool ok =
        mp_query_scan(advisor->query, MP_NEED(STACK) | MP_NEED(THREAD), find_process, &search, err);
    for (guint i = 0; ok && i < advisor->drafts->len; i++)
        ok = mp_setting_for_allocator(advisor, search.process,
                                      &g_array_index(advisor->drafts, struct mp_finding, i), err);
    return ok;
}
