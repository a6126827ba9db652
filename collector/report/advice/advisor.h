/* advisor.h: what the rules in this folder start from, and how they report. */
#ifndef MP_ADVISOR_H
#define MP_ADVISOR_H

#include "report/advice/advice.h"
#include "report/analysis/fields.h"
#include "report/analysis/footprint.h"

/* The samples of one instruction at one offset in a site's blocks or structs. */
struct mp_hotspot {
    struct mp_weight weight;
    const struct mp_stack *stack;     /* of one of them */
    const struct mp_annotation *code; /* may be NULL */
    struct mp_typed_offset spot;      /* a bare offset beyond any small block is not known */
    uint16_t size_bytes;
};

/* A site that takes enough time to matter, and would fill most of the largest cache. */
struct mp_candidate {
    const struct mp_alloc_site *site;
    struct mp_weight weight;
    struct mp_footprint footprint; /* of one process, on average */
    bool exceeds_cache;            /* what was touched of it cannot stay there */
    GArray *hotspots;              /* heaviest first; at least one */
};

struct mp_advisor {
    struct mp_query *query;
    struct mp_advice *advice;
    struct mp_topology topology;
    double user_fraction; /* of the CPU time; 1 where not known */
    uint64_t cache_bytes; /* the largest cache; a generous guess where not known */
    uint64_t left_out;    /* the most samples that a rule could not use, for lack of an address */
    uint64_t undecided_lines; /* see struct mp_sharing */
    GArray *suspects;
    uint64_t busy_bytes; /* what the sites that take time may touch, together */
    double busy_percent; /* their share */
    const struct mp_field_resolver *resolver; /* NULL without suspects */
};

/* Fills in the last four members. */
bool mp_candidates_find(struct mp_advisor *inquiry, struct mp_error *err);

/* Whether so many samples, with this share, are worth a change to the program. */
bool mp_advisor_matters(const struct mp_advisor *inquiry, uint64_t samples, double percent);
/* These texts live as long as the advice. */
const char *mp_advisor_text(struct mp_advisor *inquiry, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
const char *mp_advisor_code(struct mp_advisor *inquiry, const struct mp_stack *stack);
/* Adds the finding if it matters. */
void mp_advisor_report(struct mp_advisor *inquiry, struct mp_finding finding);
/* A finding that has all but its evidence and change. */
struct mp_finding mp_advisor_accuse(struct mp_advisor *inquiry, const struct mp_candidate *suspect,
                                    const char *kind);

/* The rules. */
bool mp_advise_on_contention(struct mp_advisor *inquiry, struct mp_error *err);
bool mp_advise_on_nodes(struct mp_advisor *inquiry, struct mp_error *err);
bool mp_advise_on_pages(struct mp_advisor *inquiry, struct mp_error *err);
void mp_advise_on_fields(struct mp_advisor *inquiry, const struct mp_candidate *suspect);
void mp_advise_on_chasing(struct mp_advisor *inquiry, const struct mp_candidate *suspect);

static inline const struct mp_hotspot *mp_candidate_hotspot(const struct mp_candidate *suspect,
                                                            size_t index)
{
    return &g_array_index(suspect->hotspots, struct mp_hotspot, index);
}

/* 0 for a site that was not allocated. */
static inline uint64_t mp_site_mean_block_bytes(const struct mp_alloc_site *site)
{
    return site->allocations.bytes / MAX(site->allocations.calls, 1);
}

#endif
