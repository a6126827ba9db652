/* footprint.h: how much of each object was touched, and in what order. Takes one scan, and memory
 * that does not grow with the samples. Use from the query's thread. */
#pragma once

#include "report/analysis/coverage.h"
#include "report/query/topology.h"
#include "report/query/weight.h"

enum mp_access_order {
    MP_ORDER_UNCLEAR, /* always so for an object that can be swept between two samples */
    MP_ORDER_SEQUENTIAL,
    MP_ORDER_SCATTERED, /* at random, or in strides too long for any prefetcher */
    MP_ORDER_COUNT
};
extern const char *const mp_order_names[MP_ORDER_COUNT]; /* NULL for MP_ORDER_UNCLEAR */

struct mp_footprint {
    struct mp_weight weight; /* without the stores */
    const struct mp_alloc_site *site;
    struct mp_coverage touched; /* at most the site's size; all zero with too few samples */
    enum mp_access_order order;
    const char *arena; /* see mp_arenas_evidence */
    double cold_share; /* of the samples: those outside its few hottest lines */
};

/* An array of struct mp_footprint, indexed by site id, which the query owns. NULL on failure. */
const GArray *mp_footprints_of(struct mp_query *query, struct mp_error *err);
/* See mp_query_start. */
bool mp_footprints_start(struct mp_query *query, struct mp_error *err);

/* The first level that would hold what was touched: an enum mp_depth, or -1 where not known. */
int mp_footprint_depth(const struct mp_footprint *footprint, const struct mp_topology *topology);

/* The site's peak, or the size of what was not allocated; 0 where not known. */
static inline uint64_t mp_footprint_limit_bytes(const struct mp_alloc_site *site)
{
    return site->allocations.parts ? site->allocations.peak_bytes : site->bytes;
}
