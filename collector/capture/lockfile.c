#include "capture/lockfile.h"

#include "capture/format.h"
#include "util/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A reader that tests the lock holds it for a moment. */
enum { ATTEMPTS = 10, RETRY_US = 5000 };

struct mp_lockfile {
    char *path;
    int fd;
};

char *mp_absolute_path(const char *path)
{
    g_autofree char *folder = g_path_is_absolute(path) ? g_strdup("") : g_get_current_dir();
    return g_build_filename(folder, path, NULL);
}

/* Returns 0 or an errno value. */
static int lock(int fd, const char *path)
{
    struct stat held, named;
    if (fstat(fd, &held) != 0 || !S_ISREG(held.st_mode) || held.st_nlink > 1)
        return EINVAL;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? EBUSY : errno;
    /* The last holder may have removed the file after we opened it. */
    return lstat(path, &named) == 0 && named.st_ino == held.st_ino ? 0 : EBUSY;
}

static int open_locked(const char *path)
{
    int cause = EBUSY;
    for (int attempt = 0; attempt < ATTEMPTS && cause == EBUSY; attempt++) {
        if (attempt > 0)
            g_usleep(RETRY_US);
        int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
        if (fd < 0)
            return -1;
        cause = lock(fd, path);
        if (cause == 0)
            return fd;
        close(fd);
    }
    errno = cause;
    return -1;
}

struct mp_lockfile *mp_lockfile_take(const char *path, bool daemon, bool replaces,
                                     struct mp_error *err)
{
    g_autofree char *absolute = mp_absolute_path(path);
    g_autofree char *lock_path = g_strconcat(absolute, MP_CAPTURE_LOCK_SUFFIX, NULL);
    int fd = open_locked(lock_path);
    if (fd < 0) {
        mp_fail_to_write(err, path, errno);
        return NULL;
    }
    struct mp_lockfile *lockfile = g_new(struct mp_lockfile, 1);
    *lockfile = (struct mp_lockfile){g_steal_pointer(&lock_path), fd};
    g_autofree char *word = g_strconcat(daemon ? "daemon" : "private",
                                        replaces ? MP_CAPTURE_REPLACEMENT_SUFFIX : "", NULL);
    if (ftruncate(fd, 0) != 0 || write(fd, word, strlen(word)) < 0) {
        int cause = errno;
        mp_lockfile_release(lockfile);
        mp_fail_to_write(err, path, cause);
        return NULL;
    }
    return lockfile;
}

struct mp_lock_state mp_lockfile_state(const char *path)
{
    g_autofree char *lock_path = g_strconcat(path, MP_CAPTURE_LOCK_SUFFIX, NULL);
    MP_AUTO_FD int fd = open(lock_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return (struct mp_lock_state){0};
    char word[32] = "";
    bool is_held = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    bool has_word = is_held && read(fd, word, sizeof word - 1) > 0;
    return (struct mp_lock_state){is_held, has_word && g_str_has_prefix(word, "daemon"),
                                  g_str_has_suffix(word, MP_CAPTURE_REPLACEMENT_SUFFIX)};
}

void mp_lockfile_release(struct mp_lockfile *lockfile)
{
    if (!lockfile)
        return;
    unlink(lockfile->path);
    close(lockfile->fd);
    g_free(lockfile->path);
    g_free(lockfile);
}
