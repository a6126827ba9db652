/* tail_calls.h: puts back the frames that tail calls took off an allocation stack, where the code
 * leaves no doubt about them. Use from the tracker's thread. */
#pragma once

#include "record/track/tracked_process.h"

/* As mp_process_stack, for the calls that led to a hook: the last byte of each, innermost first. */
uint32_t mp_process_allocation_stack(struct mp_tracked_process *process, const uint64_t *calls,
                                     size_t count, bool complete);
