// A preload under which the kernel seems to lack what came after Linux 4.18.

// build: -O1 -shared -fPIC -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>

enum { PERF_EVENT_OPEN = 298, FIRST_NEWER_CALL = 335 };
// Words of struct perf_event_attr, and how many of their bits are known.
enum {
    SAMPLE_TYPE = 3,
    READ_FORMAT = 4,
    FLAGS = 5,
    SAMPLE_BITS = 20,
    FORMAT_BITS = 4,
    FLAG_BITS = 29
};

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    static __typeof__(syscall) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "syscall");
    const uint64_t *attr = (const uint64_t *)a;
    if (number >= FIRST_NEWER_CALL)
        errno = ENOSYS;
    else if (number == PERF_EVENT_OPEN &&
             (attr[SAMPLE_TYPE] >> SAMPLE_BITS || attr[READ_FORMAT] >> FORMAT_BITS ||
              attr[FLAGS] >> FLAG_BITS))
        errno = EINVAL;
    else
        return real(number, a, b, c, d, e, f);
    return -1;
}
