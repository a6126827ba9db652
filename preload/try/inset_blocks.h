/* inset_blocks.h: places a large block at a chosen address inside a larger one from the program's
 * allocator. That still decides when memory is reused or returned, so only the change is timed.
 * Any thread may call these, and none takes a lock. */
#pragma once

#include "hook.h"
#include "memprof_try_plan.h"

#include <stdbool.h>
#include <stddef.h>

extern MP_HIDDEN _Atomic bool mp_inset_is_used;
bool mp_inset_find(const void *block);

/* Accepts any pointer. */
MP_INLINE bool mp_inset_owns(const void *block)
{
    return atomic_load_explicit(&mp_inset_is_used, memory_order_relaxed) && mp_inset_find(block);
}

/* actions are those of the rule that suit this block. NULL on failure. */
void *mp_inset_allocate(const struct mp_try_rule *rule, uint32_t actions, size_t size,
                        size_t alignment, bool zeroed);
size_t mp_inset_usable_size(const void *block);
void mp_inset_release(void *block);
