#include "seccomp_filter.h"

#include "sys.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_ARCH 0
#endif

enum { MOST_STEPS = 20000, MOST_FORKS = 32 };

/* Every call that the library makes under an inherited filter, which excludes perf_event_open. */
static const uint32_t own_calls[] = {
    SYS_close,        SYS_connect,       SYS_faccessat,    SYS_fcntl,        SYS_fstat,
    SYS_ftruncate,    SYS_futex,         SYS_getcwd,       SYS_geteuid,      SYS_getpid,
    SYS_getrusage,    SYS_getsockopt,    SYS_gettid,       SYS_madvise,      SYS_memfd_create,
    SYS_mmap,         SYS_mprotect,      SYS_mremap,       SYS_munmap,       SYS_nanosleep,
    SYS_newfstatat,   SYS_openat,        SYS_ppoll,        SYS_prctl,        SYS_prlimit64,
    SYS_read,         SYS_readlinkat,    SYS_recvmsg,      SYS_rt_sigaction, SYS_rt_sigprocmask,
    SYS_rt_sigreturn, SYS_sendmsg,       SYS_sigaltstack,  SYS_socket,       SYS_tgkill,
    SYS_timer_create, SYS_timer_settime, SYS_timer_delete, SYS_write,        SYS_clock_gettime,
    SYS_pread64,
};

static _Atomic bool deadly;

struct trial {
    const struct sock_fprog *filter;
    uint32_t call;
    unsigned steps;
};

static bool is_survivable(uint32_t verdict)
{
    uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_LOG;
}

static bool jump_is_taken(const struct sock_filter *step, uint32_t value)
{
    switch (BPF_OP(step->code)) {
    case BPF_JEQ:
        return value == step->k;
    case BPF_JGT:
        return value > step->k;
    case BPF_JGE:
        return value >= step->k;
    default:
        return (value & step->k) != 0;
    }
}

/* Runs the filter knowing only the call's number, and follows both ways where it tests the rest. */
static bool survives(struct trial *trial, size_t at, unsigned forks)
{
    uint32_t value = 0;
    bool known = false;
    for (; at < trial->filter->len && ++trial->steps < MOST_STEPS; at++) {
        const struct sock_filter *step = &trial->filter->filter[at];
        if (BPF_CLASS(step->code) == BPF_RET)
            return BPF_RVAL(step->code) == BPF_K && is_survivable(step->k);
        if (BPF_CLASS(step->code) != BPF_JMP) {
            bool is_call = step->k == offsetof(struct seccomp_data, nr);
            known = step->code == (BPF_LD | BPF_W | BPF_ABS) &&
                    (is_call || step->k == offsetof(struct seccomp_data, arch));
            value = is_call ? trial->call : OWN_ARCH;
        } else if (BPF_OP(step->code) == BPF_JA) {
            at += step->k;
        } else if (known && BPF_SRC(step->code) == BPF_K) {
            at += jump_is_taken(step, value) ? step->jt : step->jf;
        } else if (forks < MOST_FORKS && survives(trial, at + 1 + step->jt, forks + 1)) {
            at += step->jf;
        } else {
            return false;
        }
    }
    return false;
}

bool mp_filter_is_readable(const struct sock_fprog *filter)
{
    /* Under an earlier filter there is no way to ask, and the program has to be believed. */
    return mp_sys_forbidden() || (mp_sys_readable((uintptr_t)filter) && filter->len > 0 &&
                                  mp_sys_readable((uintptr_t)filter->filter) &&
                                  mp_sys_readable((uintptr_t)&filter->filter[filter->len - 1]));
}

bool mp_filter_allows(const struct sock_fprog *filter, uint32_t call)
{
    return filter && survives(&(struct trial){.filter = filter, .call = call}, 0, 0);
}

bool mp_filter_spares_library(const struct sock_fprog *filter)
{
    for (size_t i = 0; i < sizeof own_calls / sizeof *own_calls; i++) {
        if (!mp_filter_allows(filter, own_calls[i]))
            return false;
    }
    return true;
}

void mp_filter_note_installed(const struct sock_fprog *filter)
{
    if (!mp_filter_spares_library(filter))
        deadly = true;
}

bool mp_filter_spares_start_up(void)
{
    return !deadly;
}
