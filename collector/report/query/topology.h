/* topology.h: the NUMA nodes, caches, page sizes and allocators with which a capture was recorded.
 * Use from the query's thread. */
#pragma once

#include "capture/latency_curve.h"
#include "report/query/query.h"

struct mp_topology {
    unsigned node_count; /* those with CPUs or memory; 0 where the capture does not say */
    struct mp_latency_curve curve;
    bool is_measured; /* otherwise the curve is a typical one */
};

/* The query owns it. NULL on failure. */
const struct mp_topology *mp_topology_of(struct mp_query *query, struct mp_error *err);

/* The first level that could hold so many bytes. */
enum mp_depth mp_topology_depth_for(const struct mp_topology *topology, uint64_t bytes);

struct mp_allocator {
    const char *name; /* as in the table `allocator`; NULL where not known */
    bool offers_huge_pages;
};
/* The one that serves a process's malloc. */
bool mp_allocator_of(struct mp_query *query, const struct mp_process *process,
                     struct mp_allocator *allocator, struct mp_error *err);

/* How much of a site was on huge pages: the most that was seen, or -1 where the capture does not
 * say. */
bool mp_huge_page_percent(const struct mp_query *query, const struct mp_alloc_site *site,
                          double *percent, struct mp_error *err);
