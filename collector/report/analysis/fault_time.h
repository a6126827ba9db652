/* fault_time.h: the kernel's time for each site's page faults.
 *
 * Faults are counted by the sampled first touches. Where they come in a burst, the time between two
 * samples, less the thread's user time, measures what one costs: huge pages, a busy host and the
 * clearing of the page included. Other faults get the cost from the calibration.
 * Use from the query's thread. */
#pragma once

#include "report/query/query.h"

/* The selected faults of one site. */
struct mp_site_faults {
    uint64_t samples, count;
    /* Of a typical one. Both are NULL without samples. */
    const struct mp_stack *stack;
    const struct mp_process *process;
};

struct mp_fault_time {
    bool is_known; /* not with the `signal` source, nor without the run's CPU times */
    /* Shares of user and system time together. */
    double percent;
    double *site_percents;                /* by site id */
    struct mp_site_faults *sites;         /* the same */
    const struct mp_alloc_site *heaviest; /* may be NULL */
};

/* Also sets the query's totals of faults. The query owns the result. NULL on failure. */
const struct mp_fault_time *mp_fault_time_of(struct mp_query *query, struct mp_error *err);
