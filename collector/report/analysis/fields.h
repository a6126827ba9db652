/* fields.h: samples by object, type and member. */
#ifndef MP_FIELDS_H
#define MP_FIELDS_H

#include "report/analysis/field_resolver.h"
#include "report/analysis/members.h"

enum { MP_LINE_BYTES = 64 };

struct mp_weight {
    uint64_t samples, stores;
    uint64_t latency_cycles; /* the sum */
};

struct mp_field_weight {
    struct mp_member_path part; /* without members, only an offset in the block: its name is NULL */
    struct mp_weight weight;
    bool is_listed; /* one of mp_members_list, which never overlap; otherwise a wider access */
};

/* The samples of one site that fell in one type. */
struct mp_site_type {
    const struct mp_alloc_site *site;
    const struct mp_type *type; /* NULL where not known */
    struct mp_weight weight;    /* all of them */
    struct mp_weight unplaced;  /* those whose offset is not known */
    struct mp_weight scattered; /* without members: those at offsets too many to list */
    GArray *fields;             /* struct mp_field_weight, by offset, the cold members included */
};

struct mp_fields {
    GPtrArray *types; /* heaviest first */

    /* Private. */
    const struct mp_field_resolver *resolver;
    GStringChunk *strings;
};

/* The query owns the result. NULL on failure. */
const struct mp_fields *mp_fields_of(struct mp_query *query, struct mp_error *err);

/* Reads the latency and direction fields. */
void mp_weight_add_sample(struct mp_weight *weight, const struct mp_sample *sample);
void mp_weight_add(struct mp_weight *sum, const struct mp_weight *part);
/* The share of all samples, or of all latency where the query weighs that. */
double mp_weight_percent(const struct mp_query *query, const struct mp_weight *weight);
/* For sorting, heaviest first. */
int mp_weight_compare(const struct mp_weight *a, const struct mp_weight *b);

#endif
