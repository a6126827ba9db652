/* branches.h: a query's samples as a call tree that is expanded one level at a time. A whole
 * bottom-up tree has a branch for every tail of every stack, which is too many to hold. The caller
 * owns the tree. Use from one thread. */
#pragma once

#include "report/query/query.h"

struct mp_branch_weight {
    uint64_t latency_cycles;
    uint32_t samples, at_memory, computing;
};

/* Top-down, a branch is a path of calls from a thread's first frame. Bottom-up, it is a function
 * with a path of its callers, and its weights are the function's when called that way. */
struct mp_branch {
    const struct mp_function *function;  /* NULL for the frames missing from cut stacks */
    struct mp_branch_weight self, total; /* recursion counts a sample once */
    uint32_t depth;                      /* 1 for the root's children */
    uint32_t first, count;               /* for branches.c alone */
};

struct mp_branches;

/* Scans the samples. NULL on failure. */
struct mp_branches *mp_branches_new(struct mp_query *query, bool bottom_up, struct mp_error *err);
void mp_branches_free(struct mp_branches *branches);

struct mp_branch mp_branches_root(const struct mp_branches *branches);
/* A branch's children, heaviest first, which the caller owns. Open each branch only once. */
GArray *mp_branches_open(struct mp_branches *branches, const struct mp_branch *branch);
/* What branches are ranked by: self bottom-up and total top-down, in cycles or samples. */
uint64_t mp_branches_rank(const struct mp_branches *branches, const struct mp_branch *branch);
