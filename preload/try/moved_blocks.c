#include "try/moved_blocks.h"

#include "try/page_policy.h"

/* No machine has this much, and sums of such sizes cannot overflow. */
#define MOST_BYTES (SIZE_MAX / 8)

static uint32_t actions_for(const struct mp_try_rule *rule, size_t size, size_t alignment)
{
    uint32_t actions = rule->actions & ~MP_TRY_GATHER;
    if (size > MP_TRY_MOST_POOLED_BYTES)
        actions &= ~MP_TRY_POOL;
    if (size < MP_TRY_LEAST_STAGGERED_BYTES || alignment >= MP_TRY_PAGE_BYTES)
        actions &= ~MP_TRY_STAGGER;
    if (size < MP_TRY_LARGE_BYTES && !(rule->actions & MP_TRY_GATHER))
        actions &= ~MP_TRY_ON_PAGES;
    return actions;
}

void *mp_moved_allocate(const struct mp_try_rule *rule, size_t size, size_t alignment, bool zeroed)
{
    uint32_t actions = actions_for(rule, size, alignment);
    if (!actions || (size | alignment) > MOST_BYTES || !alignment ||
        (alignment & (alignment - 1)) || !mp_next()->sees_releases)
        return NULL;
    if ((actions & MP_TRY_PAD) && alignment < MP_TRY_LINE_BYTES)
        alignment = MP_TRY_LINE_BYTES;
    bool is_small = size < MP_TRY_LARGE_BYTES, is_staggered = actions & MP_TRY_STAGGER;
    void *block = NULL;
    if (is_small && !is_staggered && alignment <= MP_TRY_PAGE_BYTES) {
        block = mp_pool_allocate(rule, size, alignment, zeroed);
    } else {
        actions &= is_small ? MP_TRY_PAD | MP_TRY_STAGGER : ~0U;
        block = actions ? mp_inset_allocate(rule, actions, size, alignment, zeroed) : NULL;
    }
    if (block)
        mp_active_plan_note(actions & ~MP_TRY_ON_PAGES);
    return block;
}
