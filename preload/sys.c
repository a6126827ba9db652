#include "sys.h"

#include "real_functions.h"
#include "string_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum { MAX_ERRNO = 4095, FORBID_WAIT_MS = 200 };

static _Atomic unsigned forbidden, calls_under_way;
static __thread volatile unsigned own_calls_under_way;
static __thread bool vfork_filtered;
static _Atomic bool locks_new_mappings;

long mp_sys_call_unguarded(long number, const long arguments[6])
{
    int saved_errno = errno;
    long result = mp_real()->libc_syscall(number, arguments[0], arguments[1], arguments[2],
                                          arguments[3], arguments[4], arguments[5]);
    if (result == -1)
        result = -errno;
    errno = saved_errno;
    return result;
}

void mp_sys_begin_calls(void)
{
    own_calls_under_way++;
    /* Sequentially consistent with mp_sys_forbid: one of the two sees the other. */
    calls_under_way++;
}

void mp_sys_end_calls(void)
{
    calls_under_way--;
    own_calls_under_way--;
}

long mp_sys_call(long number, const long arguments[6])
{
    mp_sys_begin_calls();
    long result = mp_sys_forbidden() ? -EPERM : mp_sys_call_unguarded(number, arguments);
    mp_sys_end_calls();
    return result;
}

void mp_sys_forbid(void)
{
    if (forbidden++)
        return;
    struct timespec pause = {.tv_nsec = MP_NS_PER_MS};
    for (int waited_ms = 0; calls_under_way > own_calls_under_way && waited_ms < FORBID_WAIT_MS;
         waited_ms++)
        MP_SYS_UNGUARDED(nanosleep, &pause);
}

void mp_sys_set_vfork_filtered(bool is_filtered)
{
    vfork_filtered = is_filtered;
}

bool mp_sys_vfork_filtered(void)
{
    return vfork_filtered;
}

void mp_sys_allow(void)
{
    forbidden--;
}

bool mp_sys_forbidden(void)
{
    return forbidden != 0 || vfork_filtered;
}

void mp_sys_after_fork(void)
{
    calls_under_way = own_calls_under_way;
    locks_new_mappings = false;
}

void mp_sys_unlock_new_mappings(void)
{
    locks_new_mappings = true;
}

void *mp_sys_map(size_t bytes, int flags, int fd)
{
    long result = MP_SYS(mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (result < 0 && result >= -MAX_ERRNO)
        return NULL;
    if (locks_new_mappings)
        MP_SYS(munlock, result, bytes);
    return (void *)result;
}

void *mp_sys_map_wiped_on_fork(size_t bytes)
{
    void *memory = mp_sys_map(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (memory && MP_SYS(madvise, memory, bytes, MADV_WIPEONFORK) != 0) {
        MP_SYS(munmap, memory, bytes);
        return NULL;
    }
    if (memory)
        MP_SYS(madvise, memory, bytes, MADV_NOHUGEPAGE);
    return memory;
}

size_t mp_sys_page_bytes(void)
{
    return getauxval(AT_PAGESZ);
}

uintptr_t mp_sys_round_up_to_page(uintptr_t value)
{
    size_t page = mp_sys_page_bytes();
    return (value + page - 1) & -page;
}

void mp_sys_read_file(const char *path, char *text, size_t size)
{
    int fd = mp_sys_open(path);
    long length = fd < 0 ? 0 : MP_SYS(read, fd, text, size - 1);
    if (fd >= 0)
        MP_SYS(close, fd);
    text[length > 0 ? length : 0] = '\0';
}

void mp_sys_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    struct timespec timeout = {.tv_nsec = (long)timeout_ns};
    MP_SYS(futex, word, FUTEX_WAIT, expected, &timeout);
}

void mp_sys_wake(_Atomic uint32_t *word)
{
    MP_SYS(futex, word, FUTEX_WAKE, INT_MAX);
}

uint64_t mp_sys_now_ns(void)
{
    struct timespec now = {0};
    mp_real()->own_clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * MP_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint32_t mp_sys_current_cpu(void)
{
    unsigned cpu = UINT32_MAX;
    if (mp_real()->vdso_getcpu)
        mp_real()->vdso_getcpu(&cpu, NULL, NULL);
    return cpu;
}

uint64_t mp_sys_block_signals(void)
{
    /* SIGSYS stays unblocked, so that the handler for a seccomp trap keeps working. */
    uint64_t all = ~(1ULL << (SIGSYS - 1)), old = 0;
    mp_sys_begin_calls();
    return MP_SYS(rt_sigprocmask, SIG_BLOCK, &all, &old, sizeof old) == 0 ? old : MP_NO_MASK;
}

void mp_sys_restore_signals(uint64_t mask)
{
    /* Unguarded, because mp_sys_forbid may have stopped waiting for this thread, whose signals must
     * not stay blocked. */
    if (mask != MP_NO_MASK)
        MP_SYS_UNGUARDED(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    mp_sys_end_calls();
}

uint64_t mp_sys_limit(int resource)
{
    struct rlimit limit = {0};
    MP_SYS(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

static uint64_t to_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * MP_NS_PER_SECOND + (uint64_t)time.tv_usec * 1000;
}

struct mp_usage mp_sys_cpu_usage(void)
{
    struct rusage usage = {0};
    MP_SYS(getrusage, RUSAGE_SELF, &usage);
    return (struct mp_usage){to_ns(usage.ru_utime), to_ns(usage.ru_stime)};
}

void mp_sys_write_within_limit(long fd, const void *bytes, size_t size)
{
    struct stat status = {0};
    if (MP_SYS(fstat, fd, &status) == 0 &&
        (!S_ISREG(status.st_mode) || (uint64_t)status.st_size + size < mp_sys_limit(RLIMIT_FSIZE)))
        MP_SYS(write, fd, bytes, size);
}

void mp_sys_warn(const char *what, const char *detail)
{
    char line[384] = "memprof: ";
    mp_string_append(line, sizeof line - 1, what);
    mp_string_append(line, sizeof line - 1, detail);
    mp_string_append(line, sizeof line, "\n");
    /* Writing to a pipe that nobody reads would raise SIGPIPE. */
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    struct timespec no_wait = {0};
    if (MP_SYS(ppoll, &output, 1, &no_wait) == 1 && output.revents == POLLOUT)
        mp_sys_write_within_limit(STDERR_FILENO, line, strlen(line));
}
