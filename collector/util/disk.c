#include "util/disk.h"

#include "util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

void mp_close_fd(int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

int64_t mp_file_time_ns(struct timespec time)
{
    int64_t ns;
    if (__builtin_mul_overflow(time.tv_sec, 1000000000, &ns) ||
        __builtin_add_overflow(ns, time.tv_nsec, &ns))
        return time.tv_sec < 0 ? INT64_MIN : INT64_MAX;
    return ns;
}

int64_t mp_file_modified_ns(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? mp_file_time_ns(status.st_mtim) : 0;
}

bool mp_copy_file(int from_fd, int to_fd)
{
    ssize_t copied = 1;
    while (copied > 0)
        copied = sendfile(to_fd, from_fd, NULL, 1 << 30);
    return copied == 0;
}

void mp_sync_folder_of(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    MP_AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd);
}

bool mp_fail_to_write(struct mp_error *err, const char *path, int cause)
{
    struct rlimit limit;
    if (cause == EEXIST)
        mp_fail(err, "remove it, or choose another name with -o", "%s already exists", path);
    else if (cause == EBUSY)
        mp_fail(err, "wait for it to finish, or use another file",
                "%s is being written by another memprof", path);
    else if (cause == EFBIG && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
             limit.rlim_cur != RLIM_INFINITY)
        mp_fail(err, "raise that limit", "cannot write %s: 'ulimit -f' limits files to %s", path,
                mp_spell_bytes(limit.rlim_cur).text);
    else if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        mp_fail(err, "make room, or use another disk", "cannot write %s: %s", path,
                g_strerror(cause));
    else
        mp_fail(err, "choose a place that you can write to", "cannot write %s: %s", path,
                g_strerror(cause));
    errno = cause;
    return false;
}
