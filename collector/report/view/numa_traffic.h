/* numa_traffic.h: the tables of the numa view that are sums of traffic. They borrow the parts,
 * which mp_traffic_find gave for the same owner. Use from the query's thread. */
#pragma once

#include "report/view/listing.h"

/* CPU nodes against memory nodes, overall or for each thread; or the local and remote shares of
 * each function or region. */
bool mp_numa_list_traffic(const GArray *parts, enum mp_traffic_owner owner, const char *note,
                          const struct mp_view_request *request);
