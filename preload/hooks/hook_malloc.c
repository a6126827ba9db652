/* hook_malloc.c: the malloc family. The hooks stay on the stack during the real call: that is how
 * the collector tells the allocator's own accesses from the program's. */
#include "hooks/heap_records.h"
#include "real_functions.h"

#include <string.h>

/* jemalloc's flags. */
enum { MALLOCX_LOG_ALIGN_MASK = 0x3f, MALLOCX_ZERO = 0x40 };

void *mallocx(size_t size, int flags);
void *rallocx(void *old, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

#define OPTIONAL(name) ((__typeof__(name) *)mp_real()->name)

MP_INLINE void *recorded_inline(void *block, size_t size, struct mp_caller caller)
{
    block = mp_heap_record_alloc_inline(block, size, caller);
    MP_KEEP_FRAME();
    return block;
}

MP_INLINE void *recorded(void *block, size_t size, struct mp_caller caller)
{
    mp_heap_record_alloc(block, size, caller);
    MP_KEEP_FRAME();
    return block;
}

static void record_if_resize_failed(const void *old, const void *block, bool size_was_zero)
{
    if (old && !block && !size_was_zero)
        mp_ring_writer_record_value(MP_RECORD_REALLOC_FAILED, (uintptr_t)old);
}

MP_EXPORT void *malloc(size_t size)
{
    void *block = mp_real()->malloc(size);
    return recorded_inline(block, size, MP_CALLER);
}

MP_EXPORT void free(void *block)
{
    block = mp_heap_record_release_inline(block, MP_RECORD_FREE);
    mp_real_functions.free(block);
    MP_KEEP_FRAME();
}

MP_EXPORT void *calloc(size_t count, size_t size)
{
    void *block = mp_real()->calloc(count, size);
    return recorded_inline(block, count * size, MP_CALLER);
}

MP_EXPORT void *realloc(void *old, size_t size)
{
    mp_heap_record_release_inline(old, MP_RECORD_REALLOC);
    void *block = mp_real()->realloc(old, size);
    record_if_resize_failed(old, block, size == 0);
    return recorded_inline(block, size, MP_CALLER);
}

MP_EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    /* libc's reallocarray calls realloc, which may be our hook or the program's own. Those of other
     * allocators do not call it. */
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || mp_real()->malloc_is_shadowed)
        return mp_real()->reallocarray(old, count, size);
    mp_heap_record_release(old, MP_RECORD_REALLOC);
    mp_heap_record_begin_outer_call();
    void *block = mp_real()->reallocarray(old, count, size);
    record_if_resize_failed(old, block, total == 0);
    mp_heap_record_end_outer_call(block, total, MP_CALLER);
    return block;
}

MP_EXPORT void *memalign(size_t alignment, size_t size)
{
    return recorded(mp_real()->memalign(alignment, size), size, MP_CALLER);
}

MP_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return recorded(mp_real()->aligned_alloc(alignment, size), size, MP_CALLER);
}

MP_EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    int error = mp_real()->posix_memalign(block, alignment, size);
    if (!error)
        recorded(*block, size, MP_CALLER);
    return error;
}

MP_EXPORT void *valloc(size_t size)
{
    return recorded(mp_real()->valloc(size), size, MP_CALLER);
}

MP_EXPORT void *pvalloc(size_t size)
{
    return recorded(mp_real()->pvalloc(size), mp_sys_round_up_to_page(size), MP_CALLER);
}

/* Libraries such as BoringSSL test for the functions below with weak references, and find ours even
 * if no allocator has them. In that case each hook falls back on the standard functions. */

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own. */
#define RELEASE_HOOK(name, parameters, arguments)                                                  \
    MP_EXPORT void name parameters                                                                 \
    {                                                                                              \
        if (!OPTIONAL(name)) {                                                                     \
            free(block);                                                                           \
            return;                                                                                \
        }                                                                                          \
        mp_heap_record_release(block, MP_RECORD_FREE);                                             \
        OPTIONAL(name) arguments;                                                                  \
        MP_KEEP_FRAME();                                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

RELEASE_HOOK(dallocx, (void *block, int flags), (block, flags))
RELEASE_HOOK(sdallocx, (void *block, size_t size, int flags), (block, size, flags))
RELEASE_HOOK(free_sized, (void *block, size_t size), (block, size))
RELEASE_HOOK(free_aligned_sized, (void *block, size_t alignment, size_t size),
             (block, alignment, size))

MP_EXPORT void *mallocx(size_t size, int flags)
{
    if (OPTIONAL(mallocx))
        return recorded(OPTIONAL(mallocx)(size, flags), size, MP_CALLER);
    void *block = memalign((size_t)1 << (flags & MALLOCX_LOG_ALIGN_MASK), size);
    return block && (flags & MALLOCX_ZERO) ? memset(block, 0, malloc_usable_size(block)) : block;
}

MP_EXPORT void *rallocx(void *old, size_t size, int flags)
{
    if (OPTIONAL(rallocx)) {
        mp_heap_record_release(old, MP_RECORD_REALLOC);
        void *block = OPTIONAL(rallocx)(old, size, flags);
        record_if_resize_failed(old, block, false);
        return recorded(block, size, MP_CALLER);
    }
    void *block = mallocx(size, flags);
    if (block) {
        size_t had = malloc_usable_size(old);
        memcpy(block, old, had < size ? had : size);
        free(old);
    }
    return block;
}

MP_EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
    if (!OPTIONAL(xallocx))
        return malloc_usable_size(block);
    mp_heap_record_release(block, MP_RECORD_REALLOC);
    size_t usable = OPTIONAL(xallocx)(block, size, extra, flags);
    if (usable < size)
        record_if_resize_failed(block, NULL, false);
    else
        recorded(block, usable, MP_CALLER);
    return usable;
}
