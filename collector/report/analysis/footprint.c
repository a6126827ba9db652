#include "report/analysis/footprint.h"

#include "report/analysis/arenas.h"
#include "report/analysis/key_counts.h"

enum {
    LEAST_SAMPLES = 20,
    MOST_ADDRESSES = 1 << 15, /* kept for one site */
    STREAMS = 1 << 12,
    PROCESS_SHIFT = 48, /* above any address in user space */
    LONGEST_STALL = 3,  /* in samples */
    OFFSETLESS_FRACTION =
        10, /* with more samples lacking an offset, the rest may be a biased few */
    LEAST_STEPS = 30,
    FASTEST_SWEEP_BYTES_PER_NS = 32,
    LEAST_ONE_WAY_PERCENT = 85,
    LEAST_JUMP_PERCENT = 30, /* random accesses give at least 50, and sweeps none */
    SECTORS = 8,
    LEAST_SECTOR_STEPS = 5,
    DENSITY_GAPS = 4,
    HOT_BYTES = 64 << 10,
};

const char *const mp_order_names[MP_ORDER_COUNT] = {
    [MP_ORDER_SEQUENTIAL] = "sequential", [MP_ORDER_SCATTERED] = "scattered"};

/* The samples of one instruction, in one thread, on one site. */
struct access_stream {
    uint32_t site_id, thread_id, location_id, block_id;
    uint64_t time_ns, address, lowest, highest;
    int direction;    /* of the last step */
    unsigned repeats; /* of the address, in a row */
};

struct site_stats {
    GArray *addresses;                /* a uniform selection of all */
    GArray *types;                    /* counts of the structs that were accessed; may be NULL */
    uint64_t samples, without_offset; /* those whose address counts, and those in doubt */
    uint64_t sweeping_samples;        /* at instructions that step through their data */
    struct mp_weight weight;
    uint64_t step_pairs, reversals;
    uint64_t brief_steps, jumps, reach_bytes; /* of steps too brief for a sweep to wrap around */
    /* Steps too brief for a sweep to reach every sector, by how far round the extent they went. */
    uint64_t sectors[SECTORS], sector_steps, sector_reach_bytes;
};

struct footprint_scan {
    const struct mp_query *query;
    struct site_stats *sites; /* by site id */
    const struct mp_annotations *annotations;
    GRand *random;
    struct access_stream streams[STREAMS];
};

static void keep_address(struct footprint_scan *scan, struct site_stats *stats, uint64_t address)
{
    if (!stats->addresses)
        stats->addresses = g_array_new(false, false, sizeof address);
    if (stats->samples++ < MOST_ADDRESSES) {
        g_array_append_val(stats->addresses, address);
        return;
    }
    uint64_t place = g_rand_int(scan->random) % stats->samples;
    if (place < MOST_ADDRESSES)
        g_array_index(stats->addresses, uint64_t, place) = address;
}

static void take_step(struct site_stats *stats, struct access_stream *stream,
                      const struct mp_sample *sample)
{
    uint64_t address = sample->access.address;
    int direction = MP_COMPARE(address, stream->address);
    stats->step_pairs += stream->direction != 0;
    stats->reversals += stream->direction != 0 && direction != stream->direction;
    stream->lowest = MIN(stream->lowest, address);
    stream->highest = MAX(stream->highest, address);

    uint64_t extent = stream->highest - stream->lowest;
    uint64_t distance = direction > 0 ? address - stream->address : stream->address - address;
    uint64_t reach = (sample->time_ns - stream->time_ns) * FASTEST_SWEEP_BYTES_PER_NS;
    if (reach < extent / 4) {
        stats->brief_steps++;
        stats->reach_bytes += reach;
        stats->jumps += MIN(distance, extent - distance) > reach;
    }
    if (reach < extent / SECTORS * (SECTORS - 2)) {
        uint64_t forward = direction > 0 ? distance : extent - distance;
        stats->sectors[forward / (extent / SECTORS + 1)]++;
        stats->sector_steps++;
        stats->sector_reach_bytes += reach;
    }
    stream->direction = direction;
}

/* False for the repeats of a stall, which would make the pages seem fewer than they are. A sample
 * without an offset has its block's base, unless its address moves: then it is the next access. */
