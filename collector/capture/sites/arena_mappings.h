/* arena_mappings.h: finds the mappings that an allocator inside the program divides into blocks.
 * Such a mapping holds blocks for all callers, so it must not be named after the caller that
 * happened to need a fresh one. Use from one thread at a time. */
#pragma once

#include "capture/sites/alloc_stacks.h"

/* The strings live as long as the profile. */
struct mp_arena_mapping {
    const char *allocator; /* its function, or its name */
    /* All objects with the same name are one site. NULL names each after the call that maps it. */
    const char *name;
};

/* Maps each such object to its struct mp_arena_mapping. The caller owns the table. */
GHashTable *mp_arena_mappings_find(const struct mp_profile *profile, struct mp_traces *traces);
