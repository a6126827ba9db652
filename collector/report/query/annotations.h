/* annotations.h: what a capture says about types, and about the code at its sampled locations. The
 * query owns all of it. Use from the query's thread. */
#pragma once

#include "binary/symbol/type_layout.h"
#include "report/query/query.h"

/* The fields that mp_annotations_of_access reads. */
#define MP_ANNOTATION_NEEDS                                                                        \
    (MP_NEED(STACK) | MP_NEED(SIZE) | MP_NEED(BASE_REGISTER) | MP_NEED(DISPLACEMENT))

struct mp_adjacent_access {
    int offset; /* from the sampled address */
    unsigned size_bytes, direction;
};

struct mp_annotation {
    uint32_t id; /* the location's */
    int base_register;
    int64_t displacement;
    bool indexed, spins;
    int step_bytes; /* of its address in each iteration, if less than a cache line; otherwise 0 */
    const struct mp_type *type; /* of the value that it accesses; may be NULL */
    int64_t type_offset;        /* -1 where the code alone does not tell */
    GArray *neighbours; /* of struct mp_adjacent_access: those always made with it, or NULL */
};

struct mp_annotations;

/* Loads them on first use. NULL on failure. */
const struct mp_annotations *mp_annotations_of(struct mp_query *query, struct mp_error *err);

/* These return NULL where the capture does not say. Equal types are equal pointers. */
const struct mp_type *mp_annotations_of_object(const struct mp_annotations *annotations,
                                               const struct mp_object *object);
const struct mp_annotation *mp_annotations_of_location(const struct mp_annotations *annotations,
                                                       const struct mp_location *location);
/* Also NULL if the access was not made by the instruction at the sample's location. */
const struct mp_annotation *mp_annotations_of_access(const struct mp_annotations *annotations,
                                                     const struct mp_sample *sample);

/* Whether the access writes, or one that is always made with it. A time sample seldom lands on a
 * store, but often on the load that goes with it. Reads the stack and direction fields. */
bool mp_annotations_writes(const struct mp_annotations *annotations,
                           const struct mp_sample *sample);

/* The struct that the instruction accesses, or NULL. Accepts NULL. */
static inline const struct mp_type *mp_annotation_struct(const struct mp_annotation *code)
{
    return code && code->type && code->type->kind == MP_TYPE_STRUCT ? code->type : NULL;
}
