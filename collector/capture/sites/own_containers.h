/* own_containers.h: tells the functions of a home-made container, whose blocks are better named
 * after the line that uses it, from those that make one thing and name it well. The name says which
 * functions may be such, and the allocation stacks decide. Use from one thread at a time. */
#pragma once

#include "capture/sites/alloc_stacks.h"

struct mp_own_containers;

struct mp_own_containers *mp_own_containers_new(void);
void mp_own_containers_free(struct mp_own_containers *containers);

/* Notes one allocation stack, for the function at its origin. */
void mp_own_containers_note(struct mp_own_containers *containers, const struct mp_trace *trace,
                            const struct mp_allocations *allocations);
bool mp_own_containers_has(const struct mp_own_containers *containers,
                           const struct mp_function *function);

/* The class of such a function, or else its own name. The caller frees it. */
char *mp_own_container_name(const struct mp_function *function);
