/* topology.h: the NUMA nodes and caches of the machine on which a capture was recorded.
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
