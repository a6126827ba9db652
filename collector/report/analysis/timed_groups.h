/* timed_groups.h: divides the time at memory accesses by level or latency, for samples that have
 * neither. Each sample is shared out as its instruction's time was in the traces. Use from the
 * query's thread. */
#pragma once

#include "report/query/group_by.h"

/* As mp_group_by, except that with_latency counts the accesses in traces. The grouping's key_of
 * gets only a level and a latency. */
GArray *mp_group_timed_accesses(struct mp_query *query, const struct mp_grouping *grouping,
                                struct mp_error *err);
