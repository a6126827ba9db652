/* sys.h: the library's own system calls, for any thread and for signal handlers. They are not
 * cancellation points, leave errno alone, reach no hook, and return a negated error number on
 * failure. Once the program has installed a seccomp filter, they are forbidden: each fails with
 * EPERM without reaching the kernel. */
#pragma once

#include "memprof_wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { MP_NS_PER_MS = 1000 * 1000, MP_NS_PER_SECOND = 1000 * MP_NS_PER_MS };
enum { MP_SMALLEST_PAGE_BYTES = 4096 };

long mp_sys_call(long number, const long arguments[6]);
/* Makes the call even while calls are forbidden. The caller must know that it is safe. */
long mp_sys_call_unguarded(long number, const long arguments[6]);

/* For example MP_SYS(close, fd). Missing arguments are 0, but there must be at least one. */
#define MP_SYS(name, ...) mp_sys_call(SYS_##name, MP_SYS_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
#define MP_SYS_UNGUARDED(name, ...)                                                                \
    mp_sys_call_unguarded(SYS_##name, MP_SYS_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
#define MP_SYS_WORDS(a, b, c, d, e, f, ...)                                                        \
    ((const long[6]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)})

/* Forbids further calls, and waits briefly for those of other threads to return. */
void mp_sys_forbid(void);
/* Undoes one mp_sys_forbid. */
void mp_sys_allow(void);
bool mp_sys_forbidden(void);
/* mp_sys_forbid waits for all the work between these two, as it does for a single call. */
void mp_sys_begin_calls(void);
void mp_sys_end_calls(void);
/* Forbids calls in a vfork child alone. The flag is in thread-local storage that the child borrows
 * from its parent, so the child must clear it just before it execs or exits. */
void mp_sys_set_vfork_filtered(bool is_filtered);
bool mp_sys_vfork_filtered(void);
void mp_sys_after_fork(void);

/* Readable and writable memory, or NULL. */
void *mp_sys_map(size_t bytes, int flags, int fd);
/* Zeroed private memory, which a forked child sees zeroed again; or NULL. */
void *mp_sys_map_wiped_on_fork(size_t bytes);
/* Call after mlockall(MCL_FUTURE), so that our mappings do not use the program's allowance. */
void mp_sys_unlock_new_mappings(void);
typedef void mp_mapping_visitor(void *start, size_t bytes, void *context);
size_t mp_sys_page_bytes(void);
uintptr_t mp_sys_round_up_to_page(uintptr_t value);

/* -EINVAL if the 8 bytes at address can be read, and -EFAULT if not. The kernel reads the signal
 * set first, and only then rejects the invalid operation. */
static inline long mp_sys_try_read(uintptr_t address)
{
    return address ? MP_SYS(rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) : -EFAULT;
}

static inline bool mp_sys_readable(uintptr_t address)
{
    return mp_sys_try_read(address) == -EINVAL;
}

/* Opens for reading. */
static inline int mp_sys_open(const char *path)
{
    return (int)MP_SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* Reads up to size - 1 bytes and ends them with a NUL. On failure text is empty. */
void mp_sys_read_file(const char *path, char *text, size_t size);
/* Writes nothing if the file would pass RLIMIT_FSIZE, since that raises SIGXFSZ. */
void mp_sys_write_within_limit(long fd, const void *bytes, size_t size);
/* Prints one line on standard error, unless that would block or raise a signal. */
void mp_sys_warn(const char *what, const char *detail);

/* A futex wait of less than a second, and the wake that ends it. */
void mp_sys_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void mp_sys_wake(_Atomic uint32_t *word);
/* CLOCK_MONOTONIC_RAW. This goes through the vDSO, and so is never forbidden. */
uint64_t mp_sys_now_ns(void);
uint32_t mp_sys_current_cpu(void); /* UINT32_MAX if it is not known */
/* The process's CPU time, and a soft resource limit. Both give 0 on failure. */
struct mp_usage mp_sys_cpu_usage(void);
uint64_t mp_sys_limit(int resource);

/* Returns the mask to restore, or MP_NO_MASK if it could not block them. */
uint64_t mp_sys_block_signals(void);
void mp_sys_restore_signals(uint64_t mask);
#define MP_NO_MASK UINT64_MAX /* no real mask holds SIGKILL */
