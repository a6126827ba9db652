/* switch_totals.h: a capture's context switches, added up by call stack.
 * Use from the query's thread. */
#pragma once

#include "report/query/calltree.h"
#include "report/query/query.h"

struct mp_switch_total {
    uint64_t id;   /* a hash of the functions' names, which tells the totals apart */
    uint32_t node; /* of the call tree */
    uint64_t voluntary, preempted, estimated;
    uint64_t cpu_ns, wait_ns;
    const struct mp_thread *main_thread; /* the one with the most time here */
    uint64_t main_thread_ns;
    uint32_t threads;

    /* For switch_totals.c alone. */
    const struct mp_thread *latest_thread;
    uint64_t latest_thread_ns;
};

/* An array of struct mp_switch_total for the selected threads, in no order, which the caller owns.
 * Adds the stacks to the tree. NULL on failure. */
GArray *mp_switch_totals_load(const struct mp_query *query, struct mp_calltree *tree,
                              struct mp_error *err);
