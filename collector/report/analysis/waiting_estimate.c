#include "report/analysis/waiting_estimate.h"

#include "report/analysis/footprint.h"
#include "report/query/access_shapes.h"
#include "report/query/annotations.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_SWEEP_SAMPLES = 30,
    MOST_TELLING_STEP_BYTES = MP_LINE_BYTES / 2,
    /* What a loop typically does besides waiting: for a scattered access, and for a swept line. */
    ACCESS_WORK_CYCLES = 12,
    LINE_WORK_CYCLES = 6,
};

struct sweep_samples {
    uint32_t all, at_line_start;
};

struct mp_estimator {
    const struct mp_query *query;
    const struct mp_annotations *annotations;
    const struct mp_access_shapes *shapes;
    const struct mp_latency_curve *curve;
    const GArray *footprints;
    struct sweep_samples *sweeps; /* in the order of the profile's locations */
};

/* 0 unless the instruction takes several steps through each line. */
static int small_step(const struct mp_estimator *estimator, const struct mp_sample *sample)
{
    const struct mp_annotation *code =
        mp_annotations_of_location(estimator->annotations, sample->stack->location);
    return code && sample->stack->location->id && abs(code->step_bytes) <= MOST_TELLING_STEP_BYTES
               ? code->step_bytes
               : 0;
}

static struct sweep_samples *sweep_of(const struct mp_estimator *estimator,
                                      const struct mp_sample *sample)
{
    return &estimator->sweeps[mp_id_array_index(estimator->query->profile->locations,
                                                sample->stack->location)];
}

static bool count_sweep(const struct mp_sample *sample, void *context)
{
    int step = small_step(context, sample), offset = (int)(sample->access.address % MP_LINE_BYTES);
    if (step && sample->access.resolution == MP_RESOLUTION_EXACT) {
        struct sweep_samples *sweep = sweep_of(context, sample);
        sweep->all++;
        sweep->at_line_start += offset - step < 0 || offset - step >= MP_LINE_BYTES;
    }
    return true;
}

static void *prepare(struct mp_query *query, struct mp_error *err)
{
    struct mp_estimator *estimator = MP_QUERY_NEW0(query, struct mp_estimator, 1);
    const struct mp_topology *topology = mp_topology_of(query, err);
    estimator->query = query;
    estimator->annotations = topology ? mp_annotations_of(query, err) : NULL;
    estimator->shapes = estimator->annotations ? mp_access_shapes_of(query, err) : NULL;
    estimator->footprints = estimator->shapes ? mp_footprints_of(query, err) : NULL;
    if (!estimator->footprints)
        return NULL;
    estimator->curve = &topology->curve;
    estimator->sweeps = MP_QUERY_NEW0(query, struct sweep_samples, query->profile->locations->len);
    return mp_query_scan(query, MP_ESTIMATE_NEEDS, count_sweep, estimator, err) ? estimator : NULL;
}

const struct mp_estimator *mp_estimator_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, prepare, err);
}

/* Each level serves the part of the data that it has room for. */
static double share_for_size(const struct mp_latency_curve *curve, uint64_t bytes, bool is_swept)
{
    double extra_ns = 0, served = 0;
    for (enum mp_depth depth = MP_IN_L1; depth < MP_DEPTHS; depth++) {
        double fits = depth == MP_IN_DRAM ? 1 : (double)curve->levels[depth].bytes / (double)bytes;
        double share = CLAMP(fits, served, 1) - served;
        extra_ns += share * (is_swept ? curve->levels[depth].line_ns - curve->levels[0].line_ns
                                      : mp_curve_extra_ns(curve, depth));
        served += share;
    }
    double work_ns = (is_swept ? LINE_WORK_CYCLES : ACCESS_WORK_CYCLES) * curve->cycle_ns;
    return extra_ns > 0 ? extra_ns / (extra_ns + work_ns) : 0;
}

double mp_estimate_waiting(const struct mp_estimator *estimator, const struct mp_sample *sample)
{
    const struct mp_alloc_site *site = mp_query_site(estimator->query, sample);
    if (!site)
        return -1;
    const struct mp_footprint *footprint =
        &g_array_index(estimator->footprints, struct mp_footprint, site->id);
    const struct mp_latency_curve *curve = estimator->curve;
    uint64_t limit = mp_footprint_limit_bytes(site);
    /* A stack without a size stands for many, such as goroutines', each used near its top. */
    if (!footprint->touched.bytes || (site->kind == MP_MEMORY_STACK && !limit))
        return site->kind == MP_MEMORY_STACK || (limit && limit <= curve->levels[MP_IN_L1].bytes)
                   ? 0
                   : -1;

    /* A sweep that waits does so at the first access to each line. */
    int step = abs(small_step(estimator, sample));
    const struct sweep_samples *sweep = step ? sweep_of(estimator, sample) : NULL;
    if (footprint->touched.bytes <= curve->levels[MP_IN_L1].bytes &&
        !footprint->touched.lower_bound)
        return 0;
    if (sweep && sweep->all >= LEAST_SWEEP_SAMPLES) {
        double even = (double)step / MP_LINE_BYTES;
        return fmax(((double)sweep->at_line_start / sweep->all - even) / (1 - even), 0);
    }
    /* Its hottest lines are cached, however large the rest is. */
    uint64_t bytes = footprint->touched.lower_bound && site->kind != MP_MEMORY_STACK
                         ? MAX(footprint->touched.bytes, limit)
                         : footprint->touched.bytes;
    /* Uneven leaps defeat a prefetcher, even if all go one way. */
    bool is_swept =
        step || (footprint->order == MP_ORDER_SEQUENTIAL &&
                 mp_access_shapes_find(estimator->shapes, sample->stack->location).shape.pattern !=
                     MP_ACCESS_GATHER);
    return footprint->cold_share * share_for_size(curve, bytes, is_swept);
}
