/* rule_streaming.c: sweeps that go as fast as memory can deliver.
 *
 * Prefetching leaves traces little to time, so the rate counts as evidence too: successive samples
 * show how far a sweep has come. */
#include "report/advice/advisor.h"
#include "util/doubles.h"
#include "util/units.h"

#include <math.h>

enum {
    LEAST_WAITING_PERCENT = 40,
    LEAST_RATE_PERCENT = 50,  /* of what one core can read from DRAM */
    LEAST_BLOCK_BYTES = 4096, /* between smaller ones, the prefetcher loses its way */
    LEAST_STEPS = 8,
    LEAST_PASSES = 3,
    MOST_STREAMS = 4,
    LEAST_PASS_PERCENT = 10,
    WIDE_ELEMENT_BYTES = 8,
    LEAST_REMARK_PERCENT = 20,
};
/* How far a sweep may outrun the one that was measured. */
static const double speed_margin = 1.5;
/* The rate of DRAM varies by this much between measurements, so some waiting makes up for it. */
static const double near_miss = 0.7;

/* Rates are in bytes per nanosecond. */
struct swept_site {
    const struct mp_candidate *candidate;
    struct mp_accesses usage;
    uint64_t bytes;
    double rate;    /* of one thread through one block; 0 where not known */
    double traffic; /* for all of the site's blocks in the loop, stores counting twice */
};

struct loop_totals {
    uint64_t all_bytes; /* that any loop sweeps in the same phase, and so share the caches */
    double traffic, percent, waiting_percent;
};

static bool is_sweep(const struct mp_candidate *candidate G_GNUC_UNUSED,
                     const struct mp_hotspot *hotspot, const void *context G_GNUC_UNUSED)
{
    return hotspot->motion == MP_MOTION_SWEEP || hotspot->motion == MP_MOTION_BULK;
}

static double dram_rate(const struct mp_advisor *advisor)
{
    return MP_LINE_BYTES / advisor->topology->curve.levels[MP_IN_DRAM].line_ns;
}

/* The median progress from one sample to the next. A sweep that went all the way round in between
 * seems slower than it is. */
static void find_rate(const struct mp_advisor *advisor, struct swept_site *sweep)
{
    const struct mp_hotspot *top = sweep->usage.top;
    const struct mp_site_samples *samples = sweep->candidate->samples;
    g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(double));
    struct mp_sample last = {0};
    double most_ns = 1.5 * mp_advisor_interval_ns(advisor), pairs = 0, in_one_block = 0;
    struct mp_site_cursor cursor = {samples, .fields = MP_CANDIDATE_NEEDS};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        const struct mp_hotspot *hotspot = mp_candidate_hotspot_of(sweep->candidate, sample);
        if ((last.thread && sample->thread != last.thread) || !is_sweep(NULL, hotspot, NULL) ||
            hotspot->own.frame->function != top->own.frame->function)
            continue;
        double ns = (double)(sample->time_ns - last.time_ns);
        double bytes = (double)(int64_t)(sample->access.address - last.access.address);
        double rate = (top->shape.stride < 0 ? -bytes : bytes) / fmax(ns, 1);
        bool goes_on = ns < most_ns && sample->block_id == last.block_id;
        pairs += ns < most_ns;
        in_one_block += goes_on;
        if (goes_on && rate > 0 && rate < MOST_STREAMS * dram_rate(advisor) &&
            mp_sample_knows_page(sample))
            g_array_append_val(rates, rate);
        last = *sample;
    }
    g_array_sort(rates, mp_compare_doubles);
    if (rates->len < LEAST_STEPS)
        return;
    sweep->rate = g_array_index(rates, double, rates->len / 2);
    sweep->traffic = sweep->rate * fmin(pairs / in_one_block, MOST_STREAMS) *
                     (1 + (double)sweep->usage.weight.stores / (double)sweep->usage.weight.samples);
}

static bool find_sweep(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                       struct swept_site *sweep)
{
    const struct mp_alloc_site *site = candidate->site;
    *sweep = (struct swept_site){
        candidate, .usage = mp_candidate_accesses(advisor->query, candidate, is_sweep, NULL)};
    const struct mp_hotspot *top = sweep->usage.top;
    if (!top || sweep->usage.percent < 1 || site->kind == MP_MEMORY_ALLOCATOR ||
        (site->allocations.parts && mp_site_mean_block_bytes(site) < LEAST_BLOCK_BYTES))
        return false;
    uint64_t limit = mp_footprint_limit_bytes(site);
    uint64_t spanned = (top->highest - top->lowest) * MAX(site->allocations.peak_blocks, 1);
    sweep->bytes = limit && spanned > limit / 2 ? limit : spanned;
    find_rate(advisor, sweep);
    /* Data that is only filled, or read once, has no passes to fuse. */
    double swept_bytes = (sweep->rate > 0 ? sweep->rate : dram_rate(advisor)) *
                         mp_advisor_interval_ns(advisor) * (double)sweep->usage.weight.samples;
    return swept_bytes == 0 || MOST_STREAMS * swept_bytes >= LEAST_PASSES * (double)sweep->bytes;
}

