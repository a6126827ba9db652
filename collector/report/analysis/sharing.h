/* sharing.h: the cache lines that threads contend for, and the loops in which they wait.
 * Use from the query's thread. */
#pragma once

#include "binary/symbol/type_layout.h"
#include "report/analysis/contention.h"
#include "report/query/weight.h"

/* What one thread does to one place in the line. */
struct mp_line_user {
    struct mp_weight weight; /* stores are those that write, or whose code does */
    const struct mp_thread *thread;
    const struct mp_alloc_site *site; /* NULL only for a wait whose address was never sampled */
    const struct mp_type *type;       /* may be NULL */
    const char *field;                /* NULL without a type that has members */
    int64_t offset;                   /* as in struct mp_typed_offset */
    uint64_t address;                 /* in the thread's process; meaningful with a site */
    uint32_t block_id;                /* 0 for none */
    const struct mp_stack *stack;     /* of one sample at the most sampled location */
    const struct mp_frame *frame;     /* the location's innermost outside the system's headers */
    bool locked;
};

/* A contended line; or, for MP_VERDICT_WAITING, one function's spin-waits. */
struct mp_shared_line {
    struct mp_weight weight;
    enum mp_verdict verdict;
    uint64_t hitms;
    uint32_t thread_count;
    bool between_processes, between_blocks;
    GArray *users; /* struct mp_line_user, heaviest first; at least one */
};

struct mp_sharing {
    GArray *lines;      /* struct mp_shared_line, heaviest first */
    uint64_t left_out;  /* the samples that may be at accesses, but show no certain line */
    uint64_t undecided; /* the lines that one thread wrote and another used, without a verdict */
};

/* The query owns the result. NULL on failure. */
const struct mp_sharing *mp_sharing_of(struct mp_query *query, struct mp_error *err);

extern const char *const mp_verdict_names[]; /* NULL for MP_VERDICT_NONE */

static inline const struct mp_line_user *mp_line_user_at(const struct mp_shared_line *line,
                                                         size_t index)
{
    return &g_array_index(line->users, struct mp_line_user, index);
}
