/* sys.h: the library's own system calls. They are no cancellation points, leave errno alone, pass
 * no other hook, and return a negated error number on failure. Once the program has installed a
 * seccomp filter, all fail with EPERM without reaching the kernel. */
#ifndef MP_PRELOAD_SYS_H
#define MP_PRELOAD_SYS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

enum { MP_NS_PER_MS = 1000 * 1000, MP_NS_PER_SECOND = 1000 * MP_NS_PER_MS };

long mp_sys_call(long number, const long arguments[6]);
/* For a thread that no filter of the program's applies to. */
long mp_sys_call_unguarded(long number, const long arguments[6]);

#define MP_SYS_WORDS(a, b, c, d, e, f, ...)                                                        \
    ((const long[6]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)})
#define MP_SYS(name, ...) mp_sys_call(SYS_##name, MP_SYS_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
#define MP_SYS_UNGUARDED(name, ...)                                                                \
    mp_sys_call_unguarded(SYS_##name, MP_SYS_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))

/* Refuses further calls, and waits briefly for those of other threads to return. */
void mp_sys_forbid(void);
void mp_sys_allow(void);
bool mp_sys_forbidden(void);
void mp_sys_after_fork(void);
/* Forbids calls in a vfork child alone. It borrows its parent's thread-local storage, so it has to
 * undo this just before it execs or exits. */
void mp_sys_set_vfork_filtered(bool is_filtered);
bool mp_sys_vfork_filtered(void);
/* Round work that must end with a call, so that mp_sys_forbid waits for all of it. */
void mp_sys_begin_calls(void);
void mp_sys_end_calls(void);
/* After mlockall: the program's allowance of locked memory is not for us to use. */
void mp_sys_unlock_new_mappings(void);

/* NULL on failure, here and below. */
void *mp_sys_map(size_t bytes, int flags, int fd);
/* Zeroed private memory, which a forked child sees zeroed again. */
void *mp_sys_map_wiped_on_fork(size_t bytes);
size_t mp_sys_page_bytes(void);
int mp_sys_open(const char *path);
/* Reads up to size - 1 bytes and ends them with a NUL. Returns how many. */
size_t mp_sys_read_file(const char *path, char *text, size_t size);
bool mp_sys_readable(uintptr_t address);

void mp_sys_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void mp_sys_wake(_Atomic uint32_t *word);
uint64_t mp_sys_now_ns(void);

/* Returns the mask to restore. */
uint64_t mp_sys_block_signals(void);
void mp_sys_restore_signals(uint64_t mask);

#endif
