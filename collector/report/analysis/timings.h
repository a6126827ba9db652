/* timings.h: what the traces say about each instruction and each object. The query owns all of it.
 * Use from the query's thread. */
#pragma once

#include "report/analysis/timing_history.h"

/* The accesses of one instruction to one site, or all those to one site. */
struct mp_timing {
    GPtrArray *parts; /* of struct mp_timed_access */
    double busy_ns, waiting_ns, queued_ns;
    uint64_t traces, accesses, used_bytes, conflicts;
    uint32_t walk_lines;            /* the latest figure; 0 where not known */
    uint64_t misses, miss_cycles;   /* of the accesses that went beyond L2 */
    enum mp_level level;            /* with the most waiting, or else the most accesses */
    enum mp_access_pattern pattern; /* with the most time */
    int64_t stride;
    const struct mp_timing_history *history; /* may be NULL */
    /* waiting.c counts the selected samples that it is the evidence for. For a site it also counts
     * all of them, and adds up the time of their instructions. */
    uint64_t samples, site_samples;
    double sampled_busy_ns;
};

static inline double mp_timing_miss_percent(const struct mp_timing *timing)
{
    return 100.0 * (double)timing->misses / (double)timing->accesses;
}

/* 0 without misses. */
static inline double mp_timing_mean_miss_cycles(const struct mp_timing *timing)
{
    return (double)timing->miss_cycles / (double)MAX(timing->misses, 1);
}

struct mp_timings {
    GPtrArray *all;

    /* For timings.c alone. */
    struct mp_number_map *by_key; /* of location and site */
};

/* NULL on failure. */
const struct mp_timings *mp_timings_of(struct mp_query *query, struct mp_error *err);

/* These return NULL where there is too little. Either accepts a NULL site. */
struct mp_timing *mp_timing_of_instruction(const struct mp_timings *timings,
                                           const struct mp_location *location,
                                           const struct mp_alloc_site *site);
struct mp_timing *mp_timing_of_site(const struct mp_timings *timings,
                                    const struct mp_alloc_site *site);
/* How many traces met the instruction, even if they gave it no time. */
uint64_t mp_timings_traces_at(const struct mp_timings *timings, const struct mp_location *location);
/* All the sites together that were traced too seldom for that. May be NULL too. */
const struct mp_timing *mp_timing_of_rare_sites(const struct mp_timings *timings);
