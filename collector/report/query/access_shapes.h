/* access_shapes.h: what the sampled registers and the code showed of each instruction. Unlike
 * traces, this is there for attached programs and hardware samples too. Use from the query's
 * thread. */
#pragma once

#include "report/query/query.h"

struct mp_location_shape {
    struct mp_access_shape shape; /* the commonest */
    uint32_t regular, irregular;  /* how often it was seen with a stride, and without */
};

struct mp_access_shapes;

/* The query owns the result. NULL on failure. */
const struct mp_access_shapes *mp_access_shapes_of(struct mp_query *query, struct mp_error *err);
/* All zero where the capture does not say. */
struct mp_location_shape mp_access_shapes_find(const struct mp_access_shapes *shapes,
                                               const struct mp_location *location);
