/* budget.h: sizes perf rings so that those of all clients fit the locked-memory limit.
 *
 * The kernel charges a ring first to a pool that all of the user's processes share, and the rest to
 * the limit of the process that maps it. A budget is a plain value, without a lock of its own. */
#pragma once

#include "memprof_first_period.h"
#include "memprof_wire.h"
#include "record/source/source.h"

struct mp_budget {
    uint64_t limit_bytes; /* UINT64_MAX for none */
    uint64_t pool_bytes;  /* the part of the pool that we count on */
    uint64_t ring_count, ring_bytes;
    uint64_t pinned_bytes; /* the part of ring_bytes that the kernel charged to the limit */
};

/* For a process with our limits that has no rings yet. Reads files in /proc. */
struct mp_budget mp_budget_read(bool is_root);

/* Fills in MP_MAX_TIERS ring sizes, chosen so that one process alone fits the budget. is_stream is
 * for the stream transport, whose threads have a ring for each event. */
void mp_budget_tiers(const struct mp_budget *budget, const struct mp_plan *plan, bool is_stream,
                     struct mp_tier *tiers);
/* The largest next ring that leaves room for many more. */
uint32_t mp_budget_most_ring_pages(const struct mp_budget *budget);
