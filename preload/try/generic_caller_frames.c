/* generic_caller_frames.c: here an allocation stack is only the hook's caller. */
#include "try/caller_frames.h"

bool mp_frame_cursor_step(struct mp_frame_cursor *cursor, _Atomic uint64_t *cached_rule)
{
    (void)cursor, (void)cached_rule;
    return false;
}
