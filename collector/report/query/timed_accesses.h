/* timed_accesses.h: the capture's accesses from traces. Use from the query's thread. */
#pragma once

#include "report/query/query.h"

/* See timed_access in schema.sql. */
struct mp_timed_access {
    uint64_t time_ns;
    uint32_t thread_id, location_id;  /* the location may be 0 */
    const struct mp_alloc_site *site; /* may be NULL */
    uint32_t traces, accesses, latency_cycles;
    uint8_t level, pattern;
    int64_t stride;
    uint32_t used_bytes, conflicts, walk_lines;
    double busy_ns, waiting_ns, queued_ns;
};

/* Those of the threads and times that the filters select. The query owns the array, which is empty
 * if no load was timed. NULL on failure. */
const GArray *mp_timed_accesses_of(struct mp_query *query, struct mp_error *err);
