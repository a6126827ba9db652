/* sites_state.h: the state behind sites.h, which is private to sites.c, site_keys.c and
 * sampled_code.c. */
#pragma once

#include "capture/sites/sites.h"

struct mp_sites {
    const struct mp_profile *profile;
    struct mp_traces *traces;
    unsigned depth;                       /* 0 for the default */
    GPtrArray *sites;                     /* by id, less one */
    struct mp_alloc_site **of_object;     /* for each of the profile's objects */
    const struct mp_function **accessors; /* for each of its stacks; NULL if all is library code */
    bool has_names;
    GArray *key; /* the one that was made last */
    GHashTable *by_key, *arenas;
    GHashTable *variables; /* a key -> its one variable, or NULL if its stacks have several */
    GHashTable *landmarks; /* see mp_landmarks_find */
    GStringChunk *strings;
};

void mp_sites_find_accessors(struct mp_sites *sites);

/* A key holds what the stacks of one site have in common. It is an array of words, of which the
 * first is their number. The tables free their keys, which come from mp_site_key_copy. */
GHashTable *mp_site_key_table_new(void);
void *mp_site_key_copy(const uintptr_t *key);
/* The results live until the next is made. Texts are compared by address. */
const uintptr_t *mp_site_key_of_trace(struct mp_sites *sites, const struct mp_object *object,
                                      const struct mp_trace *trace, const char *via);
const uintptr_t *mp_site_key_of_heap(struct mp_sites *sites, const char *name);
const uintptr_t *mp_site_key_add_variable(struct mp_sites *sites, const char *variable);

/* The next frame that tells sites apart, after the one at index; trace->count for none. */
size_t mp_trace_next_caller(const struct mp_trace *trace, size_t index);
/* How many such frames there are, the origin included. */
unsigned mp_sites_depth(const struct mp_sites *sites, const struct mp_trace *trace);
