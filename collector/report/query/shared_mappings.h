/* shared_mappings.h: tells which addresses, in different processes, are the same memory. */
#ifndef MP_SHARED_MAPPINGS_H
#define MP_SHARED_MAPPINGS_H

#include "report/query/scan.h"

/* The fields that mp_mappings_locate reads. */
#define MP_MAPPINGS_NEEDS (MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(ADDRESS) | MP_NEED(REGION))

/* Equal for the same byte, whoever accesses it. A fork's private copy is other memory. */
struct mp_byte {
    uint64_t memory, offset;
};

struct mp_mappings;

struct mp_mappings *mp_mappings_load(const struct mp_profile *profile, struct mp_error *err);
void mp_mappings_free(struct mp_mappings *mappings); /* accepts NULL */
struct mp_byte mp_mappings_locate(const struct mp_mappings *mappings,
                                  const struct mp_sample *sample);

#endif
