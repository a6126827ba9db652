/* roles.h: classifies a function as the program's own, an allocation wrapper, a library function or
 * an allocator, by its name and module alone. May be called from any thread. */
#pragma once

#include "capture/profile.h"
#include "language/language.h"

enum mp_role {
    MP_ROLE_PROGRAM,
    MP_ROLE_MAYBE_WRAPPER, /* "foo_alloc": a library's allocator, or a foo's constructor */
    MP_ROLE_WRAPPER,       /* allocates for others: xmalloc */
    MP_ROLE_CONTAINER,     /* part of a home-made container; see own_containers.h */
    MP_ROLE_DECLARED,      /* a wrapper, because the user said so */
    MP_ROLE_LIBRARY,       /* the language's standard library or run time */
    MP_ROLE_ALLOCATOR,     /* an entry point: malloc, operator new, mmap */
};

/* alloc_fns is a NULL-terminated list of names or shell patterns, or NULL. */
enum mp_role mp_role_of_function(const struct mp_function *function, const char *const *alloc_fns);
/* Whether it is an allocator's entry point for giving a block back: free, operator delete. */
bool mp_role_is_release(const struct mp_function *function);
/* Whether a source file belongs to the system or the compiler. Accepts NULL. */
bool mp_role_is_system_file(const char *path);

/* The standard container of which a library function is a member. */
struct mp_container mp_role_container(const struct mp_function *function);
