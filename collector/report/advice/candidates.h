/* candidates.h: the sampled sites, and how each instruction uses each of them. The query owns all
 * of it. Use from the query's thread. */
#pragma once

#include "report/analysis/line_accesses.h"
#include "report/analysis/waiting.h"
#include "report/query/site_index.h"
#include "report/query/weight.h"

/* What can be read of a candidate's samples. */
#define MP_CANDIDATE_NEEDS MP_LINE_ACCESS_NEEDS

enum mp_motion {
    MP_MOTION_UNKNOWN,
    MP_MOTION_FIXED,
    MP_MOTION_SWEEP,   /* in order, using most of each line */
    MP_MOTION_BULK,    /* a sweep that only fills or copies */
    MP_MOTION_STRIDE,  /* a line or more at a time, using little of each */
    MP_MOTION_SCATTER, /* a chain or a gather */
};

/* The samples of one instruction on one site, on behalf of one line of the program. */
struct mp_hotspot {
    struct mp_weight weight;
    struct mp_waiting_sum waiting;
    double percent;
    const struct mp_stack *stack; /* of one of them */
    const struct mp_process *process;
    struct mp_stack_step own;         /* see mp_sites_own_step */
    const struct mp_annotation *code; /* may be NULL */
    const struct mp_timing *timing;   /* may be NULL */
    struct mp_access_shape shape;
    enum mp_motion motion;
    unsigned size_bytes, used_bytes; /* the second of each line that it loads */
    uint64_t walk_lines;             /* of a stride, before it restarts; 0 where not known */
    uint64_t first_ns, last_ns;
    uint64_t lowest, highest; /* see mp_sample_position */
    uint64_t sets;            /* a bit for each set of L1 that it was seen on */
    /* Samples at another place than the one before: in the block, or between two strides. */
    uint64_t place, moves;
    bool locked;
    bool is_explained; /* by a finding that leaves no room for a later rule's */
};

struct mp_candidate {
    const struct mp_alloc_site *site;
    const struct mp_site_samples *samples;
    GPtrArray *hotspots;            /* heaviest first */
    struct mp_number_map *by_stack; /* the same, by the stacks of their samples */
    const struct mp_timing *timing; /* may be NULL */
};

/* An array of struct mp_candidate. NULL on failure. */
const GArray *mp_candidates_of(struct mp_query *query, struct mp_error *err);

enum { MP_MOST_PLACES = 12 };

/* Some of a candidate's hotspots, added up. */
struct mp_accesses {
    struct mp_weight weight;
    const struct mp_hotspot *top; /* NULL if there are none */
    double percent;
    double waiting_share; /* of their own time, from 0 to 1 */
    bool is_estimated;
    uint64_t first_ns, last_ns;
    const struct mp_location *places[MP_MOST_PLACES]; /* of the heaviest; the rest are NULL */
};

typedef bool mp_hotspot_test(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                             const void *context);
/* Of the hotspots that pass the test and are not explained. Without a test, of all of them. */
struct mp_accesses mp_candidate_accesses(const struct mp_query *query,
                                         const struct mp_candidate *candidate,
                                         mp_hotspot_test *test, const void *context);
void mp_candidate_explain(const struct mp_candidate *candidate, mp_hotspot_test *test,
                          const void *context);

static inline const struct mp_hotspot *mp_candidate_hotspot_of(const struct mp_candidate *candidate,
                                                               const struct mp_sample *sample)
{
    return (void *)mp_number_map_get(candidate->by_stack, (uintptr_t)sample->stack);
}

/* The offset in its block or variable, or the address where there is no such thing. */
static inline uint64_t mp_sample_position(const struct mp_sample *sample)
{
    return sample->offset >= 0 ? (uint64_t)sample->offset : sample->access.address;
}

/* Whether it takes the same field of each record, as opposed to one column after another. */
static inline bool mp_hotspot_keeps_its_place(const struct mp_hotspot *hotspot)
{
    return 4 * hotspot->moves <= hotspot->weight.samples;
}

/* Whether they ran in the same phase of the program. */
static inline bool mp_hotspots_overlap(const struct mp_hotspot *a, const struct mp_hotspot *b)
{
    return a->last_ns >= b->first_ns && a->first_ns <= b->last_ns;
}

/* Near enough to be taken for parts of one loop. */
static inline bool mp_locations_are_near(const struct mp_location *a, const struct mp_location *b)
{
    const uint64_t reach_bytes = 96;
    return mp_location_outermost(a)->function == mp_location_outermost(b)->function &&
           a->address - b->address + reach_bytes <= 2 * reach_bytes;
}

/* 0 for a site that was not allocated. */
static inline uint64_t mp_site_mean_block_bytes(const struct mp_alloc_site *site)
{
    return site->allocations.bytes / MAX(site->allocations.calls, 1);
}

/* The heap or a mapping of a program whose allocations were not followed. */
static inline bool mp_site_is_untracked(const struct mp_alloc_site *site)
{
    return !site->allocations.parts && !site->location &&
           (site->kind == MP_MEMORY_HEAP || site->kind == MP_MEMORY_ANON);
}
