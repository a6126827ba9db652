/* annotations.h: what a capture says of types, and of the code at its sampled locations. */
#ifndef MP_ANNOTATIONS_H
#define MP_ANNOTATIONS_H

#include "binary/symbol/type_layout.h"
#include "report/query/scan.h"

/* The fields that mp_annotations_of_access reads. */
#define MP_ANNOTATION_NEEDS                                                                        \
    (MP_NEED(STACK) | MP_NEED(SIZE) | MP_NEED(BASE_REGISTER) | MP_NEED(DISPLACEMENT))

struct mp_neighbour {
    int offset; /* from the sampled address */
    unsigned size_bytes, direction;
};

struct mp_annotation {
    uint32_t id; /* the location's */
    int base_register;
    int64_t displacement;
    bool indexed, spins;
    bool sweeps;                /* each round of its loop moves it on by less than a cache line */
    const struct mp_type *type; /* of the value that it accesses; may be NULL */
    int64_t type_offset;        /* -1 where the code alone does not tell */
    GArray *neighbours;         /* the accesses that always go with it; may be NULL */
};

struct mp_annotations;

/* NULL on failure. What the other functions return lives until it is freed. */
struct mp_annotations *mp_annotations_load(const struct mp_profile *profile, struct mp_error *err);
void mp_annotations_free(struct mp_annotations *annotations); /* accepts NULL */

/* These return NULL where the capture does not say. Equal types are equal pointers. */
const struct mp_type *mp_annotations_of_object(const struct mp_annotations *annotations,
                                               const struct mp_object *object);
const struct mp_annotation *mp_annotations_of_location(const struct mp_annotations *annotations,
                                                       const struct mp_location *location);
/* Also NULL if the access was not made by the instruction at the sample's location. */
const struct mp_annotation *mp_annotations_of_access(const struct mp_annotations *annotations,
                                                     const struct mp_sample *sample);

#endif
