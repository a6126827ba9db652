#include "try/next_functions.h"

#include "linkmap.h"

#include <errno.h>

struct mp_next mp_next_functions;

/* dlsym allocates when it fails. */
#define IF_DEFINED(name) (mp_linkmap_next_definer(name) ? dlsym(RTLD_NEXT, name) : NULL)

void mp_next_find(void)
{
    struct mp_next *next = &mp_next_functions;
    int saved_errno = errno;
    next->found = true; /* malloc is looked up first, in case the rest need it */
#define FIND(name) next->name = dlsym(RTLD_NEXT, #name);
    MP_NEXT_IN_LIBC(FIND)

#define FIND_OPTIONAL(name, ...) next->name = IF_DEFINED(#name);
    MP_NEXT_OPTIONAL(FIND_OPTIONAL)
    next->mallocx = IF_DEFINED("mallocx");

    const struct link_map *allocator = mp_linkmap_next_definer("malloc");
    next->allocator = allocator ? allocator->l_name : "";
    next->new_calls_malloc = next->_Znwm && mp_linkmap_next_definer("_Znwm") ==
                                                mp_linkmap_next_definer("__cxa_allocate_exception");
    next->sees_releases =
        !mp_linkmap_defined_earlier("free") && !mp_linkmap_defined_earlier("realloc");
#define IF_MISSING(name, ...) next->name ? NULL : #name,
    const char *unused[] = {MP_NEXT_OPTIONAL(IF_MISSING)};
    mp_linkmap_hide_exports(unused, sizeof unused / sizeof *unused);
    errno = saved_errno;
}
