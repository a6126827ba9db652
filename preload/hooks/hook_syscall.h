/* hook_syscall.h: what the syscall() hook does in place of the calls that other hooks cover. Each
 * makes the system call for the calling thread, and returns and sets errno as syscall() does. */
#pragma once

#include <stddef.h>

/* In hook_mmap.c. */
long mp_syscall_munmap(void *address, size_t size);
long mp_syscall_mremap(void *old, size_t old_size, size_t size, long flags, void *wanted);
/* In hook_fork.c. number is that of fork, or of a clone that amounts to a fork. */
long mp_syscall_fork(long number);
/* In hook_seccomp.c. */
long mp_syscall_prctl_or_seccomp(long number, long a, long b, long c, long d, long e);
