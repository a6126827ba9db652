/* arenas.h: finds arenas, the blocks that a program's own allocator divides up, and splits their
 * samples by function and type. Use from the query's thread. */
#pragma once

#include "report/query/annotations.h"
#include "report/query/weight.h"

struct mp_arena_part {
    struct mp_weight weight; /* without the stores */
    const struct mp_alloc_site *site;
    const struct mp_function *function; /* NULL if not split by function */
    const struct mp_function *callee;   /* the library code that mostly ran for it; may be NULL */
    const struct mp_type *type;         /* NULL where not known, or not split by type */
    double percent_of_arena;            /* by samples */
    const char *evidence;               /* why the site counts as an arena */
};

enum mp_arena_split { MP_SPLIT_BY_BOTH, MP_SPLIT_BY_FUNCTION, MP_SPLIT_BY_TYPE, MP_SPLIT_COUNT };

/* An array of struct mp_arena_part, heaviest first, which the caller owns. NULL on failure. */
GArray *mp_arenas_split(struct mp_query *query, enum mp_arena_split split, struct mp_error *err);

/* Why a site counts as an arena, as a string literal; NULL if it does not. types counts the structs
 * that its samples accessed (see key_counts.h), and may be NULL. */
const char *mp_arenas_evidence(const struct mp_alloc_site *site, const GArray *types);
