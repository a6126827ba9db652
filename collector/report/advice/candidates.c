#include "report/advice/candidates.h"

#include "report/analysis/allocator_time.h"
#include "report/query/access_shapes.h"
#include "util/strides.h"

#include <math.h>

enum {
    LEAST_TRACED_ACCESSES = 8,
    EMULATED_STEPS = 3, /* so that many of a walk's steps show its restart */
    LEAST_RESTARTS = 3,
    LEAST_TRACES = 3,
    MOST_SHORTFALL = 20,
};

struct candidate_finder {
    struct mp_query *query;
    const struct mp_waiting *waiting;
    const struct mp_timings *timings;
    const struct mp_annotations *annotations;
    const struct mp_access_shapes *shapes;
};

static unsigned used_bytes_by_code(const struct mp_hotspot *hotspot)
{
    bool is_used[3 * MP_LINE_BYTES] = {0};
    const GArray *neighbours = hotspot->code ? hotspot->code->neighbours : NULL;
    struct mp_adjacent_access access = {.size_bytes = hotspot->size_bytes};
    unsigned used = 0;
    for (guint i = 0;; access = g_array_index(neighbours, struct mp_adjacent_access, i++)) {
        for (unsigned byte = 0; byte < MIN(access.size_bytes, MP_LINE_BYTES); byte++) {
            bool *flag = &is_used[(MP_LINE_BYTES + access.offset + byte) % sizeof is_used];
            used += !*flag;
            *flag = true;
        }
        if (!neighbours || i == neighbours->len)
            return MIN(used, MP_LINE_BYTES);
    }
}

static void find_shape(const struct candidate_finder *finder, struct mp_hotspot *hotspot)
{
    const struct mp_timing *timing = hotspot->timing;
    struct mp_location_shape seen = mp_access_shapes_find(finder->shapes, hotspot->stack->location);
    hotspot->shape = seen.shape;
    const struct mp_type *type = hotspot->code ? hotspot->code->type : NULL;
    if (type && type->kind == MP_TYPE_SCALAR)
        hotspot->shape.element_bytes = type->bytes;
    hotspot->used_bytes = used_bytes_by_code(hotspot);
    if (timing && timing->pattern && timing->accesses >= LEAST_TRACED_ACCESSES) {
        hotspot->shape.pattern = timing->pattern;
        hotspot->shape.stride = timing->pattern == MP_ACCESS_STRIDE ? timing->stride : 0;
        hotspot->used_bytes =
            MAX((timing->used_bytes + timing->accesses / 2) / timing->accesses, 1);
        hotspot->walk_lines = timing->walk_lines;
    } else if (seen.irregular >= LEAST_RESTARTS) {
        hotspot->walk_lines = EMULATED_STEPS * (seen.regular + seen.irregular) / seen.irregular;
    }
    if (!hotspot->shape.pattern && hotspot->code && hotspot->code->step_bytes) {
        hotspot->shape.pattern = MP_ACCESS_STRIDE;
        hotspot->shape.stride = hotspot->code->step_bytes;
    }
}

static enum mp_motion motion_of(const struct mp_hotspot *hotspot)
{
    const struct mp_access_shape *shape = &hotspot->shape;
    if (mp_stride_bytes(shape->stride) >= MP_LINE_BYTES && hotspot->used_bytes <= MP_LINE_BYTES / 2)
        return MP_MOTION_STRIDE;
    if (shape->idiom == MP_IDIOM_FILL || shape->idiom == MP_IDIOM_COPY)
        return MP_MOTION_BULK;
    if (shape->pattern == MP_ACCESS_CHAIN || shape->pattern == MP_ACCESS_GATHER)
        return MP_MOTION_SCATTER;
    if (shape->pattern == MP_ACCESS_FIXED)
        return MP_MOTION_FIXED;
    return shape->stride ? MP_MOTION_SWEEP : MP_MOTION_UNKNOWN;
}

