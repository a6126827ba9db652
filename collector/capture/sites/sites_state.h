/* sites_state.h: the state behind sites.h, which is private to sites.c and sampled_code.c. */
#pragma once

#include "capture/sites/sites.h"

struct mp_sites {
    const struct mp_profile *profile;
    struct mp_traces *traces;
    unsigned depth;                       /* 0 for the default */
    GPtrArray *sites;                     /* by id, less one */
    struct mp_alloc_site **of_object;     /* for each of the profile's objects */
    const struct mp_function **accessors; /* for each of its stacks; NULL if all is library code */
    GHashTable *by_key, *arenas;
    GHashTable *variables; /* a key -> its one variable, or NULL if its stacks have several */
    GHashTable *landmarks; /* see mp_landmarks_find */
    GStringChunk *strings;
};

void mp_sites_find_accessors(struct mp_sites *sites);
