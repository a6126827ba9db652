#include "report/analysis/footprint.h"

#include "report/analysis/arenas.h"
#include "report/analysis/key_counts.h"
#include "util/search.h"

enum {
    LEAST_SAMPLES = 20,
    MOST_ADDRESSES = 1 << 15, /* kept for one site */
    STREAMS = 1 << 12,
    PROCESS_SHIFT = 48,  /* above any address in user space */
    LONGEST_STALL = 3,   /* in samples */
    BLIND_FRACTION = 10, /* with more samples lacking an offset, the rest may be a biased few */
    LEAST_STEPS = 30,
    FASTEST_SWEEP_BYTES_PER_NS = 32,
    LEAST_ONE_WAY_PERCENT = 85,
    LEAST_JUMP_PERCENT = 30, /* random accesses give at least 50, and sweeps none */
    SECTORS = 8,
    LEAST_SECTOR_STEPS = 5,
};

const char *const mp_order_names[MP_ORDER_COUNT] = {
    [MP_ORDER_SEQUENTIAL] = "sequential", [MP_ORDER_SCATTERED] = "scattered"};

/* The samples of one instruction, in one thread, on one site. */
struct stream {
    uint32_t site_id, thread_id, location_id;
    uint64_t time_ns, address, lowest, highest;
    int direction;    /* of the last step */
    unsigned repeats; /* of the address, in a row */
};

struct survey {
    GArray *addresses;               /* a uniform selection of all */
    GArray *types;                   /* votes for the structs that were accessed; may be NULL */
    uint64_t samples, blind_samples; /* with and without an offset */
    uint64_t sweeping_samples;       /* at instructions that step through their data */
    struct mp_weight weight;
    uint64_t step_pairs, reversals;
    uint64_t telling_steps, jumps, reach_bytes; /* of steps too brief for a sweep to come round */
    /* Steps too brief for a sweep to reach every sector, by how far round the extent they went. */
    uint64_t sectors[SECTORS], sector_steps, sector_reach_bytes;
};

struct surveying {
    const struct mp_query *query;
    struct survey *surveys; /* by site id */
    const struct mp_annotations *annotations;
    GRand *random;
    struct stream streams[STREAMS];
};

static void keep_address(struct surveying *surveying, struct survey *survey, uint64_t address)
{
    if (!survey->addresses)
        survey->addresses = g_array_new(false, false, sizeof address);
    if (survey->samples++ < MOST_ADDRESSES) {
        g_array_append_val(survey->addresses, address);
        return;
    }
    uint64_t place = g_rand_int(surveying->random) % survey->samples;
    if (place < MOST_ADDRESSES)
        g_array_index(survey->addresses, uint64_t, place) = address;
}

static void take_step(struct survey *survey, struct stream *stream, const struct mp_sample *sample)
{
    uint64_t address = sample->access.address;
    int direction = MP_COMPARE(address, stream->address);
    survey->step_pairs += stream->direction != 0;
    survey->reversals += stream->direction != 0 && direction != stream->direction;
    stream->lowest = MIN(stream->lowest, address);
    stream->highest = MAX(stream->highest, address);

    uint64_t extent = stream->highest - stream->lowest;
    uint64_t distance = direction > 0 ? address - stream->address : stream->address - address;
    uint64_t reach = (sample->time_ns - stream->time_ns) * FASTEST_SWEEP_BYTES_PER_NS;
    if (reach < extent / 4) {
        survey->telling_steps++;
        survey->reach_bytes += reach;
        survey->jumps += MIN(distance, extent - distance) > reach;
    }
    if (reach < extent / SECTORS * (SECTORS - 2)) {
        uint64_t forward = direction > 0 ? distance : extent - distance;
        survey->sectors[forward / (extent / SECTORS + 1)]++;
        survey->sector_steps++;
        survey->sector_reach_bytes += reach;
    }
    stream->direction = direction;
}

