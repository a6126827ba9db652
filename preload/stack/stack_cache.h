/* stack_cache.h: gives the current call stack a small id, and tells the collector about it once.
 * Each ring writer has its own cache, which only its thread uses.
 *
 * Most allocations come from a stack that was seen a moment ago. Such a stack keeps the words that
 * its walk depended on, so one pass of comparisons recognises it. Any other is walked as far as it
 * differs from the last one, and known by a 64-bit hash of its return addresses. */
#pragma once

#include "stack/stack_walk.h"

enum {
    MP_STACK_SETS_LOG = 10,
    MP_STACK_WAYS = 4, /* besides the latest */

    MP_NO_STACK = MP_MAX_STACK_IDS,
};

struct mp_recent_stack {
    struct mp_caller caller;
    uint64_t first_word; /* of an MP_RECORD_ALLOC from this stack */
    uint32_t id;
    /* To spare the loop a count, they end with one that always fails: that this struct begins with
     * 0. */
    struct mp_stack_check checks[];
};

/* Starts zeroed, but for pool_bytes. The pool holds the recent stacks, and after them the table of
 * known ones. A recent stack is referred to by its offset; at 0 lies one that never matches. */
struct mp_stack_cache {
    /* Sets, by caller. */
    uint32_t latest[1 << MP_STACK_SETS_LOG], earlier[1 << MP_STACK_SETS_LOG][MP_STACK_WAYS];
    uint32_t code_generation, pool_bytes, recent_bytes;
    uint32_t id_count, chain_mask;
    struct mp_whole_stack last;
    struct mp_stack_walk walk;
    _Alignas(16) uint8_t pool[];
};

struct mp_ring_writer;

void mp_stack_cache_clear(struct mp_stack_cache *cache);
/* Clears the cache if code has been unloaded. */
void mp_stack_cache_refresh(struct mp_stack_cache *cache);
/* The id of a stack that is not the latest of its set, or MP_NO_STACK if its record was dropped. */
uint32_t mp_stack_cache_search(struct mp_ring_writer *writer, struct mp_caller caller);

MP_INLINE uint32_t mp_stack_cache_set(struct mp_caller caller)
{
    uint32_t key = (uint32_t)((uintptr_t)caller.frame + caller.return_address);
    return key * (uint32_t)(MP_HASH_MULTIPLIER >> 32) >> (32 - MP_STACK_SETS_LOG);
}

MP_INLINE bool mp_stack_cache_match(const struct mp_recent_stack *stack, struct mp_caller caller)
{
    if (MP_UNLIKELY(stack->caller.frame != caller.frame ||
                    stack->caller.return_address != caller.return_address))
        return false;
    for (const struct mp_stack_check *checks = stack->checks;; checks += 8) {
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            if (MP_UNLIKELY(*checks[i].word != checks[i].value))
                return checks[i].word == (const void *)stack;
        }
    }
}

/* The caller's stack if it is the latest of its set; else NULL. */
MP_INLINE const struct mp_recent_stack *mp_stack_cache_latest(struct mp_stack_cache *cache,
                                                              struct mp_caller caller)
{
    const struct mp_recent_stack *stack =
        (const struct mp_recent_stack *)(cache->pool + cache->latest[mp_stack_cache_set(caller)]);
    return MP_LIKELY(mp_stack_cache_match(stack, caller)) ? stack : NULL;
}
