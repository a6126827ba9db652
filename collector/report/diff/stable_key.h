/* stable_key.h: identifies a function or an allocation site in a way that survives a rebuild, in
 * which lines and addresses move. Any thread may call these. */
#pragma once

#include "capture/sites/sites.h"
#include "report/query/builds.h"

/* Its strings are interned, so they are never freed. */
struct mp_stable_key {
    const char *group; /* the same after a rebuild; all the sites in one function share it */
    const char *order; /* within one build, tells a group's members apart, and sorts them by line */
    const char *name, *group_name; /* to show */
    const char *detail;            /* what allocated, and from where; may be NULL */
    const char *variable;          /* may be NULL */
    const char *kind;              /* of an object; NULL for a function */
    bool ordered;                  /* the order within the group can be compared between builds */
};

struct mp_stable_key mp_stable_key_of_function(const struct mp_builds *builds,
                                               const struct mp_function *function);
struct mp_stable_key mp_stable_key_of_site(const struct mp_builds *builds,
                                           const struct mp_alloc_site *site);