/* How many loops take a good part of the time on any of these objects. */
static unsigned count_passes(const GArray *sweeps, const struct swept_site *own)
{
    g_autoptr(GPtrArray) loops = g_ptr_array_new();
    for (guint i = 0; i < sweeps->len; i++) {
        const GPtrArray *hotspots = g_array_index(sweeps, struct swept_site, i).candidate->hotspots;
        for (guint j = 0; j < hotspots->len; j++) {
            const struct mp_hotspot *hotspot = hotspots->pdata[j];
            bool is_new = is_sweep(NULL, hotspot, NULL) && !hotspot->is_explained &&
                          mp_hotspots_overlap(hotspot, own->usage.top) &&
                          100 * hotspot->percent >= LEAST_PASS_PERCENT * own->usage.percent;
            for (guint k = 0; is_new && k < loops->len; k++)
                is_new = !mp_locations_are_near(hotspot->own.location, loops->pdata[k]);
            if (is_new)
                g_ptr_array_add(loops, (void *)hotspot->own.location);
        }
    }
    return loops->len;
}

/* NULL for a lone loop over narrow elements, which is what the other changes lead to. */
static const char *choose_change(struct mp_advisor *advisor, const struct mp_hotspot *top,
                                 unsigned passes)
{
    bool is_wide = top->shape.element_bytes >= WIDE_ELEMENT_BYTES;
    if (top->motion == MP_MOTION_BULK && passes <= 2)
        return "move fewer bytes: work in place or swap pointers instead of copying, or fill and "
               "use it in pieces that stay in the cache";
    if (passes > 1)
        return mp_advisor_text(
            advisor,
            "move fewer bytes: %u loops sweep the data in turn, so fuse them, or "
            "run them all on a piece that fits the cache before the next%s",
            passes, is_wide ? "; or use smaller types" : "");
    return is_wide ? "move fewer bytes: use smaller types than these of 8 B, or fuse its passes so "
                     "that each does the work of several"
                   : NULL;
}

/* One object may take the samples for all that its loop goes through, so they are judged as one. */
static struct loop_totals add_up_loop(const GArray *sweeps, const struct mp_hotspot *top)
{
    struct loop_totals loop = {0};
    for (guint i = 0; i < sweeps->len; i++) {
        const struct swept_site *sweep = &g_array_index(sweeps, struct swept_site, i);
        const struct mp_hotspot *other = sweep->usage.top;
        loop.all_bytes += mp_hotspots_overlap(other, top) ? sweep->bytes : 0;
        if (!mp_locations_are_near(other->own.location, top->own.location))
            continue;
        loop.traffic += sweep->traffic;
        loop.percent += sweep->usage.percent;
        if (!other->timing || other->timing->level >= MP_LEVEL_L3)
            loop.waiting_percent += sweep->usage.percent * sweep->usage.waiting_share;
    }
    return loop;
}

static bool is_held_by_bandwidth(const struct mp_advisor *advisor, const struct loop_totals *loop,
                                 const struct mp_hotspot *top)
{
    double percent = fmax(loop->percent, mp_advisor_loop_percent(advisor, top->stack->location));
    /* Both are 1 at their thresholds. */
    double waiting = 100 * loop->waiting_percent / percent / LEAST_WAITING_PERCENT;
    double rate = 100 * loop->traffic / dram_rate(advisor) / LEAST_RATE_PERCENT;
    if (waiting >= 1 && loop->all_bytes > 4 * mp_advisor_cache_bytes(advisor, MP_IN_L2))
        return true;
    /* From a cache, the same rate would be no limit. */
    return advisor->topology->is_measured &&
           loop->all_bytes > 3 * mp_advisor_cache_bytes(advisor, MP_IN_L3) &&
           (rate >= 1 || (rate >= near_miss && waiting >= near_miss / 2));
}

static void examine(struct mp_advisor *advisor, const GArray *sweeps,
                    const struct swept_site *sweep)
{
    const struct mp_hotspot *top = sweep->usage.top;
    struct loop_totals loop = add_up_loop(sweeps, top);
    if (!is_held_by_bandwidth(advisor, &loop, top))
        return;
    const char *change = choose_change(advisor, top, count_passes(sweeps, sweep));
    if (!change) {
        if (loop.percent >= LEAST_REMARK_PERCENT)
            advisor->remark = mp_advisor_text(
                advisor, "%s sweeps as fast as memory allows, but has no other loop to fuse with",
                mp_advisor_code(advisor, top->own.frame));
        return;
    }
    bool waits = 100 * sweep->usage.waiting_share >= LEAST_WAITING_PERCENT;
    double round_rate =
        (double)(top->highest - top->lowest) / fmax(mp_advisor_interval_ns(advisor), 1);
    bool may_wrap = sweep->rate + round_rate < speed_margin * dram_rate(advisor);
    struct mp_finding finding = mp_advisor_finding(advisor, sweep->candidate->site, &sweep->usage);
    finding.change = change;
    finding.evidence = mp_advisor_text(
        advisor,
        "a thread sweeps %s of it%s, where one core reads %.0f GB/s in all from DRAM%s%s%s",
        mp_spell_bytes(sweep->bytes).text,
        sweep->rate > 0 ? mp_advisor_text(advisor, " at %s%.1f GB/s",
                                          may_wrap ? "no less than " : "", sweep->rate)
                        : "",
        dram_rate(advisor), advisor->topology->is_measured ? "" : " on a typical machine",
        waits ? "; " : "", waits ? mp_advisor_waiting(advisor, &sweep->usage) : "");
    mp_advisor_report(advisor, finding);
}

bool mp_rule_streaming(struct mp_advisor *advisor, struct mp_error *err G_GNUC_UNUSED)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct swept_site));
    for (guint i = 0; i < advisor->candidates->len; i++) {
        struct swept_site sweep;
        if (find_sweep(advisor, mp_advisor_candidate(advisor, i), &sweep))
            g_array_append_val(found, sweep);
    }
    for (guint i = 0; i < found->len; i++)
        examine(advisor, found, &g_array_index(found, struct swept_site, i));
    return true;
}
