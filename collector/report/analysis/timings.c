#include "report/analysis/timings.h"

#include "report/analysis/footprint.h"

enum {
    LEAST_SITE_ACCESSES = 8,
    EVERY_LOCATION = 0,
    UNCERTAIN_SITE = 0,
    RARE_SITES = 0,
    EVERY_SITE = INT32_MAX
};

static struct mp_timing *timing_at(const struct mp_timings *timings, uint64_t key)
{
    return (struct mp_timing *)mp_number_map_get(timings->by_key, key);
}

static void add_part(struct mp_query *query, struct mp_timings *timings, uint64_t key,
                     const struct mp_timed_access *part)
{
    struct mp_timing *timing = timing_at(timings, key);
    if (!timing) {
        timing = MP_QUERY_NEW0(query, struct mp_timing, 1);
        *timing = (struct mp_timing){.parts = mp_query_new_list(query)};
        mp_number_map_set(timings->by_key, key, (uintptr_t)timing);
        g_ptr_array_add(timings->all, timing);
    }
    bool missed = part->level >= MP_LEVEL_L3;
    g_ptr_array_add(timing->parts, (void *)part);
    timing->busy_ns += part->busy_ns;
    timing->waiting_ns += part->waiting_ns;
    timing->queued_ns += part->queued_ns;
    timing->traces += part->traces;
    timing->used_bytes += part->used_bytes;
    timing->conflicts += part->conflicts;
    timing->walk_lines = part->walk_lines ? part->walk_lines : timing->walk_lines;
    timing->accesses += part->accesses;
    timing->misses += missed ? part->accesses : 0;
    timing->miss_cycles += missed ? (uint64_t)part->accesses * part->latency_cycles : 0;
}

static void find_level_and_pattern(struct mp_timing *timing)
{
    enum { NOTABLE_WAITING_PERCENT = 20 };
    bool waits =
        100 * (timing->waiting_ns - timing->queued_ns) >= NOTABLE_WAITING_PERCENT * timing->busy_ns;
    double levels[MP_LEVEL_COUNT] = {0}, patterns[MP_ACCESS_PATTERNS] = {0}, most_strided_ns = 0;
    for (guint i = 0; i < timing->parts->len; i++) {
        const struct mp_timed_access *part = timing->parts->pdata[i];
        levels[part->level] += waits ? part->waiting_ns - part->queued_ns : part->accesses;
        patterns[part->pattern] += part->location_id ? part->busy_ns : 0;
        timing->level = levels[part->level] > levels[timing->level] ? part->level : timing->level;
        if (patterns[part->pattern] > patterns[timing->pattern])
            timing->pattern = part->pattern;
        if (part->pattern == MP_ACCESS_STRIDE && part->busy_ns >= most_strided_ns) {
            most_strided_ns = part->busy_ns;
            timing->stride = part->stride;
        }
    }
}

/* A trace may use a block before the program has allocated it, and does not tell the allocator's
 * data from the rest of the heap. Of an instruction's globals it names only the first. */
static bool may_stand_for_others(const struct mp_alloc_site *site)
{
    return !site || (!site->allocations.parts && site->kind != MP_MEMORY_STACK);
}

struct site_counts {
    uint64_t accesses, misses;
};

static struct site_counts *count_by_site(const struct mp_query *query, const GArray *accesses)
{
    struct site_counts *sites = g_new0(struct site_counts, mp_sites_count(query->sites) + 1);
    for (guint i = 0; i < accesses->len; i++) {
        const struct mp_timed_access *part = &g_array_index(accesses, struct mp_timed_access, i);
        struct site_counts *counts = &sites[part->site ? part->site->id : 0];
        counts->accesses += part->accesses;
        counts->misses += part->level >= MP_LEVEL_L3 ? part->accesses : 0;
    }
    return sites;
}

/* About one timing in a hundred is a false miss, and that would outweigh all the hits. */
static bool is_stray_miss(const struct mp_timed_access *part, const struct site_counts *sites)
{
    enum { SMALL_SITE_BYTES = 256 << 10, MOST_STRAYS = 2, LEAST_ACCESSES_PER_STRAY = 20 };
    if (!part->site || part->level < MP_LEVEL_L3)
        return false;
    const struct site_counts *counts = &sites[part->site->id];
    uint64_t bytes = mp_footprint_limit_bytes(part->site);
    return bytes && bytes <= SMALL_SITE_BYTES && counts->misses <= MOST_STRAYS &&
           counts->accesses >= LEAST_ACCESSES_PER_STRAY * counts->misses;
}

static void *gather(struct mp_query *query, struct mp_error *err)
{
    const GArray *accesses = mp_timed_accesses_of(query, err);
    if (!accesses)
        return NULL;
    struct mp_timings *timings = MP_QUERY_NEW0(query, struct mp_timings, 1);
    *timings = (struct mp_timings){mp_query_new_list(query), mp_query_new_map(query)};
    g_autofree struct site_counts *sites = count_by_site(query, accesses);
    for (guint i = 0; i < accesses->len; i++) {
        const struct mp_timed_access *part = &g_array_index(accesses, struct mp_timed_access, i);
        if (is_stray_miss(part, sites))
            continue;
        if (!part->site || sites[part->site->id].accesses < LEAST_SITE_ACCESSES)
            add_part(query, timings, mp_pair_key(EVERY_LOCATION, RARE_SITES), part);
        if (part->site)
            add_part(query, timings, mp_pair_key(EVERY_LOCATION, part->site->id), part);
        if (!part->location_id)
            continue;
        if (part->site)
            add_part(query, timings, mp_pair_key(part->location_id, part->site->id), part);
        if (may_stand_for_others(part->site))
            add_part(query, timings, mp_pair_key(part->location_id, UNCERTAIN_SITE), part);
        add_part(query, timings, mp_pair_key(part->location_id, EVERY_SITE), part);
    }
    for (guint i = 0; i < timings->all->len; i++) {
        struct mp_timing *timing = timings->all->pdata[i];
        find_level_and_pattern(timing);
        timing->history = mp_timing_history_new(query, timing->parts);
    }
    return timings;
}

const struct mp_timings *mp_timings_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, gather, err);
}

struct mp_timing *mp_timing_of_instruction(const struct mp_timings *timings,
                                           const struct mp_location *location,
                                           const struct mp_alloc_site *site)
{
    struct mp_timing *timing =
        timing_at(timings, mp_pair_key(location->id, site ? site->id : EVERY_SITE));
    if (!timing && site && site->kind != MP_MEMORY_STACK)
        timing = timing_at(timings, mp_pair_key(location->id, UNCERTAIN_SITE));
    return location->id != EVERY_LOCATION && timing && timing->busy_ns > 0 ? timing : NULL;
}

uint64_t mp_timings_traces_at(const struct mp_timings *timings, const struct mp_location *location)
{
    const struct mp_timing *timing = timing_at(timings, mp_pair_key(location->id, EVERY_SITE));
    return timing ? timing->traces : 0;
}

static struct mp_timing *pooled(const struct mp_timings *timings, uint32_t site_id)
{
    struct mp_timing *timing = timing_at(timings, mp_pair_key(EVERY_LOCATION, site_id));
    return timing && timing->accesses >= LEAST_SITE_ACCESSES && timing->busy_ns > 0 ? timing : NULL;
}

struct mp_timing *mp_timing_of_site(const struct mp_timings *timings,
                                    const struct mp_alloc_site *site)
{
    return site ? pooled(timings, site->id) : NULL;
}

const struct mp_timing *mp_timing_of_rare_sites(const struct mp_timings *timings)
{
    return pooled(timings, RARE_SITES);
}