static struct mp_hotspot *hotspot_for(const struct candidate_finder *finder,
                                      const struct mp_candidate *candidate,
                                      struct mp_number_map *by_locations,
                                      const struct mp_sample *sample)
{
    const struct mp_location *location = sample->stack->location;
    struct mp_stack_step own = mp_sites_own_step(finder->query->sites, sample->stack);
    uint64_t key = mp_pair_key(own.location->id, location->id);
    struct mp_hotspot *hotspot = (void *)mp_number_map_get(by_locations, key);
    if (hotspot)
        return hotspot;
    hotspot = MP_QUERY_NEW0(finder->query, struct mp_hotspot, 1);
    *hotspot = (struct mp_hotspot){
        .stack = sample->stack,
        .process = sample->thread->process,
        .own = own,
        .code = mp_annotations_of_access(finder->annotations, sample),
        .timing = mp_timing_of_instruction(finder->timings, location, candidate->site),
        .size_bytes = sample->access.size_bytes,
        .first_ns = sample->time_ns,
        .lowest = UINT64_MAX,
        .locked = sample->access.locked,
    };
    find_shape(finder, hotspot);
    hotspot->motion = motion_of(hotspot);
    mp_number_map_set(by_locations, key, (uintptr_t)hotspot);
    g_ptr_array_add(candidate->hotspots, hotspot);
    return hotspot;
}

static void add_sample(const struct candidate_finder *finder, struct mp_hotspot *hotspot,
                       const struct mp_sample *sample)
{
    uint64_t position = mp_sample_position(sample), stride = mp_stride_bytes(hotspot->shape.stride);
    uint64_t place = hotspot->motion == MP_MOTION_STRIDE ? position % stride : position;
    hotspot->moves += hotspot->weight.samples && place != hotspot->place;
    hotspot->place = place;
    mp_weight_add_sample(&hotspot->weight, sample);
    mp_waiting_add(finder->waiting, MP_WAITING_OF_DATA, sample, &hotspot->waiting);
    hotspot->first_ns = MIN(hotspot->first_ns, sample->time_ns);
    hotspot->last_ns = MAX(hotspot->last_ns, sample->time_ns);
    if (!mp_sample_knows_page(sample))
        return;
    hotspot->lowest = MIN(hotspot->lowest, position);
    hotspot->highest = MAX(hotspot->highest, position);
    hotspot->sets |= UINT64_C(1) << sample->access.address % MP_PAGE_BYTES / MP_LINE_BYTES;
}

/* Slow stores hold up whichever instruction finds their queue full, and that gets the samples. Only
 * the traces tell whose time it is. */
static double percent_of(const struct mp_query *query, const struct mp_hotspot *hotspot)
{
    const struct mp_timing *timing = hotspot->timing;
    double samples = (double)hotspot->weight.samples;
    if (hotspot->motion != MP_MOTION_STRIDE || !hotspot->weight.stores || !timing ||
        timing->traces < LEAST_TRACES || !timing->samples)
        return mp_weight_percent(query, &hotspot->weight);
    double traced = timing->busy_ns * 1e-9 * samples / (double)timing->samples *
                    (double)mp_profile_number(query->profile, "frequency_hz", 0);
    return CLAMP(traced, samples, MOST_SHORTFALL * samples) * mp_query_percent(query, 1, 1);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct mp_hotspot *a = *(void *const *)left, *b = *(void *const *)right;
    return MP_COMPARE(b->percent, a->percent);
}

