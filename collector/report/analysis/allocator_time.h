/* allocator_time.h: the user time inside the allocator, charged to the sites that caused it.
 * Use from the query's thread. */
#pragma once

#include "report/query/weight.h"

struct mp_allocator_use {
    double samples;               /* for its allocations, and its part of all releases */
    double zeroing_samples;       /* in calloc's fill, which the others leave out */
    const struct mp_stack *stack; /* of its most sampled call; NULL if it has none */
    uint64_t stack_samples;
};

struct mp_allocator_time {
    /* By site id. The first is for allocations that no site stands for, as in attached programs. */
    struct mp_allocator_use *sites;
    uint64_t release_samples;
};

/* The query owns these results. NULL on failure. */
const struct mp_allocator_time *mp_allocator_time_of(struct mp_query *query, struct mp_error *err);
/* See mp_query_start. */
bool mp_allocator_time_start(struct mp_query *query, struct mp_error *err);

/* For a stack inside the allocator: the site that it is allocating for, or NULL. */
const struct mp_alloc_site *mp_site_being_allocated(struct mp_query *query,
                                                    const struct mp_stack *stack);
