#include "try/next_functions.h"

#include "exec/exec_calls.h"
#include "linkmap.h"
#include "loaded_object.h"

#include <errno.h>

struct mp_next mp_next_functions;

void mp_next_find(void)
{
    struct mp_next *next = &mp_next_functions;
    int saved_errno = errno;
    next->found = true; /* the system calls below go through this table */
#define FIND(name, ...) next->name = mp_linkmap_next(#name);
    MP_NEXT_IN_LIBC(FIND)
    MP_NEXT_BESIDE_LIBC(FIND)
    MP_NEXT_OPTIONAL(FIND)
    FIND(mallocx)
    mp_exec_find_real();
    mp_loaded_object_prepare();

    const struct link_map *allocator = mp_linkmap_next_definer("malloc");
    next->allocator = allocator ? allocator->l_name : "";
    next->new_calls_malloc = next->_Znwm && mp_linkmap_next_definer("_Znwm") ==
                                                mp_linkmap_next_definer("__cxa_allocate_exception");
    next->sees_releases =
        !mp_linkmap_defined_earlier("free") && !mp_linkmap_defined_earlier("realloc");
#define IF_MISSING(name, ...) next->name ? NULL : #name,
    const char *unused[] = {MP_NEXT_OPTIONAL(IF_MISSING)};
    mp_linkmap_hide_exports(unused, sizeof unused / sizeof *unused);
    if (!next->dlclose)
        mp_linkmap_withdraw_export("dlclose");
    errno = saved_errno;
}

/* Every library calls this, if it exists, before its own constructors. Those must not find the
 * hooks that start-up withdraws. */
MP_RENAMED_HOOK(void, __gmon_start__, (void))
{
    mp_next();
}
