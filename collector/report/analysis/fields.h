/* fields.h: samples by object, type and member. */
#ifndef MP_FIELDS_H
#define MP_FIELDS_H

#include "report/analysis/field_resolver.h"
#include "report/analysis/members.h"

enum { MP_LINE_BYTES = 64 };

struct mp_heat {
    uint64_t samples, stores;
    uint64_t latency_cycles; /* the sum */
};

struct mp_field_heat {
    struct mp_part part; /* without members, only an offset in the block: its name is NULL */
    struct mp_heat heat;
    bool is_listed; /* one of mp_members_list, which never overlap; otherwise a wider access */
};

/* The samples of one site that fell in one type. */
struct mp_shape {
    const struct mp_alloc_site *site;
    const struct mp_type *type; /* NULL where not known */
    struct mp_heat heat;        /* all of them */
    struct mp_heat unplaced;    /* those whose offset is not known */
    struct mp_heat scattered;   /* without members: those at offsets too many to list */
    GArray *fields;             /* struct mp_field_heat, by offset, the cold members included */
};

struct mp_fields {
    GPtrArray *shapes; /* heaviest first */

    /* Private. */
    const struct mp_field_resolver *placer;
    GStringChunk *strings;
};

/* The query owns the result. NULL on failure. */
const struct mp_fields *mp_fields_of(struct mp_query *query, struct mp_error *err);

/* Reads the latency and direction fields. */
void mp_heat_note(struct mp_heat *heat, const struct mp_sample *sample);
void mp_heat_add(struct mp_heat *sum, const struct mp_heat *part);
/* The share of all samples, or of all latency where the query weighs that. */
double mp_heat_percent(const struct mp_query *query, const struct mp_heat *heat);
/* For sorting, heaviest first. */
int mp_heat_compare(const struct mp_heat *a, const struct mp_heat *b);

#endif
