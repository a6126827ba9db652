/* stack_cache.h: gives the current call stack a small id, and tells the collector about it once.
 * Each ring writer has its own cache, which only its thread uses.
 *
 * Most allocations come from a stack that was seen before. A cached stack keeps the stack words
 * that its walk depended on, so one pass of comparisons recognises it, without a walk. The
 * comparison is exact: two different stacks never share an id. */
#pragma once

#include "arch.h"
#include "stack/loaded_code.h"

enum {
    MP_STACK_SETS_LOG = 10,
    MP_STACK_WAYS = 4,
    MP_STACK_CHAINS = 4096,
    MP_NO_STACK = MP_MAX_STACK_IDS,
};

struct mp_cached_stack {
    struct mp_caller caller;
    uint32_t next; /* in its chain */
    uint32_t hash;
    uint16_t id, check_count, far_count; /* the far checks follow the others */
    struct mp_stack_word checks[];
};

/* Stacks are referred to by their offset in the pool, which is never 0. */
struct mp_stack_cache {
    uint32_t code_generation, pool_bytes, used_bytes, next_id;
    uint32_t recent[1 << MP_STACK_SETS_LOG][MP_STACK_WAYS]; /* by caller, latest first */
    uint32_t chains[MP_STACK_CHAINS];                       /* by all checks */
    struct mp_stack_walk walk;
    _Alignas(8) uint8_t pool[];
};

struct mp_ring_writer;

void mp_stack_cache_clear(struct mp_stack_cache *cache);
/* The slow path of mp_stack_cache_identify. */
uint32_t mp_stack_cache_search(struct mp_ring_writer *writer, struct mp_caller caller);

/* Only once the other checks have passed. */
bool mp_stack_cache_match_far(const struct mp_cached_stack *cached);

MP_INLINE uint32_t *mp_stack_cache_recent(struct mp_stack_cache *cache, struct mp_caller caller)
{
    uint64_t key = ((uintptr_t)caller.frame ^ caller.return_address << 7) * MP_HASH_MULTIPLIER;
    return cache->recent[key >> (64 - MP_STACK_SETS_LOG)];
}

/* Stops at the first difference, so it reads only words that a walk would read. */
MP_INLINE bool mp_stack_cache_match(const struct mp_cached_stack *cached, struct mp_caller caller)
{
    if (cached->caller.frame != caller.frame ||
        cached->caller.return_address != caller.return_address)
        return false;
    const struct mp_stack_word *end = cached->checks + cached->check_count;
    for (const struct mp_stack_word *check = cached->checks; check != end; check++) {
        if (caller.frame[check->index] != check->value)
            return false;
    }
    return MP_LIKELY(cached->far_count == 0) || mp_stack_cache_match_far(cached);
}

/* Returns the id of the caller's stack, or MP_NO_STACK if its record was dropped. cache is the
 * writer's own. */
MP_INLINE uint32_t mp_stack_cache_identify(struct mp_ring_writer *writer,
                                           struct mp_stack_cache *cache, struct mp_caller caller)
{
    uint32_t latest = mp_stack_cache_recent(cache, caller)[0];
    const struct mp_cached_stack *cached = (const struct mp_cached_stack *)(cache->pool + latest);
    if (MP_LIKELY(latest &&
                  cache->code_generation ==
                      atomic_load_explicit(&mp_code_generation, memory_order_relaxed) &&
                  mp_stack_cache_match(cached, caller)))
        return cached->id;
    return mp_stack_cache_search(writer, caller);
}
