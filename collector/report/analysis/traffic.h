/* traffic.h: accesses between NUMA nodes, summed in several ways. Use from the query's thread. */
#pragma once

#include "report/query/weight.h"

/* Starts zeroed. */
struct mp_numa_weight {
    struct mp_weight all;
    uint64_t placed_samples; /* those known to be local or remote */
    uint64_t local, remote;  /* their weights: latency where the query weighs that, else counts */
};

#define MP_NUMA_WEIGHT_NEEDS (MP_LOCALITY_NEEDS | MP_NEED(LATENCY))
void mp_numa_weight_add_sample(struct mp_numa_weight *weight, const struct mp_query *query,
                               const struct mp_sample *sample);
void mp_numa_weight_add(struct mp_numa_weight *sum, const struct mp_numa_weight *part);
/* Of the placed weight; 0 where there is none. */
double mp_numa_weight_remote_percent(const struct mp_numa_weight *weight);

/* Whose traffic is told apart. */
enum mp_traffic_owner { MP_OWNER_NONE, MP_OWNER_THREAD, MP_OWNER_FUNCTION, MP_OWNER_REGION };

struct mp_traffic {
    struct mp_numa_weight weight;
    uint64_t node_changes; /* its samples whose thread had moved to another node since the last */
    uint32_t owner_id;
    /* These are of its first sample. */
    int cpu_node, memory_node; /* may be MP_NO_NODE */
    const struct mp_thread *thread;
    const char *name; /* of the function or region that is the owner; may be NULL */
};

/* An array of struct mp_traffic, one for each owner and pair of nodes, in the order of their first
 * samples. The caller owns it. NULL on failure. */
GArray *mp_traffic_find(struct mp_query *query, enum mp_traffic_owner owner, struct mp_error *err);

enum { MP_PER_OWNER = 1, MP_PER_CPU_NODE = 2, MP_PER_MEMORY_NODE = 4 }; /* a bit set */
/* Joins the parts that agree in the keys. The caller owns the array, which is heaviest first. */
GArray *mp_traffic_sum(const GArray *parts, unsigned keys);
