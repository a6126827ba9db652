#include "try/page_policy.h"

#include "sys.h"
#include "try/active_plan.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>

enum { MAX_NODES = 1024, WORD_BITS = 8 * sizeof(long) };

/* Memory that the allocator has used before has its pages already, so they are moved. */
static bool set_policy(uintptr_t start, uintptr_t end, int policy, const unsigned long *nodes)
{
    return MP_SYS(mbind, start, end - start, policy, nodes, MAX_NODES + 1, MPOL_MF_MOVE) == 0;
}

static bool interleave(uintptr_t start, uintptr_t end)
{
    unsigned long nodes[MAX_NODES / WORD_BITS] = {0};
    return MP_SYS(get_mempolicy, NULL, nodes, MAX_NODES + 1, NULL, MPOL_F_MEMS_ALLOWED) == 0 &&
           set_policy(start, end, MPOL_INTERLEAVE, nodes);
}

/* A preference, unlike a binding, cannot exhaust a node. */
static bool place_on(uintptr_t start, uintptr_t end, int node)
{
    unsigned long nodes[MAX_NODES / WORD_BITS] = {0};
    if (node < 0 || node >= MAX_NODES)
        return set_policy(start, end, MPOL_LOCAL, nodes);
    nodes[node / WORD_BITS] = 1UL << node % WORD_BITS;
    return set_policy(start, end, MPOL_PREFERRED, nodes);
}

static bool place_slices(const int16_t *nodes, uintptr_t start, uintptr_t end)
{
    size_t pages = (end - start) / MP_TRY_PAGE_BYTES;
    bool placed = true;
    for (size_t first = 0, next = 1; first < MP_TRY_SLICES; next++) {
        if (next < MP_TRY_SLICES && nodes[next] == nodes[first])
            continue;
        placed &= place_on(start + pages * first / MP_TRY_SLICES * MP_TRY_PAGE_BYTES,
                           start + pages * next / MP_TRY_SLICES * MP_TRY_PAGE_BYTES, nodes[first]);
        first = next;
    }
    return placed;
}

void mp_page_policy_apply(const struct mp_try_rule *rule, char *start, size_t bytes)
{
    uintptr_t first = mp_round_up((uintptr_t)start, MP_TRY_PAGE_BYTES);
    uintptr_t end = ((uintptr_t)start + bytes) & -(uintptr_t)MP_TRY_PAGE_BYTES;
    if (end <= first)
        return;
    if ((rule->actions & MP_TRY_HUGE_PAGES) &&
        MP_SYS(madvise, first, end - first, MADV_HUGEPAGE) == 0)
        mp_active_plan_note(MP_TRY_HUGE_PAGES);
    if ((rule->actions & MP_TRY_INTERLEAVE) && interleave(first, end))
        mp_active_plan_note(MP_TRY_INTERLEAVE);
    if ((rule->actions & MP_TRY_LOCAL) && place_slices(rule->nodes, first, end))
        mp_active_plan_note(MP_TRY_LOCAL);
}

char *mp_map_aligned(size_t bytes, size_t alignment, int protection, int flags)
{
    long result = MP_SYS(mmap, NULL, bytes + alignment, protection,
                         MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (result < 0)
        return NULL;
    char *mapping = (char *)result;
    size_t lead = mp_round_up((uintptr_t)mapping, alignment) - (uintptr_t)mapping;
    if (lead)
        MP_SYS(munmap, mapping, lead);
    MP_SYS(munmap, mapping + lead + bytes, alignment - lead);
    return mapping + lead;
}
