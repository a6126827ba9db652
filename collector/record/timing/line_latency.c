/* line_latency.c: decides where each new line of a trace came from.
 *
 * A timing tells DRAM from a cache, and little more. It is good to about 10 ns, and a trace takes
 * hundreds of times as long as the program would, during which its hottest lines sink to L3, and
 * one in a hundred to DRAM. The addresses tell the rest: a line that turns up in two traces is in
 * constant use, and how often that happens gives the size of an instruction's working set. */
#include "record/timing/judged_trace.h"
#include "util/hash.h"
#include "util/strides.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

enum {
    LINE = MP_TRACE_LINE_BYTES,
    FETCHED_STEPS = 300, /* about what a core has in flight */
    MISSES_PAST_FETCHED = 3,
    LEAST_COUNTED_STEPS = 50,
    AGEING_NS = 10, /* what a timing of a cached line typically reads */
    INTERRUPT_NS = 1500,
    LEAST_NEAR_TIMINGS = 6,
    REVISIT_STEPS = 50,
    LEAST_LINES_FOR_NOISE = 16,
    TRACES_TO_KNOW_HOT_LINES = 8,
    LEAST_PROBES = 3,
    MOST_PROBES = 8,
    /* For one core: scattered lines, and those that each need a walk of the page table. */
    LINES_IN_FLIGHT = 14,
    WALKS_IN_FLIGHT = 6,
    PAGE_BYTES = 4096,
    TLB_ENTRIES = 2048,
    LEAST_RESTARTS = 3,
    MOST_UNSEEN_WALK = 64, /* times what was traced of it */
    L1_SETS = 64,
    MOST_L1_WAYS = 16,
    L2_TRANSFER_CYCLES = 2,
};

struct series_timings {
    uint32_t new_lines, seen_lines, near_count, probe_count;
    uint64_t lowest, highest;
    /* Timed lines and their clear misses: [1] for those in constant use, [0] for others. */
    uint32_t timed[2], misses[2];
    bool misses_are_noise;
    double near_ns; /* the sum of the timings that were no clear miss */
    float probes_ns[MOST_PROBES];
    /* The verdicts: for a line without a clear timing of its own, and for all of a stride's. */
    double usual_ns, ahead_ns;
};

struct latency_finder {
    struct mp_judged_trace *trace;
    struct series_timings *series;
    GHashTable *lines;   /* the first step at each */
    bool *was_revisited; /* by step */
};

/* NAN if there is no timing, or an interrupt spoilt it. */
static double timed_ns(const struct mp_judged_trace *trace, const struct mp_trace_step *step)
{
    double ns = step->extra_ticks * 1e6 / trace->record->ticks_per_ms;
    return step->extra_ticks == MP_NOT_TIMED || fabs(ns) > INTERRUPT_NS ? NAN : ns;
}

static bool is_clear_miss(const struct mp_judged_trace *trace, double ns)
{
    return ns > AGEING_NS + mp_curve_extra_ns(trace->curve, MP_IN_DRAM) / 2;
}

static void choose_first_counted(struct mp_judged_trace *trace)
{
    uint32_t first = 0;
    for (unsigned misses = 0;
         first < MIN(FETCHED_STEPS, trace->step_count) && misses < MISSES_PAST_FETCHED; first++)
        misses += is_clear_miss(trace, timed_ns(trace, &trace->steps[first].step));
    trace->first_counted =
        first + LEAST_COUNTED_STEPS <= trace->step_count ? first : trace->step_count;
}

static void *line_key(uint64_t address)
{
    return GSIZE_TO_POINTER(address / LINE);
}

/* Returns whether an earlier trace had the line too. One that always misses is contended for. */
static bool remember_line(struct mp_judged_trace *trace, struct mp_judged_step *judged, double ns)
{
    enum { RECENT_SIGHTINGS = 3 };
    uint64_t hash = mp_hash_bits(judged->step.address / LINE, 64);
    struct mp_seen_line *line = &trace->history->lines[hash >> (64 - MP_HISTORY_LINE_BITS)];
    bool was_seen = line->tag == ((uint32_t)(hash >> 16) | 1);
    judged->is_hot = was_seen && line->hits % (1 << RECENT_SIGHTINGS);
    *line = (struct mp_seen_line){(uint32_t)(hash >> 16) | 1,
                                  (was_seen ? line->hits << 1 : 0) | !is_clear_miss(trace, ns)};
    return was_seen;
}

