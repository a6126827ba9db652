/* key.h: what stays the same about a function or an object from one build to the next. */
#ifndef MP_STABLE_KEY_H
#define MP_STABLE_KEY_H

#include "capture/sites/sites.h"

/* Which modules the captures have in common, and which of those were rebuilt. */
struct mp_builds;

/* paths is NULL-terminated. NULL on failure. */
struct mp_builds *mp_builds_read(const char *const *paths, struct mp_error *err);
void mp_builds_free(struct mp_builds *builds); /* accepts NULL */

/* Owns its strings. */
struct mp_stable_key {
    char *group; /* survives a rebuild; the sites within one function share it */
    char *order; /* within one build, tells a group's members apart, and sorts them by line */
    char *name;
    char *detail; /* what allocated, and from where; may be NULL */
    char *kind;   /* of an object; NULL for a function */
    char *group_name;
    bool ordered; /* its place in the group means something in another build too */
};

struct mp_stable_key mp_stable_key_of_function(const struct mp_builds *builds,
                                               const struct mp_function *function);
struct mp_stable_key mp_stable_key_of_site(const struct mp_builds *builds,
                                           const struct mp_alloc_site *site);
void mp_stable_key_clear(struct mp_stable_key *key);

#endif
