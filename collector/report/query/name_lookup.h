/* name_lookup.h: finds things by the names that a user typed, and suggests similar ones after a
 * typo. It keeps no state. */
#pragma once

#include "util/error.h"

#include <glib.h>

struct mp_name_list {
    const char *noun; /* for the error: "function" */
    size_t count;
    /* Adds a thing's names, which the array then owns. The first is the one to suggest. */
    void (*add_names)(const void *context, size_t index, GPtrArray *names);
    const void *context;
};

/* Returns a flag for each thing, which the caller frees: whether a name of it equals one of the
 * patterns or, where none does, matches it as a shell pattern. NULL if a pattern finds nothing. */
bool *mp_name_lookup(const struct mp_name_list *list, char *const *patterns, struct mp_error *err);
