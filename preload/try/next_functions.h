/* next_functions.h: the functions that the hooks forward to, in libc or in another allocator. The
 * first hook to run looks them up, before there is a second thread. */
#pragma once

#include "hook.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* clang-format off */
#define MP_NEXT_IN_LIBC(X)                                                                         \
    X(malloc) X(free) X(calloc) X(realloc) X(reallocarray) X(memalign) X(posix_memalign)           \
    X(aligned_alloc) X(valloc) X(pvalloc) X(malloc_usable_size) X(mmap) X(syscall) X(prctl)

/* Before glibc 2.34 these are NULL in a program that starts without libpthread or libdl. */
#define MP_NEXT_BESIDE_LIBC(X) X(pthread_key_create) X(pthread_setspecific) X(dlclose)

/* Beside free and realloc, these may be given a block from malloc. */
#define MP_NEXT_EXTENSIONS(X)                                                                      \
    X(rallocx) X(xallocx) X(sallocx) X(dallocx) X(sdallocx) X(free_sized) X(free_aligned_sized)

/* Each has its mangled name, its parameters and arguments, and for new its alignment. */
#define MP_NEW_OPERATORS(X)                                                                        \
    X(_Znwm, (size_t size), (size), 1)                                                             \
    X(_Znam, (size_t size), (size), 1)                                                             \
    X(_ZnwmSt11align_val_t, (size_t size, size_t to), (size, to), to)                              \
    X(_ZnamSt11align_val_t, (size_t size, size_t to), (size, to), to)
#define MP_NOTHROW_NEW_OPERATORS(X)                                                                \
    X(_ZnwmRKSt9nothrow_t, (size_t size, void *tag), (size, tag), 1)                               \
    X(_ZnamRKSt9nothrow_t, (size_t size, void *tag), (size, tag), 1)                               \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, (size_t size, size_t to, void *tag), (size, to, tag), to)\
    X(_ZnamSt11align_val_tRKSt9nothrow_t, (size_t size, size_t to, void *tag), (size, to, tag), to)
#define MP_DELETE_OPERATORS(X)                                                                     \
    X(_ZdlPv, (void *block), (block))                                                              \
    X(_ZdaPv, (void *block), (block))                                                              \
    X(_ZdlPvm, (void *block, size_t size), (block, size))                                          \
    X(_ZdaPvm, (void *block, size_t size), (block, size))                                          \
    X(_ZdlPvRKSt9nothrow_t, (void *block, void *tag), (block, tag))                                \
    X(_ZdaPvRKSt9nothrow_t, (void *block, void *tag), (block, tag))                                \
    X(_ZdlPvSt11align_val_t, (void *block, size_t to), (block, to))                                \
    X(_ZdaPvSt11align_val_t, (void *block, size_t to), (block, to))                                \
    X(_ZdlPvmSt11align_val_t, (void *block, size_t size, size_t to), (block, size, to))            \
    X(_ZdaPvmSt11align_val_t, (void *block, size_t size, size_t to), (block, size, to))            \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t to, void *tag), (block, to, tag))  \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t to, void *tag), (block, to, tag))

#define MP_NEXT_OPTIONAL(X)                                                                        \
    MP_NEXT_EXTENSIONS(X) MP_NEW_OPERATORS(X) MP_NOTHROW_NEW_OPERATORS(X) MP_DELETE_OPERATORS(X)
/* clang-format on */

struct mp_next {
#define MP_NEXT_TYPED(name) __typeof__(name) *(name);
#define MP_NEXT_UNTYPED(name, ...) void *(name);
    MP_NEXT_IN_LIBC(MP_NEXT_TYPED)
    MP_NEXT_BESIDE_LIBC(MP_NEXT_TYPED)
    MP_NEXT_OPTIONAL(MP_NEXT_UNTYPED)
    void *(*mallocx)(size_t size, int flags); /* may be NULL */
    const char *allocator;                    /* the path of the library that has malloc */
    bool new_calls_malloc;                    /* operator new is the C++ library's own */
    bool sees_releases; /* the program has no free or realloc that comes before ours */
    bool found;
};
extern MP_HIDDEN struct mp_next mp_next_functions;

MP_COLD void mp_next_find(void);

MP_INLINE const struct mp_next *mp_next(void)
{
    if (MP_UNLIKELY(!mp_next_functions.found))
        mp_next_find();
    return &mp_next_functions;
}

/* The function behind a hook that MP_RENAMED_HOOK defined. NULL if no library has it. */
#define MP_NEXT_OF(name) ((__typeof__(mp_hook_##name) *)mp_next()->name)