/* False for the repeats of a stall, which would make the pages seem fewer than they are. */
static bool follow_stream(struct surveying *surveying, uint32_t site_id,
                          const struct mp_sample *sample)
{
    uint32_t thread_id = sample->thread->id, location_id = sample->stack->location->id;
    struct stream *stream =
        &surveying->streams[(site_id * 1021 + thread_id * 61 + location_id) % STREAMS];
    uint64_t address = sample->access.address;
    bool goes_on = stream->site_id == site_id && stream->thread_id == thread_id &&
                   stream->location_id == location_id;
    stream->repeats = goes_on && stream->address == address ? stream->repeats + 1 : 0;
    if (goes_on && !stream->repeats)
        take_step(&surveying->surveys[site_id], stream, sample);
    else if (!goes_on)
        *stream =
            (struct stream){site_id, thread_id, location_id, .lowest = address, .highest = address};
    stream->time_ns = sample->time_ns;
    stream->address = address;
    return stream->repeats == 0 || stream->repeats > LONGEST_STALL;
}

static void note_code(const struct surveying *surveying, struct survey *survey,
                      const struct mp_sample *sample)
{
    const struct mp_annotation *code =
        mp_annotations_of_location(surveying->annotations, sample->stack->location);
    const struct mp_type *type = mp_arenas_struct(code);
    survey->sweeping_samples += code && code->sweeps;
    if (type && !survey->types)
        survey->types = mp_votes_new();
    if (type)
        mp_votes_add(survey->types, (uintptr_t)type);
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    struct surveying *surveying = context;
    const struct mp_alloc_site *site = mp_sites_of_object(surveying->query->sites, sample->object);
    if (!site || !mp_access_has_address(&sample->access))
        return true;
    mp_weight_add_sample(&surveying->surveys[site->id].weight, sample);
    note_code(surveying, &surveying->surveys[site->id], sample);
    if (sample->access.resolution == MP_RESOLUTION_OBJECT)
        surveying->surveys[site->id].blind_samples++;
    else if (follow_stream(surveying, site->id, sample))
        keep_address(surveying, &surveying->surveys[site->id],
                     sample->access.address ^ (uint64_t)sample->thread->process->id
                                                  << PROCESS_SHIFT);
    return true;
}

/* Tells random accesses from sweeps in objects too small for jumps to do so. */
static bool lands_everywhere(const struct survey *survey, uint64_t touched_bytes)
{
    for (size_t i = 0; i < SECTORS; i++) {
        if (survey->sectors[i] < MAX(LEAST_SECTOR_STEPS, survey->sector_steps / SECTORS / 2))
            return false;
    }
    return touched_bytes > survey->sector_reach_bytes / MAX(survey->sector_steps, 1);
}

/* A sweep that comes round now and then reverses twice each time. */
static enum mp_order judge_order(const struct survey *survey, uint64_t touched_bytes)
{
    if (survey->step_pairs >= LEAST_STEPS &&
        100 * survey->reversals <=
            (uint64_t)2 * (100 - LEAST_ONE_WAY_PERCENT) * survey->step_pairs &&
        100 * survey->jumps < LEAST_JUMP_PERCENT * MAX(survey->telling_steps, 1))
        return MP_ORDER_SEQUENTIAL;
    /* Sweeps of rows that are chosen at random leave the same samples as random accesses. */
    if (2 * survey->sweeping_samples > survey->weight.samples)
        return MP_ORDER_UNCLEAR;
    /* A few small blocks that lie far apart make jumps too. */
    bool is_scattered = survey->telling_steps >= LEAST_STEPS &&
                        100 * survey->jumps >= LEAST_JUMP_PERCENT * survey->telling_steps &&
                        touched_bytes > survey->reach_bytes / survey->telling_steps;
    return is_scattered || lands_everywhere(survey, touched_bytes) ? MP_ORDER_SCATTERED
                                                                   : MP_ORDER_UNCLEAR;
}