static bool follow_stream(struct footprint_scan *scan, uint32_t site_id,
                          const struct mp_sample *sample)
{
    uint32_t thread_id = sample->thread->id, location_id = sample->stack->location->id;
    struct access_stream *stream =
        &scan->streams[(site_id * 1021 + thread_id * 61 + location_id) % STREAMS];
    uint64_t address = sample->access.address;
    bool goes_on = stream->site_id == site_id && stream->thread_id == thread_id &&
                   stream->location_id == location_id;
    stream->repeats = goes_on && stream->address == address ? stream->repeats + 1 : 0;
    bool is_access = mp_sample_knows_page(sample) ||
                     (goes_on && !stream->repeats && stream->block_id == sample->block_id);
    if (goes_on && !stream->repeats && is_access)
        take_step(&scan->sites[site_id], stream, sample);
    else if (!goes_on)
        *stream = (struct access_stream){site_id, thread_id, location_id, .lowest = address,
                                         .highest = address};
    stream->time_ns = sample->time_ns;
    stream->address = address;
    stream->block_id = sample->block_id;
    return is_access && (stream->repeats == 0 || stream->repeats > LONGEST_STALL);
}

static void note_code(const struct footprint_scan *scan, struct site_stats *stats,
                      const struct mp_sample *sample)
{
    const struct mp_annotation *code =
        mp_annotations_of_location(scan->annotations, sample->stack->location);
    const struct mp_type *type = mp_annotation_struct(code);
    stats->sweeping_samples += code && code->step_bytes;
    if (type && !stats->types)
        stats->types = mp_key_counts_new();
    if (type)
        mp_key_counts_add(stats->types, (uintptr_t)type);
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    struct footprint_scan *scan = context;
    const struct mp_alloc_site *site = mp_query_site(scan->query, sample);
    if (!site)
        return true;
    struct site_stats *stats = &scan->sites[site->id];
    mp_weight_add_sample(&stats->weight, sample);
    note_code(scan, stats, sample);
    stats->without_offset += !mp_sample_knows_page(sample);
    if (follow_stream(scan, site->id, sample))
        keep_address(scan, stats,
                     sample->access.address ^ (uint64_t)sample->thread->process->id
                                                  << PROCESS_SHIFT);
    return true;
}

/* Tells random accesses from sweeps in objects too small for jumps to do so. */
static bool lands_everywhere(const struct site_stats *stats, uint64_t touched_bytes)
{
    for (size_t i = 0; i < SECTORS; i++) {
        if (stats->sectors[i] < MAX(LEAST_SECTOR_STEPS, stats->sector_steps / SECTORS / 2))
            return false;
    }
    return touched_bytes > stats->sector_reach_bytes / MAX(stats->sector_steps, 1);
}

/* Each time that a sweep wraps around, its direction reverses twice. */
static enum mp_access_order judge_order(const struct site_stats *stats, uint64_t touched_bytes)
{
    if (stats->step_pairs >= LEAST_STEPS &&
        100 * stats->reversals <= (uint64_t)2 * (100 - LEAST_ONE_WAY_PERCENT) * stats->step_pairs &&
        100 * stats->jumps < LEAST_JUMP_PERCENT * MAX(stats->brief_steps, 1))
        return MP_ORDER_SEQUENTIAL;
    /* Sweeps of rows that are chosen at random leave the same samples as random accesses. */
    if (2 * stats->sweeping_samples > stats->weight.samples)
        return MP_ORDER_UNCLEAR;
    /* A few small blocks that lie far apart make jumps too. */
    bool is_scattered = stats->brief_steps >= LEAST_STEPS &&
                        100 * stats->jumps >= LEAST_JUMP_PERCENT * stats->brief_steps &&
                        touched_bytes > stats->reach_bytes / stats->brief_steps;
    return is_scattered || lands_everywhere(stats, touched_bytes) ? MP_ORDER_SCATTERED
                                                                  : MP_ORDER_UNCLEAR;
}

/* Caps the estimate. A single sweep never repeats a page, which would suggest a boundless size. */
static uint64_t spanned_bytes(const uint64_t *sorted, size_t count, uint32_t grain_bytes)
{
    uint64_t grains = 1;
    for (size_t i = 1; i < count; i++) {
        bool same_process = sorted[i] >> PROCESS_SHIFT == sorted[i - 1] >> PROCESS_SHIFT;
        grains += same_process ? sorted[i] / grain_bytes - sorted[i - 1] / grain_bytes : 1;
    }
    return grains * grain_bytes;
}

