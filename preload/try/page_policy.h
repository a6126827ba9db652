/* page_policy.h: asks the kernel for huge pages and NUMA placement. Any thread may call these. */
#pragma once

#include "memprof_try_plan.h"

#include <stddef.h>

enum { MP_TRY_PAGE_BYTES = 4096, MP_TRY_LINE_BYTES = 64 };

static inline uintptr_t mp_round_up(uintptr_t value, uintptr_t power_of_two)
{
    return (value + power_of_two - 1) & -power_of_two;
}

/* For the whole pages within the range, before their first touch. */
void mp_page_policy_apply(const struct mp_try_rule *rule, char *start, size_t bytes);
/* Private anonymous memory, with any further flags; NULL on failure. Both sizes are whole pages. */
char *mp_map_aligned(size_t bytes, size_t alignment, int protection, int flags);
