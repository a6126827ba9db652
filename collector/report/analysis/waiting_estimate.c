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

/* What an instruction does to any data. */
struct code_habit {
    uint32_t samples, at_line_start; /* counted only with a step */
    int8_t step_bytes;               /* 0 unless it takes several steps through each line */
    bool gathers;
};

/* What a site's footprint says of any access to it. */
struct site_estimate {
    double scattered, swept; /* shares of waiting */
    bool is_sequential;
    bool ignores_code; /* scattered then holds for every access */
};

struct mp_estimator {
    const struct mp_query *query;
    struct code_habit *habits;   /* by mp_location_slot */
    struct site_estimate *sites; /* by id */
};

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

static struct site_estimate estimate_site(const struct mp_footprint *footprint,
                                          const struct mp_latency_curve *curve)
{
    const struct mp_alloc_site *site = footprint->site;
    uint64_t limit = mp_footprint_limit_bytes(site), l1_bytes = curve->levels[MP_IN_L1].bytes;
    /* A stack without a size stands for many, such as goroutines', each used near its top. */
    if (!footprint->touched.bytes || (site->kind == MP_MEMORY_STACK && !limit)) {
        bool is_cached = site->kind == MP_MEMORY_STACK || (limit && limit <= l1_bytes);
        return (struct site_estimate){is_cached ? 0 : -1, .ignores_code = true};
    }
    if (footprint->touched.bytes <= l1_bytes && !footprint->touched.lower_bound)
        return (struct site_estimate){.ignores_code = true};
    /* Its hottest lines are cached, however large the rest is. */
    uint64_t bytes = footprint->touched.lower_bound && site->kind != MP_MEMORY_STACK
                         ? MAX(footprint->touched.bytes, limit)
                         : footprint->touched.bytes;
    return (struct site_estimate){footprint->cold_share * share_for_size(curve, bytes, false),
                                  footprint->cold_share * share_for_size(curve, bytes, true),
                                  .is_sequential = footprint->order == MP_ORDER_SEQUENTIAL};
}

static struct code_habit *habit_of(const struct mp_estimator *estimator,
                                   const struct mp_location *location)
{
    return &estimator->habits[mp_location_slot(estimator->query->profile, location)];
}

static bool count_sweep(const struct mp_sample *sample, void *context)
{
    struct code_habit *habit = habit_of(context, sample->stack->location);
    int before = (int)(sample->access.address % MP_LINE_BYTES) - habit->step_bytes;
    if (habit->step_bytes && sample->access.resolution == MP_RESOLUTION_EXACT) {
        habit->samples++;
        habit->at_line_start += before < 0 || before >= MP_LINE_BYTES;
    }
    return true;
}

static bool find_habits(struct mp_estimator *estimator, struct mp_query *query,
                        struct mp_error *err)
{
    const struct mp_annotations *annotations = mp_annotations_of(query, err);
    const struct mp_access_shapes *shapes = annotations ? mp_access_shapes_of(query, err) : NULL;
    if (!shapes)
        return false;
    const GArray *locations = query->profile->locations;
    estimator->habits = MP_QUERY_NEW0(query, struct code_habit, locations->len + 1);
    bool has_steps = false;
    for (guint i = 0; i < locations->len; i++) {
        const struct mp_location *location = &g_array_index(locations, struct mp_location, i);
        const struct mp_annotation *code = mp_annotations_of_location(annotations, location);
        struct code_habit *habit = habit_of(estimator, location);
        if (code && abs(code->step_bytes) <= MOST_TELLING_STEP_BYTES)
            habit->step_bytes = (int8_t)code->step_bytes;
        habit->gathers = mp_access_shapes_find(shapes, location).shape.pattern == MP_ACCESS_GATHER;
        has_steps |= habit->step_bytes != 0;
    }
    uint32_t fields = MP_NEED(STACK) | MP_NEED(RESOLUTION) | MP_NEED(ADDRESS);
    return !has_steps || mp_query_scan(query, fields, count_sweep, estimator, err);
}

static void *prepare(struct mp_query *query, struct mp_error *err)
{
    struct mp_estimator *estimator = MP_QUERY_NEW0(query, struct mp_estimator, 1);
    estimator->query = query;
    const struct mp_topology *topology = mp_topology_of(query, err);
    const GArray *footprints = topology ? mp_footprints_of(query, err) : NULL;
    if (!footprints || !find_habits(estimator, query, err))
        return NULL;
    estimator->sites = MP_QUERY_NEW0(query, struct site_estimate, footprints->len);
    for (guint id = 1; id < footprints->len; id++)
        estimator->sites[id] =
            estimate_site(&g_array_index(footprints, struct mp_footprint, id), &topology->curve);
    return estimator;
}

const struct mp_estimator *mp_estimator_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, prepare, err);
}

double mp_estimate_waiting(const struct mp_estimator *estimator, const struct mp_sample *sample)
{
    const struct mp_alloc_site *site = mp_query_site(estimator->query, sample);
    if (!site)
        return -1;
    const struct site_estimate *estimate = &estimator->sites[site->id];
    if (estimate->ignores_code)
        return estimate->scattered;
    /* A sweep that waits does so at the first access to each line. */
    const struct code_habit *habit = habit_of(estimator, sample->stack->location);
    if (habit->samples >= LEAST_SWEEP_SAMPLES) {
        double even = (double)abs(habit->step_bytes) / MP_LINE_BYTES;
        return fmax(((double)habit->at_line_start / habit->samples - even) / (1 - even), 0);
    }
    /* Uneven leaps defeat a prefetcher, even if all go one way. */
    bool is_swept = habit->step_bytes || (estimate->is_sequential && !habit->gathers);
    return is_swept ? estimate->swept : estimate->scattered;
}
