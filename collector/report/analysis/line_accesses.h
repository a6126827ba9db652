/* line_accesses.h: an index of the samples on the cache lines that threads may contend for, and of
 * those in spin-waits. The caller owns the index, which borrows the query.
 * Use from the query's thread. */
#pragma once

#include "report/analysis/contention.h"
#include "report/analysis/field_resolver.h"
#include "report/query/shared_mappings.h"

/* The fields that the query must have stored. */
#define MP_LINE_ACCESS_NEEDS                                                                       \
    (MP_FIELD_RESOLVER_NEEDS | MP_SHARED_MAPPINGS_NEEDS | MP_NEED(CPU) | MP_NEED(DIRECTION) |      \
     MP_NEED(LOCKED) | MP_NEED(LATENCY) | MP_NEED(SNOOP))

enum { MP_FEWEST_LINE_ACCESSES = 3 }; /* of a contender that is worth judging */

struct mp_line_index {
    /* Both are arrays of entries. They come in groups, each sorted by thread, block and time. */
    GArray *on_lines;        /* a group for each line; those without two contenders may be absent */
    GArray *waiting;         /* a group for each function, in which blocks are not told apart */
    uint64_t left_out;       /* the samples that may be at accesses, but show no certain line */
    uint64_t longest_gap_ns; /* between two samples of a thread that keeps running */

    /* For line_accesses.c alone. */
    const struct mp_query *query;
    const struct mp_annotations *annotations;
    struct mp_ticks *ticks; /* by mp_thread_slot */
    struct mp_tick *all_ticks;
};

static inline struct mp_ticks *mp_line_index_ticks(const struct mp_line_index *index,
                                                   const struct mp_thread *thread)
{
    return &index->ticks[mp_thread_slot(index->query->profile, thread)];
}

/* Call mp_line_index_clear afterwards, even on failure. */
bool mp_line_index_build(struct mp_line_index *index, struct mp_query *query,
                         const struct mp_annotations *annotations, struct mp_error *err);
void mp_line_index_clear(struct mp_line_index *index);

/* The accesses last for the call. A wait without a certain address has no site. */
typedef void mp_line_visitor(const struct mp_line_access *accesses, size_t count, void *context);
/* Visits the groups of on_lines or of waiting, except those on lines without two contenders. */
void mp_line_index_each(const struct mp_line_index *index, const GArray *entries,
                        mp_line_visitor *visit, void *context);
