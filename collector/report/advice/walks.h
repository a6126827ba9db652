/* walks.h: how a large stride meets the caches, for the two rules about that. Keeps no state. */
#pragma once

#include "report/advice/advisor.h"

struct mp_walk {
    uint64_t stride_bytes;
    uint64_t lines;    /* that it loads before it returns to the first */
    uint64_t crowding; /* see mp_stride_crowding */
};

/* False unless the hotspot is such a walk, over more than L1 can hold of it. */
bool mp_walk_of(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                const struct mp_hotspot *hotspot, struct mp_walk *walk);
/* Whether a change would pay, for hotspots of which the heaviest may be such a walk. */
bool mp_walks_are_slow(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                       const struct mp_accesses *usage);
/* "4,096 B (1,024 elements)". */
const char *mp_walk_describe(struct mp_advisor *advisor, const struct mp_hotspot *hotspot,
                             uint64_t bytes);