/* A single sweep never repeats a page, which would pass for a sign of boundless size. */
static uint64_t spanned_bytes(const uint64_t *sorted, size_t count, uint32_t grain_bytes)
{
    uint64_t grains = 1;
    for (size_t i = 1; i < count; i++) {
        bool same_process = sorted[i] >> PROCESS_SHIFT == sorted[i - 1] >> PROCESS_SHIFT;
        grains += same_process ? sorted[i] / grain_bytes - sorted[i - 1] / grain_bytes : 1;
    }
    return grains * grain_bytes;
}

static struct mp_footprint conclude(const struct survey *survey, const struct mp_alloc_site *site)
{
    const char *arena =
        survey->samples || survey->types ? mp_arenas_evidence(site, survey->types) : NULL;
    if (survey->samples < LEAST_SAMPLES)
        return (struct mp_footprint){.weight = survey->weight, .arena = arena};
    uint64_t *addresses = &g_array_index(survey->addresses, uint64_t, 0);
    size_t count = survey->addresses->len;
    struct mp_coverage touched = mp_coverage_estimate(addresses, count);
    touched.bytes = MIN(touched.bytes, spanned_bytes(addresses, count, touched.grain_bytes));
    touched.lower_bound |= survey->blind_samples * BLIND_FRACTION > survey->samples;
    uint64_t limit = mp_footprint_limit_bytes(site);
    if (limit && touched.bytes >= limit)
        touched = (struct mp_coverage){limit, touched.grain_bytes, false};
    return (struct mp_footprint){touched, survey->weight, judge_order(survey, touched.bytes),
                                 arena};
}

static void *survey_sites(struct mp_query *query, struct mp_error *err)
{
    struct mp_annotations *annotations = mp_annotations_load(query->profile, err);
    if (!annotations)
        return NULL;
    uint32_t count = mp_sites_count(query->sites) + 1;
    g_autofree struct survey *surveys = g_new0(struct survey, count);
    g_autoptr(GRand) random = g_rand_new_with_seed(1); /* so that a report can be repeated */
    g_autofree struct surveying *surveying = g_new0(struct surveying, 1);
    surveying->query = query;
    surveying->surveys = surveys;
    surveying->annotations = annotations;
    surveying->random = random;
    bool scanned = mp_query_scan(query,
                                 MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(STACK) |
                                     MP_NEED(RESOLUTION) | MP_NEED(ADDRESS) | MP_NEED(OBJECT) |
                                     (query->kind == MP_SAMPLES_ACCESSES ? MP_NEED(LATENCY) : 0),
                                 add_sample, surveying, err);

    g_autoptr(GArray) footprints = g_array_new(false, true, sizeof(struct mp_footprint));
    g_array_set_size(footprints, count);
    for (uint32_t id = 1; id < count; id++) {
        g_array_index(footprints, struct mp_footprint, id) =
            conclude(&surveys[id], mp_sites_find(query->sites, id));
        g_clear_pointer(&surveys[id].addresses, g_array_unref);
        g_clear_pointer(&surveys[id].types, g_array_unref);
    }
    mp_annotations_free(annotations);
    return scanned ? g_steal_pointer(&footprints) : NULL;
}

const GArray *mp_footprints_of(struct mp_query *query, struct mp_error *err)
{
    static const struct mp_analysis analysis = {survey_sites, (GDestroyNotify)g_array_unref};
    return mp_query_result(query, &analysis, err);
}

/* Of a lower bound, only the size of the whole site can show that it fits. */
int mp_footprint_cache_level(const struct mp_footprint *footprint, const struct mp_alloc_site *site,
                             const struct mp_topology *topology)
{
    const struct mp_coverage *touched = &footprint->touched;
    uint64_t limit = mp_footprint_limit_bytes(site);
    unsigned level = mp_topology_cache_for(topology, touched->bytes);
    if (!touched->bytes || !mp_topology_largest_cache_bytes(topology))
        return -1;
    if (!touched->lower_bound || level == 0)
        return (int)level;
    return limit && mp_topology_cache_for(topology, limit) == level ? (int)level : -1;
}
