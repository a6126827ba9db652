/* advisor.h: what the rules in this folder start from, and how they report. advice.c owns the
 * advisor, and lends it to one rule at a time. Use from the query's thread. */
#pragma once

#include "report/advice/advice.h"
#include "report/analysis/field_resolver.h"
#include "report/analysis/footprint.h"

/* The samples of one instruction at one offset in a site's blocks or structs. */
struct mp_hotspot {
    struct mp_weight weight;
    const struct mp_stack *stack;     /* of one of them */
    const struct mp_annotation *code; /* may be NULL */
    struct mp_typed_offset where;     /* without members, a large offset counts as not known */
    uint16_t size_bytes;
};

/* A site that takes enough time to matter, and is larger than a core's own caches. */
struct mp_candidate {
    const struct mp_alloc_site *site;
    struct mp_weight weight;
    struct mp_waiting_sum waiting;
    struct mp_footprint footprint;       /* of one process, on average */
    bool waits_for_memory;               /* for much of its time */
    GArray *hotspots;                    /* heaviest first; at least one */
    GHashTable *hotspot_set, *processes; /* for candidates.c alone, during its scan */
};

struct mp_advisor {
    struct mp_query *query;
    struct mp_advice *advice;
    enum mp_finding_kind kind; /* what the current rule is to look for */
    const struct mp_topology *topology;
    const struct mp_waiting *waiting;
    double user_fraction; /* of the CPU time; 1 where not known */
    uint64_t left_out;    /* the most samples that a rule could not use, for lack of an address */
    uint64_t undecided_lines;                 /* see struct mp_sharing */
    GArray *candidates;                       /* of struct mp_candidate */
    const struct mp_field_resolver *resolver; /* NULL without candidates */
};

/* Fills in candidates, waiting and resolver. */
bool mp_candidates_find(struct mp_advisor *advisor, struct mp_error *err);

/* Whether so many samples, with this share, are worth a change to the program. */
bool mp_advisor_matters(const struct mp_advisor *advisor, uint64_t samples, double percent);
/* These texts live as long as the advice. */
const char *mp_advisor_text(struct mp_advisor *advisor, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
const char *mp_advisor_code(struct mp_advisor *advisor, const struct mp_stack *stack);
/* A finding for the candidate that lacks only its evidence and change. */
struct mp_finding mp_advisor_finding(struct mp_advisor *advisor,
                                     const struct mp_candidate *candidate);
/* Adds the finding, as one of the current kind, if it matters. */
void mp_advisor_report(struct mp_advisor *advisor, struct mp_finding finding);

/* A rule fails only if the capture cannot be read. */
#define MP_DECLARE_RULE(kind, name, function)                                                      \
    bool function(struct mp_advisor *advisor, struct mp_error *err);
MP_ADVICE_RULES(MP_DECLARE_RULE)

static inline struct mp_candidate *mp_advisor_candidate(const struct mp_advisor *advisor,
                                                        size_t index)
{
    return &g_array_index(advisor->candidates, struct mp_candidate, index);
}

static inline const struct mp_hotspot *mp_candidate_hotspot(const struct mp_candidate *candidate,
                                                            size_t index)
{
    return &g_array_index(candidate->hotspots, struct mp_hotspot, index);
}

/* 0 for a site that was not allocated. */
static inline uint64_t mp_site_mean_block_bytes(const struct mp_alloc_site *site)
{
    return site->allocations.bytes / MAX(site->allocations.calls, 1);
}
