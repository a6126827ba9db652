#include "util/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct mp_credentials mp_credentials_self(void)
{
    return (struct mp_credentials){.uid = geteuid(), .gid = getegid()};
}

static bool is_regular(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static int open_regular(const char *path)
{
    /* Opening a device can have side effects, so check the type first. Check it again afterwards,
     * in case the file was swapped in between. */
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    int fd =
        S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -2;
    if (fd == -1 || (fd >= 0 && is_regular(fd)))
        return fd;
    if (fd >= 0)
        close(fd);
    errno = EINVAL;
    return -1;
}

/* setfsuid drops only the capabilities about files. With CAP_SYS_PTRACE left, a path could still
 * lead through another process's /proc/PID/root. */
static int open_without_capabilities(const char *path)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0}, none[G_N_ELEMENTS(held)];
    if (syscall(SYS_capget, &header, held) != 0)
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(held); i++) {
        none[i] = held[i];
        none[i].effective = 0;
    }
    int fd = syscall(SYS_capset, &header, none) == 0 ? open_regular(path) : -1;
    int cause = errno;
    syscall(SYS_capset, &header, held);
    errno = cause;
    return fd;
}

int mp_credentials_open(const struct mp_credentials *who, const char *path)
{
    if (geteuid() != 0 || who->uid == 0)
        return open_regular(path);

    int own_count = getgroups(0, NULL);
    g_autofree gid_t *own_groups = g_new(gid_t, own_count + 1);
    own_count = getgroups(own_count, own_groups);
    /* The raw call, because libc's setgroups changes every thread. */
    if (own_count < 0 || syscall(SYS_setgroups, who->group_count, who->groups) != 0)
        return -1;
    setfsgid(who->gid);
    setfsuid(who->uid);
    bool switched = (uid_t)setfsuid((uid_t)-1) == who->uid;
    int fd = switched ? open_without_capabilities(path) : -1;
    int cause = switched ? errno : EACCES;
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, own_count, own_groups);
    errno = cause;
    return fd;
}
