/* traffic.h: accesses between NUMA nodes, summed in several ways. */
#ifndef MP_TRAFFIC_H
#define MP_TRAFFIC_H

#include "report/query/site_index.h"

/* What tells sums apart: a bit set. */
enum mp_traffic_key {
    MP_PER_CPU_NODE = 1 << 0,
    MP_PER_MEMORY_NODE = 1 << 1,
    /* At most one of these: */
    MP_PER_THREAD = 1 << 2,
    MP_PER_FUNCTION = 1 << 3,
    MP_PER_REGION = 1 << 4,
};

struct mp_traffic {
    struct mp_sample_sum load;
    const struct mp_object_sample
        *example;          /* has the nodes, thread, function or region of the sum */
    uint64_t node_changes; /* how often one of its sightings ran on another node than the last */
};

/* An array of struct mp_traffic, heaviest first, which the caller owns. */
GArray *mp_traffic_sum(const struct mp_object_samples *sightings, unsigned keys);

#endif
