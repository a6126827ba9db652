/* numa_traffic.h: the tables of the numa view that are sums of traffic. key is an mp_traffic_key.
 */
#ifndef MP_NUMA_TRAFFIC_H
#define MP_NUMA_TRAFFIC_H

#include "report/view/listing.h"

/* CPU nodes against memory nodes: overall with key 0, or for each thread. */
void mp_numa_list_matrix(const struct mp_object_samples *sightings, unsigned key, const char *note,
                         const struct mp_view_options *options, struct mp_sink *sink);
/* The local and remote shares of each function or region. */
void mp_numa_list_shares(const struct mp_object_samples *sightings, unsigned key, const char *note,
                         const struct mp_view_options *options, struct mp_sink *sink);

#endif
