/* topology.h: the NUMA nodes, caches and page sizes of the machine on which a capture was recorded.
 * Use from the query's thread. */
#pragma once

#include "report/query/query.h"

enum { MP_CACHE_LEVELS = 4 };

struct mp_topology {
    unsigned node_count; /* those with CPUs or memory; 0 where the capture does not say */
    uint64_t cache_bytes[MP_CACHE_LEVELS + 1]; /* by level, from 1; 0 where not known */
    uint64_t largest_cache_bytes;              /* 0 where no cache is known */
};

/* The query owns it. NULL on failure. */
const struct mp_topology *mp_topology_of(struct mp_query *query, struct mp_error *err);

/* The first level of cache that could hold so many bytes; 0 for none. */
unsigned mp_topology_cache_for(const struct mp_topology *topology, uint64_t bytes);

/* How much of a site was on huge pages: the most that was seen, or -1 where the capture does not
 * say. */
bool mp_huge_page_percent(const struct mp_query *query, const struct mp_alloc_site *site,
                          double *percent, struct mp_error *err);
