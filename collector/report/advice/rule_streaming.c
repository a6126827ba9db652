/* rule_streaming.c: sweeps that go as fast as memory can deliver.
 *
 * Prefetching leaves traces little to time, so the rate counts as evidence too: successive samples
 * show how far a sweep has come. */
#include "report/advice/advisor.h"
#include "util/units.h"

#include <math.h>

enum {
    LEAST_WAITING_PERCENT = 40,
    LEAST_RATE_PERCENT = 60,  /* of what one core can read from DRAM */
    LEAST_BLOCK_BYTES = 4096, /* between smaller ones, the prefetcher loses its way */
    LEAST_STEPS = 8,
    LEAST_PASSES = 3,
    MOST_STREAMS = 4,
    LEAST_PASS_PERCENT = 10,
    SMALLEST_TYPE_BYTES = 2,
};
/* How far a sweep may outrun the one that was measured. */
static const double speed_margin = 1.5;

/* Rates are in bytes per nanosecond. */
struct sweep {
    const struct mp_candidate *candidate;
    struct mp_usage usage;
    uint64_t bytes;
    double rate;    /* of one thread through one block; 0 where not known */
    double traffic; /* for all of the site's blocks in the loop, stores counting twice */
};

static bool is_sweep(const struct mp_candidate *candidate G_GNUC_UNUSED,
                     const struct mp_hotspot *hotspot, const void *context G_GNUC_UNUSED)
{
    return hotspot->motion == MP_MOTION_SWEEP || hotspot->motion == MP_MOTION_BULK;
}

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const double *)left, *(const double *)right);
}

static double interval_ns(const struct mp_advisor *advisor)
{
    int64_t hertz = mp_profile_number(advisor->query->profile, "frequency_hz", 0);
    return hertz > 0 ? 1e9 / (double)hertz : 0;
}

static double dram_rate(const struct mp_advisor *advisor)
{
    return MP_LINE_BYTES / advisor->topology->curve.levels[MP_IN_DRAM].line_ns;
}

/* The median progress from one sample to the next. A sweep that went all the way round in between
 * seems slower than it is. */
static void find_rate(const struct mp_advisor *advisor, struct sweep *sweep)
{
    const struct mp_hotspot *top = sweep->usage.top;
    const struct mp_site_samples *samples = sweep->candidate->samples;
    g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(double));
    struct mp_sample last = {0};
    double most_ns = 1.5 * interval_ns(advisor), pairs = 0, in_one_block = 0;
    for (guint i = 0; i < samples->numbers->len; i++) {
        struct mp_sample sample = mp_site_sample(samples, i, MP_CANDIDATE_NEEDS);
        const struct mp_hotspot *hotspot = mp_candidate_hotspot_of(sweep->candidate, &sample);
        if ((last.thread && sample.thread != last.thread) || !is_sweep(NULL, hotspot, NULL) ||
            hotspot->own.frame->function != top->own.frame->function)
            continue;
        double ns = (double)(sample.time_ns - last.time_ns);
        double bytes = (double)(int64_t)(sample.access.address - last.access.address);
        double rate = (top->shape.stride < 0 ? -bytes : bytes) / fmax(ns, 1);
        bool goes_on = ns < most_ns && sample.block_id == last.block_id;
        pairs += ns < most_ns;
        in_one_block += goes_on;
        if (goes_on && rate > 0 && rate < MOST_STREAMS * dram_rate(advisor) &&
            mp_sample_knows_page(&sample))
            g_array_append_val(rates, rate);
        last = sample;
    }
    g_array_sort(rates, by_value);
    if (rates->len < LEAST_STEPS)
        return;
    sweep->rate = g_array_index(rates, double, rates->len / 2);
    sweep->traffic = sweep->rate * fmin(pairs / in_one_block, MOST_STREAMS) *
                     (1 + (double)sweep->usage.weight.stores / (double)sweep->usage.weight.samples);
}

static bool find_sweep(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                       struct sweep *sweep)
{
    const struct mp_alloc_site *site = candidate->site;
    *sweep = (struct sweep){candidate,
                            .usage = mp_candidate_usage(advisor->query, candidate, is_sweep, NULL)};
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
                         interval_ns(advisor) * (double)sweep->usage.weight.samples;
    return swept_bytes == 0 || MOST_STREAMS * swept_bytes >= LEAST_PASSES * (double)sweep->bytes;
}

