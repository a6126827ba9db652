/* system_calls.c: this library's mp_sys_call, which stops once the program installs a seccomp
 * filter, since that may kill it for a call that it does not make itself. */
#include "sys.h"
#include "try/next_functions.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>

static _Atomic bool is_filtered;

long mp_sys_call(long number, const long arguments[6])
{
    if (is_filtered)
        return -EPERM;
    int saved_errno = errno;
    long result = mp_next()->syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                                     arguments[4], arguments[5]);
    result = result == -1 ? -errno : result;
    errno = saved_errno;
    return result;
}

/* libseccomp tests for features with a NULL filter. */
static void note_call(long number, long operation, long mode, long filter)
{
    if (number == SYS_prctl && (int)operation == PR_SET_SECCOMP)
        is_filtered = is_filtered || (int)mode == SECCOMP_MODE_STRICT || filter;
    else if (number == SYS_seccomp && (int)operation == SECCOMP_SET_MODE_STRICT)
        is_filtered = is_filtered || !(int)mode;
    else if (number == SYS_seccomp && (int)operation == SECCOMP_SET_MODE_FILTER)
        is_filtered = is_filtered || filter;
}

MP_EXPORT int prctl(int option, ...)
{
    long rest[4];
    va_list list;
    va_start(list, option);
    for (int i = 0; i < 4; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    note_call(SYS_prctl, option, rest[0], rest[1]);
    return mp_next()->prctl(option, rest[0], rest[1], rest[2], rest[3]);
}

/* Named parameters allow a tail call, which a raw clone or vfork needs. */
MP_RENAMED_HOOK(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    note_call(number, a, b, c);
    return mp_next()->syscall(number, a, b, c, d, e, f);
}
