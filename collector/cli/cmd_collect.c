/* cmd_collect.c: `memprof collect`, which is the daemon, and also the private collector that the
 * library starts when there is no daemon. */
#include "cli/recording_options.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The library waits on this descriptor for the private socket's path. */
enum { READY_FD = 3 };

static int serve(struct mp_session *session, bool rotates_on_hangup)
{
    struct mp_error err;
    while (mp_session_wait(session) == MP_SESSION_HANGUP) {
        if (!rotates_on_hangup)
            continue;
        if (mp_session_rotate(session, &err))
            mp_cli_say("now recording to %s", mp_session_describe(session).capture_path);
        else
            mp_cli_fail(&err);
    }
    struct mp_session_result result;
    if (!mp_session_finish(session, &result, &err))
        return mp_cli_fail(&err);
    mp_cli_say("finished %s%s", result.capture_path,
               result.reason == MP_END_FILE_LIMIT ? ", which reached --max-size" : "");
    return 0;
}

/* For systemd's Type=notify: services ordered after us then find the socket. */
static void announce_readiness(void)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path ||
        g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return;
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, "READY=1", strlen("READY=1"), MSG_DONTWAIT, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
    close(fd);
}

static int run_daemon(const struct mp_session_options *options)
{
    /* The scheduler shares the CPU among POSIX sessions, so one of its own keeps busy threads from
     * starving the daemon. On a terminal it stays where Ctrl-C can reach it. */
    if (!isatty(STDERR_FILENO))
        setsid();
    struct mp_error err;
    struct mp_session *session = mp_session_open_daemon(options, &err);
    if (!session)
        return mp_cli_fail(&err);
    struct mp_session_info info = mp_session_describe(session);
    mp_cli_say("listening on %s; recording to %s with the %s source", info.socket_path,
               info.capture_path, info.source_name);
    announce_readiness();
    return serve(session, true);
}

/* A pipe that we kept open would keep its reader waiting after the program has ended. */
static void redirect_to_null(int fd)
{
    int null = open("/dev/null", O_RDWR);
    if (null != fd) {
        dup2(null, fd);
        close(null);
    }
}

static int run_private(struct mp_session_options *options, pid_t pid)
{
    closefrom(READY_FD + 1);
    redirect_to_null(STDIN_FILENO);
    redirect_to_null(STDOUT_FILENO);
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        redirect_to_null(STDERR_FILENO);
    setsid();
    options->output = mp_cli_getenv("MEMPROF_OUTPUT");
    options->on_progress = NULL;
    struct mp_error err;
    struct mp_session *session = mp_session_open_tree(options, pid, &err);
    if (!session)
        return mp_cli_fail(&err);
    struct mp_session_info info = mp_session_describe(session);
    mp_cli_say("recording to %s", info.capture_path);
    redirect_to_null(STDERR_FILENO);
    dprintf(READY_FD, "%s", info.socket_path);
    close(READY_FD);
    return serve(session, false);
}

int mp_cli_collect(int argc, char **argv)
{
    struct mp_session_options options;
    int for_process = 0;
    GOptionContext *context = mp_cli_new_context(
        NULL,
        "Runs the daemon, which records every program started with LD_PRELOAD=libmemprof.so.\n"
        "SIGTERM or Ctrl-C finishes the capture, and SIGHUP goes on in a new one.\n\n"
        "  memprof collect -o server.memprof\n"
        "  memprof collect --socket /run/memprof/socket --allow-user redis --paused");
    mp_cli_add_recording_options(context, &options);
    const GOptionEntry entries[] = {
        {"for-process", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &for_process, NULL, NULL}, {0}};
    if (!mp_cli_parse(context, entries, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc > 1)
        return mp_cli_misuse("unexpected '%s' (to record one command, use 'memprof run')", argv[1]);
    return for_process ? run_private(&options, for_process) : run_daemon(&options);
}
