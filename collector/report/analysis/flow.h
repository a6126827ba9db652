/* flow.h: who accessed which object when, from its allocation to its release. */
#ifndef MP_FLOW_H
#define MP_FLOW_H

#include "report/query/site_index.h"

enum mp_flow_event { MP_FLOW_ALLOCATE, MP_FLOW_FIRST_TOUCH, MP_FLOW_ACCESS, MP_FLOW_RELEASE };

/* An access or first touch is a spell of one thread, on one node, in one function, on one site. */
struct mp_episode {
    struct mp_sample_sum load; /* zero for an allocation or release */
    enum mp_flow_event event;
    uint64_t start_ns, end_ns;
    const struct mp_alloc_site *site;
    const struct mp_thread *thread;     /* NULL for a release, or where not known */
    const struct mp_function *function; /* NULL for an allocation or release */
    int cpu_node;                       /* may be MP_NO_NODE */
    uint64_t blocks;                    /* the sampled ones that were allocated or released */
};

struct mp_flow {
    GArray *episodes; /* of struct mp_episode, by start; the caller owns it */
    uint64_t gap_ns;  /* a longer pause ends an episode */
    bool has_lifetimes;
    uint64_t omitted; /* later episodes, beyond most_episodes */
};

/* Allocations, first touches and releases are given where the sightings are of a few sites only.
 * With most_episodes other than 0, the gap grows until they fit, if it can bring that about. */
struct mp_flow mp_flow_find(const struct mp_object_samples *sightings, uint64_t most_episodes);

#endif