/* How many loops take a good part of the time. */
static unsigned count_passes(const struct sweep *sweep)
{
    g_autoptr(GPtrArray) loops = g_ptr_array_new();
    for (guint i = 0; i < sweep->candidate->hotspots->len; i++) {
        const struct mp_hotspot *hotspot = sweep->candidate->hotspots->pdata[i];
        bool is_new = is_sweep(NULL, hotspot, NULL) &&
                      100 * hotspot->percent >= LEAST_PASS_PERCENT * sweep->usage.percent;
        for (guint j = 0; is_new && j < loops->len; j++)
            is_new = !mp_locations_are_near(hotspot->own.location, loops->pdata[j]);
        if (is_new)
            g_ptr_array_add(loops, (void *)hotspot->own.location);
    }
    return loops->len;
}

/* NULL if there is nothing left to gain. */
static const char *choose_change(struct mp_advisor *advisor, const struct sweep *sweep)
{
    const struct mp_hotspot *top = sweep->usage.top;
    const struct mp_type *type = top->code ? top->code->type : NULL;
    unsigned passes = count_passes(sweep);
    if (top->motion == MP_MOTION_BULK)
        return "move fewer bytes: work in place or swap pointers instead of copying, or fill and "
               "use it in pieces that stay in the cache";
    if (passes > 1)
        return mp_advisor_text(advisor,
                               "move fewer bytes: fuse its %u loops into one, run them all on a "
                               "piece that fits the cache before the next, or use smaller types",
                               passes);
    if ((type ? type->bytes : top->size_bytes) <= SMALLEST_TYPE_BYTES)
        return NULL;
    return "move fewer bytes: use smaller types, or fuse its passes so that each does the work of "
           "several";
}

/* loop holds the sums for all the objects that the sweep's function goes through. */
static void examine(struct mp_advisor *advisor, const struct sweep *sweep, const struct sweep *loop)
{
    const struct mp_hotspot *top = sweep->usage.top;
    bool waits = 100 * sweep->usage.waiting_share >= LEAST_WAITING_PERCENT &&
                 (!top->timing || top->timing->level >= MP_LEVEL_L3) &&
                 loop->bytes > 4 * mp_advisor_cache_bytes(advisor, MP_IN_L2);
    /* From a cache, the same rate would be no limit. */
    bool is_at_limit = 100 * loop->traffic >= LEAST_RATE_PERCENT * dram_rate(advisor) &&
                       advisor->topology->is_measured &&
                       loop->bytes > 3 * mp_advisor_cache_bytes(advisor, MP_IN_L3);
    const char *change = waits || is_at_limit ? choose_change(advisor, sweep) : NULL;
    if (!change)
        return;
    double round_rate = (double)(top->highest - top->lowest) / fmax(interval_ns(advisor), 1);
    bool may_wrap = sweep->rate + round_rate < speed_margin * dram_rate(advisor);
    struct mp_finding finding = mp_advisor_finding(advisor, sweep->candidate->site, &sweep->usage);
    finding.change = change;
    finding.evidence = mp_advisor_text(
        advisor, "a thread sweeps %s of it%s, where one core reads %.0f GB/s in all from DRAM%s%s%s",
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
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct sweep));
    for (guint i = 0; i < advisor->candidates->len; i++) {
        struct sweep sweep;
        if (find_sweep(advisor, mp_advisor_candidate(advisor, i), &sweep))
            g_array_append_val(found, sweep);
    }
    const struct sweep *sweeps = (const void *)found->data;
    for (guint i = 0; i < found->len; i++) {
        struct sweep loop = {0};
        for (guint j = 0; j < found->len; j++) {
            if (sweeps[j].usage.top->own.frame->function != sweeps[i].usage.top->own.frame->function)
                continue;
            loop.bytes += sweeps[j].bytes;
            loop.traffic += mp_locations_are_near(sweeps[j].usage.top->own.location,
                                                  sweeps[i].usage.top->own.location)
                                ? sweeps[j].traffic
                                : 0;
        }
        examine(advisor, &sweeps[i], &loop);
    }
    return true;
}
