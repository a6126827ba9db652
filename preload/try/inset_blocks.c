#include "try/inset_blocks.h"

#include "try/next_functions.h"
#include "try/page_policy.h"

#include <errno.h>

/* A block whose set is full stays as it is. That also keeps madvise from splitting the address
 * space into more mappings than the kernel allows. */
enum { SETS_LOG = 11, WAYS = 8 };

/* Just before the block. */
struct inset_header {
    void *outer;
    size_t usable_bytes;
};

_Atomic bool mp_inset_is_used;
static _Alignas(MP_TRY_LINE_BYTES) const void *_Atomic live_blocks[1 << SETS_LOG][WAYS];

static const void *_Atomic *set_of(const void *block)
{
    return live_blocks[(uintptr_t)block * MP_HASH_MULTIPLIER >> (64 - SETS_LOG)];
}

static bool replace_in_set(const void *block, const void *old, const void *new)
{
    const void *_Atomic *set = set_of(block);
    for (int way = 0; way < WAYS; way++) {
        const void *expected = old;
        if (set[way] == old && atomic_compare_exchange_strong(&set[way], &expected, new))
            return true;
    }
    return false;
}

bool mp_inset_find(const void *block)
{
    if (!block || (uintptr_t)block % MP_TRY_LINE_BYTES)
        return false;
    const void *_Atomic *set = set_of(block);
    for (int way = 0; way < WAYS; way++) {
        if (atomic_load_explicit(&set[way], memory_order_relaxed) == block)
            return true;
    }
    return false;
}

static size_t next_stagger(size_t alignment)
{
    static _Atomic size_t count;
    return count++ * (MP_TRY_STAGGER_BYTES / MP_TRY_LINE_BYTES) * alignment % MP_TRY_PAGE_BYTES;
}

void *mp_inset_allocate(const struct mp_try_rule *rule, uint32_t actions, size_t size,
                        size_t alignment, bool zeroed)
{
    alignment = alignment < MP_TRY_LINE_BYTES ? MP_TRY_LINE_BYTES : alignment;
    size_t grain = actions & MP_TRY_HUGE_PAGES ? MP_TRY_HUGE_PAGE_BYTES
                   : actions & ~MP_TRY_PAD     ? MP_TRY_PAGE_BYTES
                                               : MP_TRY_LINE_BYTES;
    size_t offset = actions & MP_TRY_STAGGER ? next_stagger(alignment) : 0;
    size_t span = mp_round_up(offset + size, actions & MP_TRY_ON_PAGES ? grain : MP_TRY_LINE_BYTES);
    alignment = alignment < grain ? grain : alignment;

    int saved_errno = errno;
    size_t outer_bytes = sizeof(struct inset_header) + alignment + span;
    char *outer = zeroed ? mp_next()->calloc(1, outer_bytes) : mp_next()->malloc(outer_bytes);
    char *start = (char *)mp_round_up((uintptr_t)outer + sizeof(struct inset_header), alignment);
    char *block = start + offset;
    if (!outer || !replace_in_set(block, NULL, block)) {
        mp_next()->free(outer);
        errno = saved_errno;
        return NULL;
    }
    if (!mp_inset_is_used)
        mp_inset_is_used = true;
    if (actions & MP_TRY_ON_PAGES)
        mp_page_policy_apply(rule, start, span);
    ((struct inset_header *)block)[-1] = (struct inset_header){outer, span - offset};
    return block;
}

size_t mp_inset_usable_size(const void *block)
{
    return ((const struct inset_header *)block)[-1].usable_bytes;
}

void mp_inset_release(void *block)
{
    replace_in_set(block, block, NULL);
    mp_next()->free(((struct inset_header *)block)[-1].outer);
}
