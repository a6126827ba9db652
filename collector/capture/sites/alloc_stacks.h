/* alloc_stacks.h: finds the origin of each allocation stack: its first frame that means something
 * to the program's author. Most frames are judged by name (see roles.h). Further wrappers are
 * detected from all of a profile's stacks together. Use from one thread at a time. */
#pragma once

#include "capture/sites/roles.h"

struct mp_stack_step {
    const struct mp_frame *frame;
    const struct mp_location *location;
    enum mp_role role; /* in this stack */
};

/* An allocation stack with its inlined frames expanded, innermost first. */
struct mp_trace {
    /* They start at the caller of the allocator's entry point. There may be none. */
    const struct mp_stack_step *steps;
    size_t count;
    size_t origin;                 /* the first meaningful step; 0 where there is none */
    const struct mp_stack *unread; /* the callers beyond the last step; may be NULL */
};

struct mp_traces;

/* Borrows both arguments until it is freed. */
struct mp_traces *mp_traces_new(const struct mp_profile *profile, const char *const *alloc_fns);
void mp_traces_free(struct mp_traces *traces);

/* The steps are borrowed until the next call. */
struct mp_trace mp_traces_read(struct mp_traces *traces, const struct mp_stack *stack);
/* The same, but may stop once it has that many meaningful steps, beyond the origin, in other
 * functions. Stacks are deep, and most questions are about their innermost frames. */
struct mp_trace mp_traces_read_start(struct mp_traces *traces, const struct mp_stack *stack,
                                     size_t callers);
enum mp_role mp_traces_role(const struct mp_traces *traces, const struct mp_frame *frame);
/* Of frame `depth` at the stack's innermost location. Under a script, the interpreter and
 * code without lines count as libraries. */
struct mp_stack_step mp_traces_step(const struct mp_traces *traces, const struct mp_stack *stack,
                                    size_t depth);
/* Whether the frame counts as a library's only because of where its source file lies. */
bool mp_traces_is_in_package(const struct mp_traces *traces, const struct mp_frame *frame);
/* As mp_role_container, which is slow. The result lives as long as traces. */
const struct mp_container *mp_traces_container(const struct mp_traces *traces,
                                               const struct mp_function *function);

static inline bool mp_step_is_script(const struct mp_stack_step *step)
{
    return mp_function_is_script(step->frame->function);
}

static inline bool mp_steps_share_line(const struct mp_stack_step *a, const struct mp_stack_step *b)
{
    return a->frame->line && a->frame->line == b->frame->line && a->frame->file == b->frame->file;
}

static inline bool mp_role_is_meaningful(enum mp_role role)
{
    return role <= MP_ROLE_MAYBE_WRAPPER;
}
