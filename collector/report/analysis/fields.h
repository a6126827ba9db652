/* fields.h: samples by site, type and member. Use from the query's thread. */
#pragma once

#include "report/analysis/field_resolver.h"
#include "report/analysis/members.h"
#include "report/query/weight.h"

#define MP_FIELDS_NEEDS (MP_FIELD_RESOLVER_NEEDS | MP_NEED(DIRECTION) | MP_NEED(LATENCY))

struct mp_field_weight {
    struct mp_member_path part; /* without members, only an offset in the block: its name is NULL */
    struct mp_weight weight;
    struct mp_waiting_sum waiting;
    bool is_listed; /* one of mp_members_list, which never overlap; otherwise a wider access */
};

/* The samples of one site that fell in one type. */
struct mp_site_type {
    const struct mp_alloc_site *site;
    const struct mp_type *type; /* NULL where not known */
    struct mp_weight weight;    /* all of them */
    struct mp_weight unplaced;  /* those whose offset is not known */
    struct mp_weight scattered; /* without members: those at offsets too many to list */
    struct mp_waiting_sum unplaced_waiting, scattered_waiting;
    GArray *fields; /* struct mp_field_weight, by offset, the cold members included */
};

/* Of struct mp_site_type, heaviest first. The query owns them. NULL on failure. */
const GPtrArray *mp_fields_of(struct mp_query *query, struct mp_error *err);
