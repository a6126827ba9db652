#include "seccomp_filter.h"

#include "linkmap.h"
#include "sys.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

enum { MAX_STEPS = 20000, MAX_BRANCHES = 32 };

/* The calls that the library makes in a program that inherits a filter. It does not call
 * perf_event_open there. */
static const uint32_t own_calls[] = {
    SYS_close,        SYS_connect,       SYS_faccessat,    SYS_fcntl,        SYS_fstat,
    SYS_ftruncate,    SYS_futex,         SYS_getcwd,       SYS_geteuid,      SYS_getpid,
    SYS_getrusage,    SYS_getsockopt,    SYS_gettid,       SYS_madvise,      SYS_memfd_create,
    SYS_mmap,         SYS_mprotect,      SYS_mremap,       SYS_munmap,       SYS_nanosleep,
    SYS_newfstatat,   SYS_openat,        SYS_ppoll,        SYS_prctl,        SYS_prlimit64,
    SYS_read,         SYS_readlinkat,    SYS_recvmsg,      SYS_rt_sigaction, SYS_rt_sigprocmask,
    SYS_rt_sigreturn, SYS_sendmsg,       SYS_sigaltstack,  SYS_socket,       SYS_tgkill,
    SYS_timer_create, SYS_timer_settime, SYS_timer_delete, SYS_write,        SYS_clock_gettime,
    SYS_pread64,      SYS_pwrite64,
};

static _Atomic bool has_fatal_filter;

struct filter_run {
    const struct sock_fprog *filter;
    uint32_t call;
    unsigned steps;
};

/* The kernel names an architecture to filters by its ELF machine, word size and byte order. */
static uint32_t audit_arch(void)
{
    return mp_own_header.e_machine |
           (mp_own_header.e_ident[EI_CLASS] == ELFCLASS64 ? __AUDIT_ARCH_64BIT : 0) |
           (mp_own_header.e_ident[EI_DATA] == ELFDATA2LSB ? __AUDIT_ARCH_LE : 0);
}

static bool is_survivable(uint32_t verdict)
{
    uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_LOG;
}

static bool jump_is_taken(const struct sock_filter *instruction, uint32_t value)
{
    switch (BPF_OP(instruction->code)) {
    case BPF_JEQ:
        return value == instruction->k;
    case BPF_JGT:
        return value > instruction->k;
    case BPF_JGE:
        return value >= instruction->k;
    default:
        return (value & instruction->k) != 0;
    }
}

/* Runs the filter with only the call's number and the architecture known. Where it tests anything
 * else, both branches must survive. */
static bool survives(struct filter_run *run, size_t at, unsigned branches)
{
    uint32_t value = 0;
    bool known = false;
    for (; at < run->filter->len && ++run->steps < MAX_STEPS; at++) {
        const struct sock_filter *instruction = &run->filter->filter[at];
        if (BPF_CLASS(instruction->code) == BPF_RET)
            return BPF_RVAL(instruction->code) == BPF_K && is_survivable(instruction->k);
        if (BPF_CLASS(instruction->code) != BPF_JMP) {
            bool is_call = instruction->k == offsetof(struct seccomp_data, nr);
            known = instruction->code == (BPF_LD | BPF_W | BPF_ABS) &&
                    (is_call || instruction->k == offsetof(struct seccomp_data, arch));
            value = is_call ? run->call : audit_arch();
        } else if (BPF_OP(instruction->code) == BPF_JA) {
            at += instruction->k;
        } else if (known && BPF_SRC(instruction->code) == BPF_K) {
            at += jump_is_taken(instruction, value) ? instruction->jt : instruction->jf;
        } else if (branches < MAX_BRANCHES &&
                   survives(run, at + 1 + instruction->jt, branches + 1)) {
            at += instruction->jf;
        } else {
            return false;
        }
    }
    return false;
}

bool mp_seccomp_filter_is_readable(const struct sock_fprog *filter)
{
    /* Under an earlier filter we cannot check, and have to trust the program's pointer. */
    return mp_sys_forbidden() || (mp_sys_readable((uintptr_t)filter) && filter->len > 0 &&
                                  mp_sys_readable((uintptr_t)filter->filter) &&
                                  mp_sys_readable((uintptr_t)&filter->filter[filter->len - 1]));
}

bool mp_seccomp_filter_allows(const struct sock_fprog *filter, uint32_t call)
{
    return filter && survives(&(struct filter_run){.filter = filter, .call = call}, 0, 0);
}

bool mp_seccomp_filter_allows_library(const struct sock_fprog *filter)
{
    for (size_t i = 0; i < sizeof own_calls / sizeof *own_calls; i++) {
        if (!mp_seccomp_filter_allows(filter, own_calls[i]))
            return false;
    }
    return true;
}

void mp_seccomp_filter_note_installed(const struct sock_fprog *filter)
{
    if (!mp_seccomp_filter_allows_library(filter))
        has_fatal_filter = true;
}

bool mp_seccomp_filter_all_allow_library(void)
{
    return !has_fatal_filter;
}
