/* caller_frames.h: steps from a hook to its callers. The files ARCH_caller_frames.c implement it.
 * Any thread may call it. */
#pragma once

#include "hook.h"

#include <stdbool.h>

struct mp_frame_cursor {
    uintptr_t return_address;
    const uintptr_t *stack_pointer, *saved_frame_pointer; /* the second may be NULL */
};

MP_INLINE struct mp_frame_cursor mp_frame_cursor_at(struct mp_caller caller)
{
    return (struct mp_frame_cursor){caller.return_address, caller.frame + 2, caller.frame};
}

/* Moves to the next caller, by the frame's CFI alone. So it reads only the frame's own words.
 * *cached_rule starts as 0, and belongs to this return address. */
bool mp_frame_cursor_step(struct mp_frame_cursor *cursor, _Atomic uint64_t *cached_rule);
