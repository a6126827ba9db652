/* topology.h: the NUMA nodes and caches of the machine on which a capture was recorded. */
#ifndef MP_TOPOLOGY_H
#define MP_TOPOLOGY_H

#include "capture/profile.h"

enum { MP_NO_NODE = -1, MP_MOST_NODES = 1024, MP_CACHE_LEVELS = 4 };

struct mp_topology {
    unsigned node_count; /* those with CPUs or memory; 0 where the capture does not say */
    uint64_t cache_bytes[MP_CACHE_LEVELS + 1]; /* by level, from 1; 0 where not known */
};

bool mp_topology_load(struct mp_topology *topology, const struct mp_profile *profile,
                      struct mp_error *err);

static inline int mp_node_if_valid(int node)
{
    return node >= 0 && node < MP_MOST_NODES ? node : MP_NO_NODE;
}

/* The first level of cache that could hold so many bytes; 0 for none. */
unsigned mp_topology_cache_for(const struct mp_topology *topology, uint64_t bytes);
/* 0 where no cache is known. */
uint64_t mp_topology_largest_cache_bytes(const struct mp_topology *topology);

#endif