static void gather_timings(struct latency_finder *finder)
{
    struct mp_judged_trace *trace = finder->trace;
    for (uint32_t i = 0; i < trace->step_count; i++) {
        struct mp_judged_step *judged = &trace->steps[i];
        const struct mp_trace_step *step = &judged->step;
        struct series_timings *series = &finder->series[mp_series_index(step)];
        const struct mp_judged_step *first =
            step->flags ? g_hash_table_lookup(finder->lines, line_key(step->address)) : NULL;
        if (first && first->step.instruction == step->instruction &&
            judged - first >= REVISIT_STEPS)
            finder->was_revisited[first - trace->steps] = true;
        if (first || !step->flags)
            continue;
        judged->is_new_line = g_hash_table_insert(finder->lines, line_key(step->address), judged);
        series->lowest = series->new_lines++ ? MIN(series->lowest, step->address) : step->address;
        series->highest = MAX(series->highest, step->address);
        double ns = timed_ns(trace, step);
        series->seen_lines += remember_line(trace, judged, ns);
        if (i >= trace->first_counted && !isnan(ns) && !is_clear_miss(trace, fabs(ns))) {
            series->near_count++;
            series->near_ns += ns;
        }
    }
    for (uint32_t i = 0; i < trace->record->step_count; i++) {
        const struct mp_trace_step *step = &trace->record->steps[i];
        struct series_timings *series = &finder->series[mp_series_index(step)];
        if (step->flags & MP_STEP_PROBE && series->probe_count < MOST_PROBES &&
            !isnan(timed_ns(trace, step)))
            series->probes_ns[series->probe_count++] = (float)timed_ns(trace, step);
    }
}

/* Lines in constant use show how many misses the trace itself has caused. False if the trace is
 * of no use, as when something else has just run on the core. */
static bool find_noise(struct latency_finder *finder)
{
    const double usual_rate = 0.01, most_rate = 0.3, disturbed_rate = 0.1, deviations = 2.5;
    const struct mp_judged_trace *trace = finder->trace;
    double hot_lines = 0, hot_misses = 0;
    bool is_unclear = false;
    for (uint32_t i = 0; i < trace->step_count; i++) {
        const struct mp_judged_step *judged = &trace->steps[i];
        struct series_timings *series = &finder->series[mp_series_index(&judged->step)];
        double ns = timed_ns(trace, &judged->step);
        if (isnan(ns))
            continue;
        hot_lines += judged->is_hot;
        hot_misses += judged->is_hot && is_clear_miss(trace, ns);
        bool is_in_use = judged->is_hot || finder->was_revisited[i];
        series->timed[is_in_use]++;
        series->misses[is_in_use] += is_clear_miss(trace, ns);
    }
    for (uint32_t i = 0; i < 2U * trace->record->instruction_count; i++) {
        struct series_timings *series = &finder->series[i];
        double rate = series->misses[1] / (double)MAX(series->timed[1], LEAST_LINES_FOR_NOISE);
        double expected = fmax(rate, usual_rate) * series->timed[0];
        series->misses_are_noise = series->timed[0] + series->timed[1] >= LEAST_LINES_FOR_NOISE &&
                                   rate < most_rate &&
                                   series->misses[0] <= expected + deviations * sqrt(expected);
        /* Without an earlier trace, a few misses among mostly hot lines cannot be judged. */
        is_unclear |= !series->seen_lines && series->timed[1] >= LEAST_LINES_FOR_NOISE / 2 &&
                      !series->misses_are_noise && series->misses[0] < most_rate * series->timed[0];
    }
    return !is_unclear && hot_misses <= disturbed_rate * hot_lines + deviations;
}

