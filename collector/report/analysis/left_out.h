/* left_out.h: says how many samples an analysis could not use, so that finding nothing in the rest
 * does not pass for an all-clear. */
#ifndef MP_LEFT_OUT_H
#define MP_LEFT_OUT_H

#include "report/query/query.h"

/* The samples that may have been at an access, but have no address. */
static inline uint64_t mp_left_out_unknown(const struct mp_query *query)
{
    return query->totals.by_resolution[MP_RESOLUTION_UNKNOWN];
}

/* Appends a sentence to the note, unless count is 0. */
void mp_left_out_append(GString *note, const struct mp_query *query, uint64_t count);

#endif
