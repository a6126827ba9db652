/* rule_streaming.c: sweeps that go as fast as memory can deliver. */
#include "report/advice/advisor.h"
#include "util/units.h"

#include <math.h>

enum {
    LEAST_WAITING_PERCENT = 40,
    LEAST_BLOCK_BYTES = 4096, /* between smaller ones, the prefetcher loses its way */
    LEAST_STEPS = 8,
    LEAST_PASSES = 3,
};
/* How far a sweep may outrun the one that was measured. */
static const double speed_margin = 1.5;

static bool is_sweep(const struct mp_candidate *candidate G_GNUC_UNUSED,
                     const struct mp_hotspot *hotspot, const void *context G_GNUC_UNUSED)
{
    return hotspot->motion == MP_MOTION_SWEEP || hotspot->motion == MP_MOTION_BULK;
}

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const double *)left, *(const double *)right);
}

/* In bytes per nanosecond: the median progress of one thread from one sample to its next. A sweep
 * that went all the way round in between seems slower than it is. 0 where not known. */
static double find_rate(const struct mp_candidate *candidate, const struct mp_hotspot *top,
                        double interval_ns)
{
    g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(double));
    struct mp_sample last = {0};
    const struct mp_thread *thread = NULL;
    for (guint i = 0; i < candidate->samples->numbers->len; i++) {
        struct mp_sample sample = mp_site_sample(candidate->samples, i, MP_CANDIDATE_NEEDS);
        if ((thread && sample.thread != thread) || !mp_sample_knows_page(&sample) ||
            mp_candidate_hotspot_of(candidate, &sample)->own.frame->function !=
                top->own.frame->function)
            continue;
        double ns = (double)(sample.time_ns - last.time_ns);
        double bytes = (double)(int64_t)(sample.access.address - last.access.address);
        double rate = (top->shape.stride < 0 ? -bytes : bytes) / fmax(ns, 1);
        if (thread && sample.block_id == last.block_id && rate > 0 && ns < 1.5 * interval_ns)
            g_array_append_val(rates, rate);
        last = sample;
        thread = sample.thread;
    }
    g_array_sort(rates, by_value);
    return rates->len >= LEAST_STEPS ? g_array_index(rates, double, rates->len / 2) : 0;
}

static bool comes_from_afar(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                            const struct mp_hotspot *top)
{
    return top->timing ? top->timing->level >= MP_LEVEL_L3
                       : mp_footprint_limit_bytes(candidate->site) >
                             mp_advisor_cache_bytes(advisor, MP_IN_L2);
}

static void examine(struct mp_advisor *advisor, const struct mp_candidate *candidate)
{
    const struct mp_alloc_site *site = candidate->site;
    struct mp_usage usage = mp_candidate_usage(advisor->query, candidate, is_sweep, NULL);
    if (!usage.top || 100 * usage.waiting_share < LEAST_WAITING_PERCENT ||
        site->kind == MP_MEMORY_ALLOCATOR || !comes_from_afar(advisor, candidate, usage.top) ||
        (site->allocations.parts && mp_site_mean_block_bytes(site) < LEAST_BLOCK_BYTES))
        return;
    int64_t hertz = mp_profile_number(advisor->query->profile, "frequency_hz", 0);
    double interval_ns = hertz > 0 ? 1e9 / (double)hertz : 0;
    double rate = find_rate(candidate, usage.top, interval_ns);
    double limit = MP_LINE_BYTES / advisor->topology->curve.levels[MP_IN_DRAM].line_ns;
    double bytes = (double)mp_footprint_limit_bytes(site);
    /* Data that is only filled, or read once, has no passes to fuse. */
    if (limit * interval_ns * (double)usage.weight.samples < LEAST_PASSES * bytes && hertz > 0)
        return;
    double extent = (double)(usage.top->highest - usage.top->lowest);
    bool may_wrap = rate + extent / fmax(interval_ns, 1) < speed_margin * limit;
    const char *speed = rate > 0 ? mp_advisor_text(advisor, " at %s%.1f GB/s",
                                                   may_wrap ? "no less than " : "", rate)
                                 : "";
    struct mp_finding finding = mp_advisor_finding(advisor, site, &usage);
    finding.gain_percent *= fmin(usage.waiting_share + 0.2, 1);
    finding.evidence = mp_advisor_text(
        advisor, "a thread sweeps its %s%s, where one core reads %.0f GB/s in all from DRAM%s; %s",
        mp_spell_bytes((uint64_t)bytes).text, speed, limit,
        advisor->topology->is_measured ? "" : " on a typical machine",
        mp_advisor_waiting(advisor, &usage));
    finding.change =
        usage.top->motion == MP_MOTION_BULK
            ? "move fewer bytes: work in place or swap pointers instead of copying, or fill and "
              "use it in pieces that stay in the cache"
            : "move fewer bytes: fuse the passes over it into one loop, run them all on one piece "
              "that fits the cache before the next, or use smaller types";
    mp_advisor_report(advisor, finding);
}

bool mp_rule_streaming(struct mp_advisor *advisor, struct mp_error *err G_GNUC_UNUSED)
{
    for (guint i = 0; i < advisor->candidates->len; i++)
        examine(advisor, mp_advisor_candidate(advisor, i));
    return true;
}
