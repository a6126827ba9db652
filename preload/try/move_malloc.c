/* move_malloc.c: the malloc family, and the extensions that accept its blocks. */
#include "try/moved_blocks.h"
#include "try/page_policy.h"

#include <string.h>

MP_EXPORT void *malloc(size_t size)
{
    void *block = mp_moved_allocate_for(MP_CALLER, size, 1, false);
    return block ? block : mp_next()->malloc(size);
}

MP_EXPORT void free(void *block)
{
    if (!mp_moved_release(block))
        mp_next()->free(block);
}

MP_EXPORT void *calloc(size_t count, size_t size)
{
    size_t total;
    void *block = __builtin_mul_overflow(count, size, &total)
                      ? NULL
                      : mp_moved_allocate_for(MP_CALLER, total, 1, true);
    return block ? block : mp_next()->calloc(count, size);
}

MP_EXPORT void *memalign(size_t alignment, size_t size)
{
    void *block = mp_moved_allocate_for(MP_CALLER, size, alignment, false);
    return block ? block : mp_next()->memalign(alignment, size);
}

MP_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    void *block = mp_moved_allocate_for(MP_CALLER, size, alignment, false);
    return block ? block : mp_next()->aligned_alloc(alignment, size);
}

MP_EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    void *block =
        alignment < sizeof block ? NULL : mp_moved_allocate_for(MP_CALLER, size, alignment, false);
    if (!block)
        return mp_next()->posix_memalign(result, alignment, size);
    *result = block;
    return 0;
}

MP_EXPORT void *valloc(size_t size)
{
    void *block = mp_moved_allocate_for(MP_CALLER, size, (size_t)getpagesize(), false);
    return block ? block : mp_next()->valloc(size);
}

MP_EXPORT void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize(), whole = mp_round_up(size, page);
    void *block = whole ? mp_moved_allocate_for(MP_CALLER, whole, page, false) : NULL;
    return block ? block : mp_next()->pvalloc(size);
}

MP_EXPORT size_t malloc_usable_size(void *block)
{
    size_t size = mp_moved_size(block);
    return size ? size : mp_next()->malloc_usable_size(block);
}

/* If block is NULL, old stays as it is. */
static void *move_contents(void *block, size_t size, void *old)
{
    if (!block || !old)
        return block;
    size_t had = mp_moved_size(old);
    had = had ? had : mp_next()->malloc_usable_size(old);
    memcpy(block, old, had < size ? had : size);
    if (!mp_moved_release(old))
        mp_next()->free(old);
    return block;
}

static void *resize(const struct mp_try_rule *rule, void *old, size_t size)
{
    size_t had = mp_moved_size(old);
    if (size == 0) {
        /* Allocators differ in what this returns, so theirs gets a block of its own. */
        return mp_next()->realloc(mp_moved_release(old) ? mp_next()->malloc(1) : old, 0);
    }
    if (size <= had && size >= had / 4)
        return old;
    /* The room to grow keeps a series of small steps from copying each time. */
    bool needs_room = old && size > MP_TRY_MOST_POOLED_BYTES && size < SIZE_MAX / 2;
    void *block = rule ? mp_moved_allocate(rule, size + needs_room * size / 4, 1, false) : NULL;
    if (!block && !had)
        return mp_next()->realloc(old, size);
    return move_contents(block ? block : mp_next()->malloc(size), size, old);
}

MP_EXPORT void *realloc(void *old, size_t size)
{
    return resize(mp_active_plan_match(MP_CALLER), old, size);
}

MP_EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    size_t total;
    if (!mp_next()->sees_releases)
        return mp_next()->reallocarray(old, count, size);
    if (__builtin_mul_overflow(count, size, &total))
        return mp_next()->reallocarray(NULL, count, size);
    return resize(mp_active_plan_match(MP_CALLER), old, total);
}

MP_RELEASING_HOOK(dallocx, (void *block, int flags), (block, flags), false)
MP_RELEASING_HOOK(sdallocx, (void *block, size_t size, int flags), (block, size, flags), false)
MP_RELEASING_HOOK(free_sized, (void *block, size_t size), (block, size), false)
MP_RELEASING_HOOK(free_aligned_sized, (void *block, size_t alignment, size_t size),
                  (block, alignment, size), false)

MP_RENAMED_HOOK(size_t, sallocx, (void *block, int flags))
{
    return mp_moved_size(block) || !MP_NEXT_OF(sallocx) ? malloc_usable_size(block)
                                                        : MP_NEXT_OF(sallocx)(block, flags);
}

/* It may always decline to resize. */
MP_RENAMED_HOOK(size_t, xallocx, (void *block, size_t size, size_t extra, int flags))
{
    return mp_moved_size(block) || !MP_NEXT_OF(xallocx)
               ? malloc_usable_size(block)
               : MP_NEXT_OF(xallocx)(block, size, extra, flags);
}

MP_RENAMED_HOOK(void *, rallocx, (void *old, size_t size, int flags))
{
    if (!MP_NEXT_OF(rallocx))
        return resize(NULL, old, size);
    return mp_moved_size(old) ? move_contents(mp_next()->mallocx(size, flags), size, old)
                              : MP_NEXT_OF(rallocx)(old, size, flags);
}
