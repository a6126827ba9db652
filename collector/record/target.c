#include "record/target.h"

#include "binary/elf/image.h"
#include "util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool gains_privileges(const char *path, const struct stat *status)
{
    struct statvfs system;
    if (statvfs(path, &system) == 0 && (system.f_flag & ST_NOSUID))
        return false;
    return ((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
           ((status->st_mode & S_ISGID) && status->st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool is_static(const char *path)
{
    struct mp_error ignored;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct mp_image *image = fd >= 0 ? mp_image_open(fd, &ignored) : NULL;
    /* The loader has no interpreter either, but does preload what it is asked to run. */
    bool lacks_loader = image && !mp_image_has_interpreter(image) && !strstr(path, "/ld-") &&
                        !g_str_has_suffix(path, "/ld.so");
    mp_image_close(image);
    if (fd >= 0)
        close(fd);
    return lacks_loader;
}

bool mp_target_find(struct mp_target *target, const char *command, struct mp_error *err)
{
    *target = (struct mp_target){.path = strchr(command, '/') ? g_strdup(command)
                                                              : g_find_program_in_path(command),
                                 .channel = -1};
    struct stat status;
    if (!target->path)
        return mp_fail(err,
                       access(command, X_OK) == 0 ? "put ./ before a program in this folder"
                                                  : "check its name and PATH",
                       "cannot run %s: command not found", command);
    if (stat(target->path, &status) != 0)
        return mp_fail(err, "check its path", "cannot run %s: %s", command, g_strerror(errno));
    if (!S_ISREG(status.st_mode) || access(target->path, X_OK) != 0)
        return mp_fail(err, "name a program, and check its permissions",
                       "cannot run %s: it is not an executable file", command);
    target->foreign = mp_foreign_at(target->path);
    if (target->foreign)
        return true;
    if (gains_privileges(target->path, &status))
        target->obstacle = "setuid";
    else if (is_static(target->path))
        target->obstacle = "statically linked";
    return true;
}

pid_t mp_fork_with_channel(int *channel, const char *name, struct mp_error *err)
{
    int ends[2];
    bool has_pair = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    pid_t pid = has_pair ? fork() : -1;
    if (pid < 0)
        mp_fail(err, "check the limits on processes and open files", "cannot start %s: %s", name,
                g_strerror(errno));
    if (has_pair && pid != 0)
        close(ends[1]);
    if (has_pair && pid <= 0)
        close(ends[0]);
    *channel = pid < 0 ? -1 : ends[pid == 0];
    return pid;
}

static _Noreturn void become_target(const struct mp_target *target, char *const *arguments)
{
    struct mp_preload_settings preload;
    if (recv(target->channel, &preload, sizeof preload, MSG_WAITALL) != sizeof preload)
        _exit(1);
    const char *earlier = getenv("LD_PRELOAD");
    /* Ours goes first, so that it sees the calls that another preloaded allocator serves. */
    if (!target->foreign)
        setenv("LD_PRELOAD",
               g_strconcat(preload.library, earlier && *earlier ? ":" : NULL, earlier, NULL), 1);
    setenv(MP_ENV_TREE, preload.socket, 1);
    if (preload.use_stream)
        setenv("MEMPROF_TRANSPORT", "stream", 1);
    else
        unsetenv("MEMPROF_TRANSPORT");
    execvp(target->path, arguments);
    int cause = errno;
    send(target->channel, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(1);
}

bool mp_target_fork(struct mp_target *target, char *const *arguments, struct mp_error *err)
{
    target->pid = mp_fork_with_channel(&target->channel, arguments[0], err);
    if (target->pid == 0)
        become_target(target, arguments);
    /* If it were ignored, the child's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    return target->pid > 0;
}

bool mp_target_exec(struct mp_target *target, const struct mp_preload_settings *preload,
                    struct mp_error *err)
{
    int cause = 0;
    send(target->channel, preload, sizeof *preload, MSG_NOSIGNAL);
    /* A successful exec closes the child's end without a message. */
    return recv(target->channel, &cause, sizeof cause, MSG_WAITALL) != sizeof cause ||
           mp_fail(err, "check that it runs without memprof", "cannot run %s: %s", target->path,
                   g_strerror(cause));
}

static sigset_t awaited_signals(void)
{
    static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaddset(&set, signals[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&set, number);
    return set;
}

void mp_target_block_signals(void)
{
    sigset_t set = awaited_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static uint64_t to_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * MP_MILLISECONDS(1000) + (uint64_t)time.tv_usec * 1000;
}

/* The terminal signals the whole foreground group, so the target has those already; but a hang-up
 * goes to the session's leader alone. */
static bool needs_forwarding(const struct mp_target *target, const siginfo_t *info)
{
    if (info->si_signo == SIGCHLD)
        return false;
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid());
    return info->si_pid != target->pid;
}

struct mp_target_result mp_target_wait(struct mp_target *target, bool reaps_all, pid_t collector,
                                       int *collector_status)
{
    sigset_t set = awaited_signals();
    struct mp_target_result result = {0};
    struct rusage usage = {0};
    pid_t awaited = reaps_all ? -1 : target->pid;
    for (pid_t ended;
         (ended = wait4(awaited, &result.status, WNOHANG, &usage)) >= 0 && ended != target->pid;) {
        siginfo_t info;
        if (ended == collector)
            *collector_status = result.status;
        else if (ended == 0 && sigwaitinfo(&set, &info) > 0 && needs_forwarding(target, &info))
            kill(target->pid, info.si_signo);
    }
    target->pid = 0;
    result.usage = (struct mp_usage){to_ns(usage.ru_utime), to_ns(usage.ru_stime)};
    return result;
}

void mp_target_close(struct mp_target *target)
{
    if (target->channel >= 0)
        close(target->channel);
    if (target->pid > 0 && kill(target->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(target->pid, NULL, 0));
    g_free(target->path);
}