static int by_value(const void *left, const void *right)
{
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* Leaves out the two ends: one probe in each page also pays for the TLB. */
static double trimmed_mean(float *values, uint32_t count)
{
    qsort(values, count, sizeof *values, by_value);
    uint32_t trimmed = (count + 1) / 4;
    double sum = 0;
    for (uint32_t i = trimmed; i < count - trimmed; i++)
        sum += values[i];
    return sum / (count - 2 * trimmed);
}

static struct mp_seen_series *seen_series(const struct mp_judged_trace *trace, uint32_t index)
{
    uint64_t key = 2 * mp_trace_instructions(trace->record)[index / 2].address + index % 2;
    struct mp_seen_series *seen =
        &trace->history->series[mp_hash_bits(key, MP_HISTORY_SERIES_BITS)];
    if (seen->tag != (uint32_t)key)
        *seen = (struct mp_seen_series){.tag = (uint32_t)key};
    return seen;
}

/* A cautious estimate. Of any two random accesses among n lines, one in n is to the same line. */
static double working_set_bytes(const struct mp_judged_trace *trace, uint32_t index,
                                const struct series_timings *timings)
{
    struct mp_seen_series *earlier = seen_series(trace, index);
    double accesses = trace->series[index].count, lines = timings->new_lines;
    double within = accesses * lines / 2 / (accesses - lines + 1);
    double between = (double)earlier->lines * lines / (timings->seen_lines + 1);
    bool is_first = earlier->lines == 0;
    earlier->lines = MIN(earlier->lines + timings->new_lines - timings->seen_lines,
                         1U << (MP_HISTORY_LINE_BITS - 2));
    return is_first ? fmin(within * LINE, (double)(timings->highest - timings->lowest))
                    : between * LINE;
}

/* The mean extra latency of a hit in some cache, among so many bytes. */
static double cached_extra_ns(const struct mp_latency_curve *curve, double bytes, double timed)
{
    double beyond_l1 = fmax(1 - (double)curve->levels[MP_IN_L1].bytes / fmax(bytes, 1), 0);
    double beyond_l2 = fmax(1 - (double)curve->levels[MP_IN_L2].bytes / fmax(bytes, 1), 0);
    /* The timings show the TLB's part too. */
    return fmax(beyond_l1 - beyond_l2, 0) * mp_curve_extra_ns(curve, MP_IN_L2) +
           beyond_l2 * fmax(mp_curve_extra_ns(curve, MP_IN_L3), timed - 2 * AGEING_NS);
}

/* How often a walk restarts gives its length. But a trace sees so little of a long one that a short
 * run may have no restart. Until there are enough, it is how far one went back, or else the span of
 * the traces. That may cover several objects, hence the limit. */
static double walk_lines(const struct mp_seen_series *seen, uint64_t stride)
{
    double traced = (double)seen->accesses / MAX(seen->restarts, 1);
    if (seen->restarts >= LEAST_RESTARTS)
        return traced;
    double reach = seen->restarts ? seen->longest_return
                                  : (double)(seen->highest - seen->lowest) / (double)stride;
    return CLAMP(reach, traced, MOST_UNSEEN_WALK * traced);
}

/* No timing can tell L2 or L3 from L1. But a walk that leaves most of each line for later passes
 * needs room for all its lines and pages. */
static double sparse_walk_extra_ns(const struct mp_judged_trace *trace, uint32_t index,
                                   const struct series_timings *timings)
{
    struct mp_access_series *series = &trace->series[index];
    uint64_t stride = mp_stride_bytes(series->stride);
    if (stride < LINE || series->used_bytes > series->count * LINE / 2)
        return 0;
    struct mp_seen_series *seen = seen_series(trace, index);
    seen->lowest = seen->accesses ? MIN(seen->lowest, timings->lowest) : timings->lowest;
    seen->highest = MAX(seen->highest, timings->highest);
    seen->accesses += series->count * series->copies;
    seen->restarts += series->restarts;
    seen->longest_return = MAX(seen->longest_return, series->longest_return);
    double lines = walk_lines(seen, stride);
    series->walk_lines = seen->restarts >= LEAST_RESTARTS ? (uint32_t)lines : 0;
    double pages = lines * (double)MIN(stride, PAGE_BYTES) / PAGE_BYTES;
    return cached_extra_ns(trace->curve, lines * LINE * (double)mp_stride_crowding(series->stride),
                           0) +
           fmax(1 - TLB_ENTRIES / pages, 0) * mp_curve_extra_ns(trace->curve, MP_IN_L3);
}

static void judge_series(const struct mp_judged_trace *trace, uint32_t index,
                         struct series_timings *timings)
{
    if (timings->new_lines == 0)
        return;
    const struct mp_latency_curve *curve = trace->curve;
    double near_ns =
        timings->near_count >= LEAST_NEAR_TIMINGS ? timings->near_ns / timings->near_count : 0;
    double bytes = working_set_bytes(trace, index, timings);
    if (trace->series[index].pattern != MP_ACCESS_STRIDE) {
        timings->usual_ns = cached_extra_ns(curve, bytes, near_ns);
    } else if (timings->probe_count >= LEAST_PROBES) {
        double ahead_ns = trimmed_mean(timings->probes_ns, timings->probe_count) - AGEING_NS;
        timings->ahead_ns = mp_curve_depth(curve, ahead_ns) >= MP_IN_L3 ? ahead_ns : 0;
        timings->usual_ns = CLAMP(near_ns - 2 * AGEING_NS, 0, timings->ahead_ns);
    }
    timings->usual_ns = fmax(timings->usual_ns, sparse_walk_extra_ns(trace, index, timings));
}

/* A sweep keeps more lines in flight than scattered accesses do. If it is slower than the idle
 * machine was, so is its rate. */
static double transfer_ns(const struct latency_finder *finder, const struct mp_judged_step *judged,
                          bool is_strided, double extra_ns)
{
    const struct mp_latency_curve *curve = finder->trace->curve;
    uint64_t address = judged->step.address;
    if (mp_stride_bytes(finder->trace->series[mp_series_index(&judged->step)].stride) >
        PAGE_BYTES / 2)
        return extra_ns / WALKS_IN_FLIGHT;
    if (!is_strided || !(g_hash_table_contains(finder->lines, line_key(address - LINE)) ||
                         g_hash_table_contains(finder->lines, line_key(address + LINE))))
        return extra_ns / LINES_IN_FLIGHT;
    enum mp_depth depth = mp_curve_depth(curve, extra_ns);
    double slowing = depth == MP_IN_DRAM ? extra_ns / mp_curve_extra_ns(curve, depth) : 1;
    /* A line that is written has to go back too. */
    return curve->levels[depth].line_ns * slowing * (judged->step.flags & MP_STEP_STORE ? 2 : 1);
}

static void set_latency(const struct latency_finder *finder, struct mp_judged_step *judged)
{
    const struct mp_judged_trace *trace = finder->trace;
    const struct series_timings *series = &finder->series[mp_series_index(&judged->step)];
    double own_ns = timed_ns(trace, &judged->step), cycle_ns = trace->curve->cycle_ns;
    double exposed_ns = is_clear_miss(trace, own_ns) && !judged->is_hot && !series->misses_are_noise
                            ? own_ns - AGEING_NS
                            : series->usual_ns;
    double extra_ns = fmax(exposed_ns, series->ahead_ns);
    if (mp_curve_depth(trace->curve, extra_ns) == MP_IN_L1)
        return;
    judged->exposed = (float)(exposed_ns / cycle_ns);
    judged->extra = (float)(extra_ns / cycle_ns);
    judged->transfer = (float)fmax(
        transfer_ns(finder, judged, series->ahead_ns > 0, extra_ns) / cycle_ns, L2_TRANSFER_CYCLES);
}

/* L1 is indexed by the virtual address, so its conflicts can be simulated. */
static void add_conflicts(struct mp_judged_trace *trace)
{
    const struct mp_latency_curve *curve = trace->curve;
    unsigned ways = CLAMP(curve->levels[MP_IN_L1].bytes / L1_SETS / LINE, 8, MOST_L1_WAYS);
    uint64_t sets[L1_SETS][MOST_L1_WAYS] = {0};                     /* most recently used first */
    g_autoptr(GHashTable) last_used = g_hash_table_new(NULL, NULL); /* when, in fills */
    uint32_t fills = 0;
    for (uint32_t i = 0; i < trace->step_count; i++) {
        struct mp_judged_step *judged = &trace->steps[i];
        if (!judged->step.flags)
            continue;
        uint64_t line = judged->step.address / LINE, *set = sets[line % L1_SETS];
        unsigned way = 0;
        while (way < ways - 1 && set[way] != line)
            way++;
        bool misses = set[way] != line;
        void *key = line_key(judged->step.address);
        uint32_t used = GPOINTER_TO_UINT(g_hash_table_lookup(last_used, key));
        judged->conflicts = misses && used && fills - used < ways * L1_SETS / 2;
        fills += misses;
        g_hash_table_insert(last_used, key, GUINT_TO_POINTER(fills));
        if (set[way] && misses && judged->extra == 0) {
            judged->is_new_line = true;
            judged->extra = judged->exposed =
                (float)(mp_curve_extra_ns(curve, MP_IN_L2) / curve->cycle_ns);
            judged->transfer = L2_TRANSFER_CYCLES;
        }
        memmove(set + 1, set, way * sizeof *set);
        set[0] = line;
    }
}

void mp_trace_find_latencies(struct mp_judged_trace *trace)
{
    uint32_t series_count = 2U * trace->record->instruction_count;
    g_autofree struct series_timings *series = g_new0(struct series_timings, series_count);
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    g_autofree bool *was_revisited = g_new0(bool, trace->step_count);
    struct latency_finder finder = {trace, series, lines, was_revisited};
    trace->knows_hot_lines = trace->history->traces++ >= TRACES_TO_KNOW_HOT_LINES;
    choose_first_counted(trace);
    gather_timings(&finder);
    if (!find_noise(&finder))
        trace->first_counted = trace->step_count;
    for (uint32_t i = 0; i < series_count; i++)
        judge_series(trace, i, &series[i]);
    for (uint32_t i = 0; i < trace->step_count; i++) {
        if (trace->steps[i].is_new_line)
            set_latency(&finder, &trace->steps[i]);
    }
    add_conflicts(trace);
}
