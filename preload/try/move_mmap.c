/* move_mmap.c: huge pages and NUMA placement for the program's own anonymous mappings. */
#include "try/active_plan.h"
#include "try/next_functions.h"
#include "try/page_policy.h"

#include <errno.h>

static void *map_aligned(size_t bytes, int protection, int flags)
{
    int saved_errno = errno;
    size_t whole = mp_round_up(bytes, (size_t)getpagesize());
    void *mapping = mp_next()->mmap(NULL, whole + MP_TRY_HUGE_PAGE_BYTES, protection, flags, -1, 0);
    errno = saved_errno;
    return mapping == MAP_FAILED ? mapping
                                 : mp_trim_mapping(mapping, whole, MP_TRY_HUGE_PAGE_BYTES);
}

MP_EXPORT void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    bool is_ordinary = (flags & MAP_ANONYMOUS) && !(flags & (MAP_HUGETLB | MAP_GROWSDOWN));
    const struct mp_try_rule *rule = is_ordinary ? mp_active_plan_match(MP_CALLER) : NULL;
    void *mapping = MAP_FAILED;
    if (rule && (rule->actions & MP_TRY_HUGE_PAGES) && !address && !offset &&
        !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) && bytes >= MP_TRY_HUGE_PAGE_BYTES &&
        bytes < SIZE_MAX / 2)
        mapping = map_aligned(bytes, protection, flags);
    if (mapping == MAP_FAILED)
        mapping = mp_next()->mmap(address, bytes, protection, flags, fd, offset);
    if (rule && mapping != MAP_FAILED)
        mp_page_policy_apply(rule, mapping, bytes);
    return mapping;
}

MP_EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));