static void find_hotspots(const struct candidate_finder *finder,
                          const struct mp_candidate *candidate, uint32_t fields)
{
    MP_AUTO_NUMBER_MAP struct mp_number_map *by_locations = mp_number_map_new();
    struct mp_site_cursor cursor = {candidate->samples, .fields = fields};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        struct mp_hotspot *hotspot =
            (void *)mp_number_map_get(candidate->by_stack, (uintptr_t)sample->stack);
        if (!hotspot) {
            hotspot = hotspot_for(finder, candidate, by_locations, sample);
            mp_number_map_set(candidate->by_stack, (uintptr_t)sample->stack, (uintptr_t)hotspot);
        }
        add_sample(finder, hotspot, sample);
    }
    for (guint i = 0; i < candidate->hotspots->len; i++) {
        struct mp_hotspot *hotspot = candidate->hotspots->pdata[i];
        hotspot->percent = percent_of(finder->query, hotspot);
        hotspot->lowest = MIN(hotspot->lowest, hotspot->highest);
    }
    g_ptr_array_sort(candidate->hotspots, heaviest_first);
}

static void *find_candidates(struct mp_query *query, struct mp_error *err)
{
    struct candidate_finder finder = {.query = query};
    uint32_t fields = MP_CANDIDATE_NEEDS | mp_waiting_fields(query);
    mp_query_keep(query, fields);
    finder.waiting = mp_waiting_of(query, err);
    finder.timings = finder.waiting ? mp_timings_of(query, err) : NULL;
    finder.annotations = finder.timings ? mp_annotations_of(query, err) : NULL;
    finder.shapes = finder.annotations ? mp_access_shapes_of(query, err) : NULL;
    const struct mp_site_index *index = finder.shapes ? mp_site_index_of(query, fields, err) : NULL;
    const struct mp_allocator_time *allocator = index ? mp_allocator_time_of(query, err) : NULL;
    if (!allocator)
        return NULL;
    GArray *candidates = mp_query_new_array(query, sizeof(struct mp_candidate));
    for (uint32_t id = 1; id <= mp_sites_count(query->sites); id++) {
        const struct mp_site_samples *samples = &index->by_id[id];
        if (samples->numbers->len == 0 && allocator->sites[id].zeroing_samples == 0)
            continue;
        struct mp_candidate candidate = {samples->site, samples, mp_query_new_list(query),
                                         mp_query_new_map(query),
                                         mp_timing_of_site(finder.timings, samples->site)};
        find_hotspots(&finder, &candidate, fields);
        g_array_append_val(candidates, candidate);
    }
    return candidates;
}

const GArray *mp_candidates_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, find_candidates, err);
}

struct mp_accesses mp_candidate_accesses(const struct mp_query *query,
                                         const struct mp_candidate *candidate,
                                         mp_hotspot_test *test, const void *context)
{
    struct mp_accesses usage = {0};
    struct mp_waiting_sum waiting = {0};
    size_t count = 0;
    for (guint i = 0; i < candidate->hotspots->len; i++) {
        const struct mp_hotspot *hotspot = candidate->hotspots->pdata[i];
        if (test && (hotspot->is_explained || !test(candidate, hotspot, context)))
            continue;
        usage.first_ns = usage.top ? MIN(usage.first_ns, hotspot->first_ns) : hotspot->first_ns;
        usage.last_ns = MAX(usage.last_ns, hotspot->last_ns);
        usage.top = usage.top ? usage.top : hotspot;
        usage.percent += hotspot->percent;
        if (count < MP_MOST_PLACES)
            usage.places[count++] = hotspot->stack->location;
        mp_weight_add(&usage.weight, &hotspot->weight);
        mp_waiting_sum_add(&waiting, &hotspot->waiting);
    }
    double sampled_percent = mp_weight_percent(query, &usage.weight);
    struct mp_waiting_figure figure = mp_waiting_figure(query, &waiting, sampled_percent);
    usage.waiting_share = sampled_percent > 0 ? figure.percent / sampled_percent : 0;
    usage.is_estimated = figure.is_estimated;
    return usage;
}

void mp_candidate_explain(const struct mp_candidate *candidate, mp_hotspot_test *test,
                          const void *context)
{
    for (guint i = 0; i < candidate->hotspots->len; i++) {
        struct mp_hotspot *hotspot = candidate->hotspots->pdata[i];
        hotspot->is_explained |= test(candidate, hotspot, context);
    }
}
