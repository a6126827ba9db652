/* pool.h: serves each rule's smaller blocks side by side, from memory that holds nothing else. It
 * never returns memory to the kernel. Any thread may release any block, and nothing here takes a
 * lock, so a fork may come at any time. */
#pragma once

#include "hook.h"
#include "memprof_try_plan.h"

#include <stdbool.h>
#include <stddef.h>

enum { MP_SEGMENT_LOG = 22, MP_SEGMENT_SLOTS = 1 << 16 };

/* The pools' segments, as their addresses shifted by MP_SEGMENT_LOG, each in the slot of its low
 * bits. An empty slot has 0. */
extern MP_HIDDEN _Atomic uint32_t mp_pool_segments[MP_SEGMENT_SLOTS];

/* Accepts any pointer. Whoever gave this thread a block has made its segment visible too. */
MP_INLINE bool mp_pool_owns(const void *block)
{
    uintptr_t segment = (uintptr_t)block >> MP_SEGMENT_LOG;
    return segment && atomic_load_explicit(&mp_pool_segments[segment % MP_SEGMENT_SLOTS],
                                           memory_order_relaxed) == segment;
}

/* size is below MP_TRY_LARGE_BYTES, and alignment at most a page. NULL on failure. */
void *mp_pool_allocate(const struct mp_try_rule *rule, size_t size, size_t alignment, bool zeroed);
size_t mp_pool_usable_size(const void *block);
void mp_pool_release(void *block);
