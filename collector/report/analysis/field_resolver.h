/* field_resolver.h: finds the type that a sample fell in, and its offset there. A global has its
 * variable's type, and an allocation site the one on which its sampled instructions agree. Failing
 * both, a sample has the type that its own instruction accesses. Use from the query's thread. */
#pragma once

#include "report/query/annotations.h"

/* The fields that mp_field_resolver_find reads. */
#define MP_FIELD_RESOLVER_NEEDS                                                                    \
    (MP_ANNOTATION_NEEDS | MP_NEED(RESOLUTION) | MP_NEED(OBJECT) | MP_NEED(BLOCK) | MP_NEED(OFFSET))

struct mp_typed_offset {
    const struct mp_type *type; /* never an array; NULL where not known */
    /* In the type if that has members, and otherwise in the block or global. -1 where not known. */
    int64_t offset;
};

struct mp_field_resolver {
    struct mp_query *query;
    const struct mp_annotations *annotations;

    /* For field_resolver.c alone. */
    struct site_types *by_site; /* by id */
    GRand *random;              /* with a fixed seed, so that a report can be repeated */
};

/* Makes a scan, which also stores the fields that the caller's own scans will read. The query owns
 * the resolver and the types that it gives. NULL on failure. */
const struct mp_field_resolver *mp_field_resolver_of(struct mp_query *query, uint32_t fields,
                                                     struct mp_error *err);

struct mp_typed_offset mp_field_resolver_find(const struct mp_field_resolver *resolver,
                                              const struct mp_sample *sample);
