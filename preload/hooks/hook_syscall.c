/* hook_syscall.c: syscall() and prctl(), which pick out the few calls that matter to us. */
#include "hooks/hook_syscall.h"

#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "sys.h"

#include <stdarg.h>

MP_EXPORT int prctl(int option, ...)
{
    va_list rest;
    va_start(rest, option);
    long b = va_arg(rest, long), c = va_arg(rest, long);
    long d = va_arg(rest, long), e = va_arg(rest, long);
    va_end(rest);
    if (option == PR_SET_SECCOMP || option == PR_SET_TSC)
        return (int)mp_syscall_prctl_or_seccomp(SYS_prctl, option, b, c, d, e);
    return mp_real()->prctl(option, b, c, d, e);
}

static bool is_plain_fork(long number, long flags, long stack)
{
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    return number == SYS_clone && flags == SIGCHLD && !stack;
}

/* This takes named parameters rather than a va_list, so that it forwards with a tail call. A raw
 * clone or vfork returns on a stack that must not hold a frame of ours. The calling convention is
 * the same either way. */
MP_RENAMED_HOOK(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    if (MP_UNLIKELY(number == SYS_seccomp || number == SYS_prctl))
        return mp_syscall_prctl_or_seccomp(number, a, b, c, d, e);
    if (MP_UNLIKELY(is_plain_fork(number, a, b)))
        return mp_syscall_fork(number);
    if (MP_UNLIKELY(number == SYS_munmap))
        return mp_syscall_munmap((void *)a, (size_t)b);
    if (MP_UNLIKELY(number == SYS_mremap))
        return mp_syscall_mremap((void *)a, (size_t)b, (size_t)c, d, (void *)e);
    if (MP_UNLIKELY(number == SYS_rt_sigaction && (int)a == MP_SAMPLING_SIGNAL && b))
        mp_signal_sampler_yield(NULL);
    if (MP_UNLIKELY(number == SYS_sigaltstack))
        return sigaltstack((const stack_t *)a, (stack_t *)b);
    return mp_real()->syscall(number, a, b, c, d, e, f);
}
