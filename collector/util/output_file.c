#include "util/output_file.h"

#include "util/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40 }; /* as in the kernel */

static const char *given_name = "standard output";
/* Both are NULL unless a regular file is being written. */
static char *final_path, *_Atomic temporary_path;

static bool holds_database(const char *path)
{
    char start[sizeof "SQLite format 3"] = "";
    MP_AUTO_FD int fd =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 && read(fd, start, sizeof start - 1) > 0 &&
           strcmp(start, "SQLite format 3") == 0;
}

static bool is_standard_output(const struct stat *file)
{
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file->st_dev &&
           out.st_ino == file->st_ino;
}

/* Returns the path that any symbolic links lead to, which need not exist yet. NULL if a link refers
 * to an open descriptor, as /dev/fd/3 does. */
static char *follow_links(const char *path)
{
    char *name = g_strdup(path);
    for (int i = 0; name && i < MAX_LINKS; i++) {
        g_autofree char *target = g_file_read_link(name, NULL);
        if (!target)
            break;
        g_autofree char *folder = g_path_get_dirname(name);
        struct statfs system;
        g_clear_pointer(&name, g_free);
        if (statfs(folder, &system) != 0 || system.f_type != PROC_SUPER_MAGIC)
            name = g_build_filename(g_path_is_absolute(target) ? "" : folder, target, NULL);
    }
    return name;
}

static mode_t mode_allowed_by(const char *const *captures, gid_t group)
{
    mode_t mask = umask(0);
    umask(mask);
    mode_t mode = DEFFILEMODE & ~mask;
    for (; *captures; captures++) {
        struct stat capture = {0};
        stat(*captures, &capture);
        /* If the new file's group is not the capture's, its members count as "others" there. */
        mode &= capture.st_gid == group
                    ? capture.st_mode
                    : (capture.st_mode & (capture.st_mode >> 3) & S_IRWXO) * 011;
    }
    return mode | S_IRUSR | S_IWUSR;
}

static void remove_temporary_and_die(int number)
{
    const char *path = temporary_path;
    if (path)
        unlink(path);
    signal(number, SIG_DFL);
    raise(number);
}

static int open_temporary(const char *const *captures)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        if (signal(signals[i], SIG_IGN) != SIG_IGN)
            signal(signals[i], remove_temporary_and_die);
    }
    g_autofree char *folder = g_path_get_dirname(final_path);
    temporary_path = g_build_filename(folder, ".memprof-XXXXXX", NULL);
    int fd = mkostemp(temporary_path, O_CLOEXEC);
    struct stat status;
    if (fd < 0)
        g_free(atomic_exchange(&temporary_path, NULL));
    else if (fstat(fd, &status) == 0)
        fchmod(fd, mode_allowed_by(captures, status.st_gid));
    return fd;
}

bool mp_output_file_open(const char *path, const char *const *captures, struct mp_error *err)
{
    if (!path || strcmp(path, "-") == 0)
        return true;
    given_name = path;
    if (holds_database(path))
        return mp_fail(err, "give -o another name", "%s is a capture or another database", path);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && is_standard_output(&status))
        return true;
    /* A rename would ignore the file's write protection, and a link that the kernel refuses to
     * follow, so check those first. */
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
        return mp_fail_to_write(err, path, errno);
    final_path = !exists || S_ISREG(status.st_mode) ? follow_links(path) : NULL;
    int fd = final_path ? open_temporary(captures) : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
        return mp_fail_to_write(err, path, errno);
    if (fd != STDOUT_FILENO)
        close(fd);
    return true;
}

bool mp_output_file_commit(struct mp_error *err)
{
    if (fflush(stdout) != 0 || ferror(stdout) || (temporary_path && fsync(STDOUT_FILENO) != 0))
        return mp_fail_to_write(err, given_name, errno);
    if (!temporary_path)
        return true;
    if (rename(temporary_path, final_path) != 0)
        return mp_fail(err, "give -o another name, or redirect standard output",
                       "cannot replace %s: %s", given_name, g_strerror(errno));
    g_free(atomic_exchange(&temporary_path, NULL));
    mp_sync_folder_of(final_path);
    return true;
}

void mp_output_file_close(void)
{
    if (temporary_path)
        unlink(temporary_path);
    g_free(atomic_exchange(&temporary_path, NULL));
    g_clear_pointer(&final_path, g_free);
}