/* A sample is hot if another fell on its line, or if all of them would fit in a small cache at the
 * density around it. */
static double cold_share(const uint64_t *sorted, size_t count)
{
    size_t cold = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t line = sorted[i] / MP_LINE_BYTES;
        size_t first = MIN(i - MIN(i, DENSITY_GAPS / 2), count - 1 - DENSITY_GAPS);
        cold += (i == 0 || sorted[i - 1] / MP_LINE_BYTES != line) &&
                (i + 1 == count || sorted[i + 1] / MP_LINE_BYTES != line) &&
                (sorted[first + DENSITY_GAPS] - sorted[first]) / DENSITY_GAPS > HOT_BYTES / count;
    }
    return (double)cold / (double)count;
}

static struct mp_footprint estimate_footprint(const struct site_stats *stats,
                                              const struct mp_alloc_site *site)
{
    const char *arena =
        stats->samples || stats->types ? mp_arenas_evidence(site, stats->types) : NULL;
    if (stats->samples < LEAST_SAMPLES)
        return (struct mp_footprint){stats->weight, site, .arena = arena};
    uint64_t *addresses = &g_array_index(stats->addresses, uint64_t, 0);
    size_t count = stats->addresses->len;
    struct mp_coverage touched = mp_coverage_estimate(addresses, count);
    touched.bytes = MIN(touched.bytes, spanned_bytes(addresses, count, touched.grain_bytes));
    touched.lower_bound |= stats->without_offset * OFFSETLESS_FRACTION > stats->samples;
    uint64_t limit = mp_footprint_limit_bytes(site);
    if (limit && touched.bytes >= limit)
        touched = (struct mp_coverage){limit, touched.grain_bytes, false};
    return (struct mp_footprint){stats->weight, site,
                                 touched,       judge_order(stats, touched.bytes),
                                 arena,         cold_share(addresses, count)};
}

static uint32_t footprint_fields(const struct mp_query *query)
{
    return MP_SITE_NEEDS | MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(STACK) | MP_NEED(ADDRESS) |
           MP_NEED(BLOCK) | mp_query_available(query, MP_NEED(LATENCY));
}

static void *find_footprints(struct mp_query *query, struct mp_error *err)
{
    const struct mp_annotations *annotations = mp_annotations_of(query, err);
    if (!annotations)
        return NULL;
    uint32_t count = mp_sites_count(query->sites) + 1;
    g_autofree struct site_stats *sites = g_new0(struct site_stats, count);
    g_autoptr(GRand) random = g_rand_new_with_seed(1); /* so that a report can be repeated */
    g_autofree struct footprint_scan *scan = g_new0(struct footprint_scan, 1);
    scan->query = query;
    scan->sites = sites;
    scan->annotations = annotations;
    scan->random = random;
    bool scanned = mp_query_scan(query, footprint_fields(query), add_sample, scan, err);

    GArray *footprints = mp_query_new_array(query, sizeof(struct mp_footprint));
    g_array_set_size(footprints, count);
    for (uint32_t id = 1; id < count; id++) {
        g_array_index(footprints, struct mp_footprint, id) =
            estimate_footprint(&sites[id], mp_sites_find(query->sites, id));
        g_clear_pointer(&sites[id].addresses, g_array_unref);
        g_clear_pointer(&sites[id].types, g_array_unref);
    }
    return scanned ? footprints : NULL;
}

const GArray *mp_footprints_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, find_footprints, err);
}

bool mp_footprints_start(struct mp_query *query, struct mp_error *err)
{
    if (!mp_annotations_of(query, err))
        return false;
    mp_query_start(query, find_footprints, footprint_fields(query));
    return true;
}

/* A footprint that is only a lower bound is known to fit only if the whole site does. */
int mp_footprint_depth(const struct mp_footprint *footprint, const struct mp_topology *topology)
{
    const struct mp_coverage *touched = &footprint->touched;
    uint64_t limit = mp_footprint_limit_bytes(footprint->site);
    enum mp_depth depth = mp_topology_depth_for(topology, touched->bytes);
    if (!touched->bytes || !topology->is_measured)
        return -1;
    if (!touched->lower_bound || depth == MP_IN_DRAM)
        return (int)depth;
    return limit && mp_topology_depth_for(topology, limit) == depth ? (int)depth : -1;
}
