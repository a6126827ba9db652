/* waiting_estimate.h: the waiting of samples whose loads were not timed, from the footprint of
 * their object and the stride of their instruction. Use from the query's thread. */
#pragma once

#include "report/query/query.h"

#define MP_ESTIMATE_NEEDS (MP_SITE_NEEDS | MP_NEED(STACK) | MP_NEED(ADDRESS))

struct mp_estimator;

/* The query owns it. NULL on failure. */
const struct mp_estimator *mp_estimator_of(struct mp_query *query, struct mp_error *err);
/* From 0 to 1; negative if there is too little to go by. */
double mp_estimate_waiting(const struct mp_estimator *estimator, const struct mp_sample *sample);
