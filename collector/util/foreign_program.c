#include "util/foreign_program.h"

#include <unistd.h>

static long call_kernel(long number, const long arguments[6])
{
    return syscall(number, arguments[0], arguments[1], arguments[2], arguments[3]);
}

enum mp_foreign mp_foreign_at(const char *path)
{
    return mp_foreign_judge(call_kernel, AT_FDCWD, path);
}

const char *mp_foreign_describe(enum mp_foreign kind)
{
    if (kind == MP_FOREIGN_MUSL)
        return "linked with musl";
    return kind == MP_FOREIGN_32_BIT ? "a 32-bit program" : "built for another kind of processor";
}
