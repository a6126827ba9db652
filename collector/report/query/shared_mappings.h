/* shared_mappings.h: tells which addresses, in different processes, are the same memory.
 * Use from the query's thread. */
#pragma once

#include "report/query/query.h"

/* The fields that mp_shared_mappings_locate reads. */
#define MP_SHARED_MAPPINGS_NEEDS                                                                   \
    (MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(ADDRESS) | MP_NEED(REGION))

/* The same for one byte in every process that maps it. A forked child's private copy differs. */
struct mp_memory_position {
    uint64_t memory, offset;
};

struct mp_shared_mappings;

/* The query owns them. NULL on failure. */
const struct mp_shared_mappings *mp_shared_mappings_of(struct mp_query *query,
                                                       struct mp_error *err);
struct mp_memory_position mp_shared_mappings_locate(const struct mp_shared_mappings *mappings,
                                                    const struct mp_sample *sample);
