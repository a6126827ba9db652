/* timing_history.h: how a timing's share of waiting differs between threads, and over time. One
 * instruction may miss for one caller and hit for the next. Use from the query's thread. */
#pragma once

#include "report/query/timed_accesses.h"

/* Of the busy time: all the waiting, and its part behind stores to other objects. */
struct mp_waiting_shares {
    float waiting, queued;
};

struct mp_timing_history;

/* parts: of struct mp_timed_access. The query owns the result. NULL if they are too few. */
const struct mp_timing_history *mp_timing_history_new(struct mp_query *query,
                                                      const GPtrArray *parts);
/* From the traces nearest to the sample in its thread. */
struct mp_waiting_shares mp_timing_history_near(const struct mp_timing_history *history,
                                                const struct mp_sample *sample);
/* The variance of the share from one trace to the next: what nearness cannot tell. */
double mp_timing_history_variance(const struct mp_timing_history *history);
