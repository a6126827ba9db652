/* arenas.h: finds arenas, the blocks that a program's own allocator carves up, and splits them. */
#ifndef MP_ARENAS_H
#define MP_ARENAS_H

#include "report/query/annotations.h"
#include "report/query/site_index.h"

struct mp_arena_part {
    struct mp_sample_sum load;
    const struct mp_alloc_site *site;
    const struct mp_function *function; /* NULL if not split by function */
    const struct mp_type *type;         /* NULL where not known, or not split by type */
    double percent_of_arena;            /* by samples */
    const char *evidence;               /* why the site counts as an arena */
};

enum mp_arena_split { MP_SPLIT_BY_FUNCTION = 1, MP_SPLIT_BY_TYPE = 2 }; /* a bit set */

/* An array of struct mp_arena_part, heaviest first, which the caller owns. */
GArray *mp_arenas_split(const struct mp_object_samples *sightings, unsigned split);

/* The struct that an instruction accesses, or NULL. Accepts NULL. */
static inline const struct mp_type *mp_arenas_struct(const struct mp_annotation *code)
{
    return code && code->type && code->type->kind == MP_TYPE_STRUCT ? code->type : NULL;
}

/* Why a site counts as an arena, as a string literal; NULL if it does not. types are the votes (see
 * votes.h) of its samples for the structs that they accessed, or NULL. */
const char *mp_arenas_evidence(const struct mp_alloc_site *site, const GArray *types);

#endif
