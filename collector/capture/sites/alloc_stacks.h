/* alloc_stacks.h: finds the origin of each allocation stack: its first frame that means something
 * to the program's author. Most frames are judged by name (see roles.h). Further wrappers are
 * detected from all of a profile's stacks together. Use from one thread at a time. */
#pragma once

#include "capture/sites/roles.h"

struct mp_stack_step {
    const struct mp_frame *frame;
    const struct mp_location *location;
};

/* An allocation stack with its inlined frames expanded, innermost first. */
struct mp_trace {
    /* They start at the caller of the allocator's entry point. There may be none. */
    const struct mp_stack_step *steps;
    size_t count;
    size_t origin; /* the first meaningful step; 0 where there is none */
};

struct mp_traces;

/* Borrows both arguments until it is freed. */
struct mp_traces *mp_traces_new(const struct mp_profile *profile, const char *const *alloc_fns);
void mp_traces_free(struct mp_traces *traces);

/* The steps are borrowed until the next call. */
struct mp_trace mp_traces_read(struct mp_traces *traces, const struct mp_stack *stack);
enum mp_role mp_traces_role(const struct mp_traces *traces, const struct mp_frame *frame);

static inline bool mp_role_is_meaningful(enum mp_role role)
{
    return role <= MP_ROLE_MAYBE_WRAPPER;
}
