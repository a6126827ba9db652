/* real_functions.h: the functions that the hooks forward to, in libc or in another preloaded
 * allocator. The first hook to run looks them up. After that the table does not change, and any
 * thread may read it. */
#pragma once

#include "hook.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/shm.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

/* clang-format off */
/* All of these are in the libc of glibc 2.28. */
#define MP_LIBC_FUNCTIONS(X)                                                                       \
    X(malloc) X(free) X(calloc) X(realloc) X(reallocarray) X(memalign) X(posix_memalign)           \
    X(aligned_alloc) X(valloc) X(pvalloc)                                                          \
    X(mmap) X(mmap64) X(munmap) X(mremap) X(brk) X(sbrk) X(shmat) X(shmdt)                         \
    X(fork) X(_exit) X(clone) X(system) X(popen) X(syscall) X(prctl) X(mlockall)                   \
    X(dl_iterate_phdr) X(sigaction) X(signal) X(sysv_signal) X(sigaltstack) X(sigprocmask)         \
    X(sigsuspend) X(sigtimedwait) X(ppoll) X(pselect) X(epoll_pwait) X(confstr)

/* Before glibc 2.34 these are in libpthread, and NULL in a program that starts without it. Loading
 * it would change that program: the C++ library, for one, would make its reference counts atomic. */
#define MP_THREAD_FUNCTIONS(X)                                                                     \
    X(pthread_create) X(thrd_create) X(pthread_sigmask) X(pthread_join) X(pthread_key_create)      \
    X(pthread_setspecific) X(pthread_getcpuclockid) X(pthread_attr_getstack)                       \
    X(pthread_attr_getstacksize) X(pthread_attr_setstacksize)

/* These came to libc after glibc 2.28. */
#define MP_RECENT_FUNCTIONS(X) X(dlclose) X(_Fork) X(epoll_pwait2) X(pthread_attr_getsigmask_np)

/* Those of the two lists above that have hooks. */
#define MP_HOOKS_OF_NEWER_LIBC(X)                                                                  \
    X(pthread_create) X(thrd_create) X(pthread_sigmask) X(dlclose) X(_Fork) X(epoll_pwait2)

/* These are in glibc too, but its headers hide, rename or deprecate some of them. */
#define MP_UNDECLARED_FUNCTIONS(X)                                                                 \
    X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk) X(__sigsetjmp) X(sigset) X(sigignore)    \
    X(getcontext) X(setcontext) X(swapcontext)

/* These exist only with jemalloc or a C++ run-time library. */
#define MP_OPTIONAL_FUNCTIONS(X)                                                                   \
    X(mallocx) X(rallocx) X(xallocx) X(dallocx) X(sdallocx) X(free_sized) X(free_aligned_sized)    \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t)                                \
    X(_ZnwmSt11align_val_t) X(_ZnamSt11align_val_t)                                                \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)                    \
    X(_ZdlPv) X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t)      \
    X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t)                                              \
    X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t)                                            \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

#if !__GLIBC_PREREQ(2, 35)
int epoll_pwait2(int epoll, struct epoll_event *events, int most, const struct timespec *timeout,
                 const sigset_t *mask);
#endif

struct mp_real {
#define MP_TYPED_MEMBER(name) __typeof__(name) *(name);
#define MP_UNTYPED_MEMBER(name) void *(name);
    MP_LIBC_FUNCTIONS(MP_TYPED_MEMBER)
    MP_THREAD_FUNCTIONS(MP_TYPED_MEMBER)
    MP_RECENT_FUNCTIONS(MP_TYPED_MEMBER)
    MP_UNDECLARED_FUNCTIONS(MP_UNTYPED_MEMBER)
    MP_OPTIONAL_FUNCTIONS(MP_UNTYPED_MEMBER)
    bool new_calls_malloc;                    /* the real operator new is the C++ library's own */
    bool malloc_is_shadowed;                  /* an earlier definition hides our malloc */
    uintptr_t allocator_start, allocator_end; /* the allocator's library, unless that is libc */
    size_t tls_bytes, thread_block_bytes;     /* a thread's static TLS, and its control block */
    __typeof__(clock_gettime) *own_clock_gettime;
    long (*vdso_getcpu)(unsigned *cpu, unsigned *node, void *unused); /* may be NULL */
    __typeof__(sigaction) *libc_sigaction;
    __typeof__(syscall) *libc_syscall;
    bool found;
};
extern MP_HIDDEN struct mp_real mp_real_functions;

MP_COLD void mp_real_find(void);
/* For the library's own thread. Call it while there is no other. False without libpthread. */
bool mp_real_load_threads(void);

/* The first call comes before any second thread, since pthread_create is one of the callers. */
MP_INLINE const struct mp_real *mp_real(void)
{
    if (MP_UNLIKELY(!mp_real_functions.found))
        mp_real_find();
    return &mp_real_functions;
}

/* The real function behind a hook that MP_RENAMED_HOOK defined. */
#define MP_REAL_OF_RENAMED(name) ((__typeof__(mp_hook_##name) *)mp_real()->name)
