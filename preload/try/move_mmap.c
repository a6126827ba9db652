/* move_mmap.c: huge pages and NUMA placement for the program's own anonymous mappings. */
#include "sys.h"
#include "try/active_plan.h"
#include "try/next_functions.h"
#include "try/page_policy.h"

enum { REGION_BYTES = 4 * MP_TRY_HUGE_PAGE_BYTES };

static _Atomic uintptr_t next_piece[MP_TRY_MAX_RULES]; /* a multiple of REGION_BYTES for none */

/* The kernel gives no huge page to a mapping that is too small for one at its first touch. Each
 * piece is handed out once, so the program may unmap or move it as its own. */
static char *map_piece(const struct mp_try_rule *rule, size_t bytes)
{
    _Atomic uintptr_t *next = &next_piece[rule - mp_active_plan->rules];
    for (uintptr_t piece = *next;;) {
        if (piece % REGION_BYTES && piece % REGION_BYTES + bytes <= REGION_BYTES) {
            if (atomic_compare_exchange_weak(next, &piece, piece + bytes))
                return (char *)piece;
            continue;
        }
        char *region = mp_map_aligned(REGION_BYTES, REGION_BYTES, PROT_READ | PROT_WRITE, 0);
        if (!region)
            return NULL;
        mp_page_policy_apply(rule, region, REGION_BYTES);
        uintptr_t unused = atomic_exchange(next, (uintptr_t)region + bytes);
        if (unused % REGION_BYTES)
            MP_SYS(munmap, unused, REGION_BYTES - unused % REGION_BYTES);
        return region;
    }
}

/* NULL if it is to stay where the kernel puts it. */
static char *map_for_huge_pages(const struct mp_try_rule *rule, size_t bytes, int protection,
                                int flags)
{
    size_t whole = mp_round_up(bytes, (size_t)getpagesize());
    if (!(rule->actions & MP_TRY_HUGE_PAGES) || !whole || whole > SIZE_MAX / 2 ||
        (flags & ~(MAP_NORESERVE | MAP_POPULATE)) != (MAP_PRIVATE | MAP_ANONYMOUS))
        return NULL;
    if (whole >= MP_TRY_HUGE_PAGE_BYTES)
        return mp_map_aligned(whole, MP_TRY_HUGE_PAGE_BYTES, protection, flags & MAP_NORESERVE);
    return (rule->actions & MP_TRY_GATHER) && protection == (PROT_READ | PROT_WRITE)
               ? map_piece(rule, whole)
               : NULL;
}

static void populate(volatile char *mapping, size_t bytes, int protection)
{
    for (size_t at = 0; (protection & PROT_WRITE) && at < bytes; at += MP_SMALLEST_PAGE_BYTES)
        mapping[at] = 0;
}

MP_EXPORT void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    bool is_ordinary = (flags & MAP_ANONYMOUS) && !(flags & (MAP_HUGETLB | MAP_GROWSDOWN));
    const struct mp_try_rule *rule = is_ordinary ? mp_active_plan_match(MP_CALLER) : NULL;
    void *moved =
        rule && !address && !offset ? map_for_huge_pages(rule, bytes, protection, flags) : NULL;
    void *mapping = moved ? moved : mp_next()->mmap(address, bytes, protection, flags, fd, offset);
    if (rule && mapping != MAP_FAILED)
        mp_page_policy_apply(rule, mapping, bytes);
    /* Only now, or they would be small pages. */
    if (moved && (flags & MAP_POPULATE))
        populate(moved, bytes, protection);
    return mapping;
}

MP_EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));
