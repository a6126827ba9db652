/* moved_blocks.h: the heap blocks that a rule has moved, whether to a pool or within a larger
 * block. Any thread may call these, and none changes errno. */
#pragma once

#include "try/active_plan.h"
#include "try/inset_blocks.h"
#include "try/next_functions.h"
#include "try/pool.h"

/* NULL if the rule leaves such a block alone, or it cannot be moved. The program's allocator then
 * serves the request, or refuses it in its own way. */
void *mp_moved_allocate(const struct mp_try_rule *rule, size_t size, size_t alignment, bool zeroed);

/* The same, for the rule of the hook's caller, if it has one. */
MP_INLINE void *mp_moved_allocate_for(struct mp_caller caller, size_t size, size_t alignment,
                                      bool zeroed)
{
    const struct mp_try_rule *rule = mp_active_plan_match(caller);
    return rule ? mp_moved_allocate(rule, size, alignment, zeroed) : NULL;
}

/* The next two accept any block, and NULL. */

/* 0 for a block that was not moved. */
MP_INLINE size_t mp_moved_size(const void *block)
{
    return mp_pool_owns(block)    ? mp_pool_usable_size(block)
           : mp_inset_owns(block) ? mp_inset_usable_size(block)
                                  : 0;
}

/* False for a block that was not moved, which stays allocated. */
MP_INLINE bool mp_moved_release(void *block)
{
    if (mp_pool_owns(block))
        mp_pool_release(block);
    else if (mp_inset_owns(block))
        mp_inset_release(block);
    else
        return false;
    return true;
}

/* Defines a hook that releases `block`. A weak reference may find it although no allocator has the
 * function, and it then stands for free. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own. */
#define MP_RELEASING_HOOK(name, parameters, arguments, next_calls_free)                            \
    MP_RENAMED_HOOK(void, name, parameters)                                                        \
    {                                                                                              \
        if (!MP_NEXT_OF(name))                                                                     \
            free(block);                                                                           \
        else if ((next_calls_free) || !mp_moved_release(block))                                    \
            MP_NEXT_OF(name) arguments;                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
