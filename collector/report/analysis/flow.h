/* flow.h: which threads accessed each site when, from its allocation to its release.
 * Use from the query's thread. */
#pragma once

#include "report/analysis/traffic.h"

enum mp_flow_event { MP_FLOW_ALLOCATE, MP_FLOW_FIRST_TOUCH, MP_FLOW_ACCESS, MP_FLOW_RELEASE };

/* Events of one kind without a long pause: in one thread, node and function, and on one site. */
struct mp_episode {
    struct mp_numa_weight weight; /* zero for an allocation or release */
    enum mp_flow_event event;
    uint64_t start_ns, end_ns;
    const struct mp_alloc_site *site;
    const struct mp_thread *thread;     /* NULL for a release, or where not known */
    const struct mp_function *function; /* NULL for an allocation or release */
    int cpu_node;                       /* may be MP_NO_NODE */
    uint64_t blocks;                    /* the sampled ones that were allocated or released */
};

struct mp_flow {
    GArray *episodes;   /* of struct mp_episode, by start; the caller owns it */
    uint64_t gap_ns;    /* a longer pause ends an episode */
    bool has_lifetimes; /* allocations, first touches and releases are included */
    unsigned site_count;
    uint64_t omitted; /* later episodes, beyond most_episodes */
};

/* Includes lifetimes if only a few sites were sampled. With most_episodes other than 0, the gap is
 * doubled until the episodes fit, unless no gap would make them. */
bool mp_flow_find(struct mp_query *query, uint64_t most_episodes, struct mp_flow *flow,
                  struct mp_error *err);
