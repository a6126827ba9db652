#include "transport/autostart.h"

#include "settings.h"
#include "string_buffer.h"
#include "sys.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { START_WAIT_SECONDS = 5, READY_FD = 3 };

/* Beside the library in a build tree, or in bin/ beside lib/ or lib/TRIPLET/ in an install. */
static const char *find_collector(void)
{
    static const char *const places[] = {"memprof", "../bin/memprof", "../../bin/memprof"};
    static char path[PATH_MAX];
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        memcpy(path, mp_settings.library, sizeof path);
        char *slash = strrchr(path, '/');
        if (!slash)
            break;
        slash[1] = '\0';
        if (mp_string_append(path, sizeof path, places[i]) &&
            MP_SYS(faccessat, AT_FDCWD, path, X_OK) == 0)
            return path;
    }
    return NULL;
}

/* A fork that runs no handlers and, with no exit signal, is invisible to wait() and SIGCHLD. */
static long fork_invisibly(void)
{
    return MP_SYS(clone, 0);
}

static void exec_collector(const char *program, uint32_t target, int ready_fd)
{
    char pid[12] = "";
    mp_string_append_number(pid, sizeof pid, target);
    const char *arguments[] = {"memprof", "collect", "--for-process", pid, NULL};
    if (ready_fd == READY_FD)
        MP_SYS(fcntl, READY_FD, F_SETFD, 0);
    else
        MP_SYS(dup3, ready_fd, READY_FD, 0);
    /* The rest of the program's descriptors are closed by the collector itself. */
    MP_SYS(execve, program, arguments, mp_settings.environment);
    mp_sys_warn("not profiling: cannot run ", program);
}

bool mp_autostart_collector(void)
{
    const char *program = find_collector();
    int ready[2] = {-1, -1};
    if (!program) {
        mp_sys_warn("not profiling: no daemon is running, and there is no memprof program near ",
                    mp_settings.library);
        return false;
    }
    if (MP_SYS(pipe2, ready, O_CLOEXEC) != 0)
        return false;
    uint32_t target = (uint32_t)MP_SYS(getpid, 0);
    /* Fork twice, so that the collector is not the program's child. */
    long middle = fork_invisibly();
    if (middle == 0) {
        if (fork_invisibly() == 0)
            exec_collector(program, target, ready[1]);
        MP_SYS(exit_group, 0);
    }
    MP_SYS(close, ready[1]);
    if (middle > 0)
        MP_SYS(wait4, middle, NULL, __WALL);

    char socket[MP_SOCKET_PATH_BYTES] = {0};
    struct pollfd waiter = {.fd = ready[0], .events = POLLIN};
    struct timespec limit = {.tv_sec = START_WAIT_SECONDS};
    bool started = MP_SYS(ppoll, &waiter, 1, &limit) == 1 &&
                   MP_SYS(read, ready[0], socket, sizeof socket - 1) > 0;
    MP_SYS(close, ready[0]);
    if (started)
        memcpy(mp_settings.socket, socket, sizeof socket);
    return started;
}
