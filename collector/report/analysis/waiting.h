/* waiting.h: the part of each sample that cached data would save.
 *
 * A hardware sample has its own latency. A time sample takes the share that traces found for its
 * instruction and object, else that for its object, else an estimate. On a line that threads
 * contend for, it waits whatever those say. Use from the query's thread. */
#pragma once

#include "report/analysis/timings.h"
#include "report/query/group_by.h"

struct mp_waiting;

/* Also sets the query's totals of waiting. The query owns the result. NULL on failure. */
const struct mp_waiting *mp_waiting_of(struct mp_query *query, struct mp_error *err);

/* The fields that mp_waiting_add reads. */
uint32_t mp_waiting_fields(const struct mp_query *query);
/* Adds the sample to the sum. Returns the timing of its instruction, or NULL. */
const struct mp_timing *mp_waiting_add(const struct mp_waiting *waiting,
                                       enum mp_waiting_subject subject,
                                       const struct mp_sample *sample, struct mp_waiting_sum *sum);
/* Makes a grouping add up waiting too, with those timings as its evidence. False on failure. */
bool mp_waiting_extend(struct mp_query *query, enum mp_waiting_subject subject,
                       struct mp_grouping *grouping, struct mp_error *err);

/* On the scale of mp_query_percent. */
struct mp_waiting_figure {
    const char *method; /* "hardware", "timed" or "estimated"; NULL if nothing is known */
    double percent, low, high;
    double unknown; /* the share without any evidence, which only high includes */
    bool is_estimated;
    bool is_thin; /* the range says more than the figure */
};
/* whole_percent is the share of the same samples. */
struct mp_waiting_figure mp_waiting_figure(const struct mp_query *query,
                                           const struct mp_waiting_sum *sum, double whole_percent);
/* Of all the selected samples; not known before mp_waiting_of. */
struct mp_waiting_figure mp_waiting_of_run(const struct mp_query *query);
