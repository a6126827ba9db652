/* cmd_collect.c: `memprof collect`: the daemon, and the private collector that the library starts.
 */
#include "cli/recording_options.h"
#include "util/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The library waits on this descriptor for the private socket's path. */
enum { READY_FD = 3 };

static int serve(struct mp_recording *recording, bool is_daemon)
{
    struct mp_error err;
    while (mp_recording_wait(recording, -1) == SIGHUP) {
        if (!is_daemon)
            continue;
        if (mp_recording_rotate(recording, &err))
            mp_cli_say("now recording to %s", recording->path);
        else
            mp_cli_fail(MP_EXIT_FAILURE, &err);
    }
    struct mp_collector_outcome outcome = mp_recording_stop(recording);
    g_autofree char *path = recording->path;
    if (!mp_recording_finish(recording, outcome.reason, &err))
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    mp_cli_say("finished %s%s", path,
               outcome.reason == MP_END_FILE_LIMIT ? ", which reached --max-size" : "");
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

static int run_daemon(struct mp_recording_request *request)
{
    g_autofree char *default_socket = mp_listener_default_path();
    if (!request->collector.socket_path)
        request->collector.socket_path = default_socket;
    request->collector.is_daemon = true;
    request->program = "daemon";
    request->pid = getpid();
    /* Its own session gets it a fair share of the CPU beside busy threads. On a terminal it stays
     * where Ctrl-C can reach it. */
    if (!isatty(STDERR_FILENO))
        setsid();
    struct mp_recording recording;
    struct mp_error err;
    if (!mp_recording_start(&recording, request, &err))
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    mp_cli_say("listening on %s; recording to %s with the %s source", recording.listener.path,
               recording.path, recording.plan.source->name);
    announce_readiness();
    return serve(&recording, true);
}

/* A pipe that we kept open would keep its reader waiting after the program has ended. */
static void let_go_of(int fd)
{
    int null = open("/dev/null", O_RDWR);
    if (null != fd) {
        dup2(null, fd);
        close(null);
    }
}

static int run_private(struct mp_recording_request request, pid_t pid)
{
    closefrom(READY_FD + 1);
    let_go_of(STDIN_FILENO);
    let_go_of(STDOUT_FILENO);
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        let_go_of(STDERR_FILENO);
    setsid();
    struct mp_hello target = {.name = "capture"};
    mp_procfs_describe(pid, &target);
    g_autofree char *program = g_strndup(target.command, strcspn(target.command, " "));
    const char *output = g_getenv("MEMPROF_OUTPUT");
    request.output = output && *output ? (char *)output : NULL;
    request.renumber = true;
    request.program = *program ? program : target.name;
    request.command = target.command;
    request.pid = pid;
    request.collector.ends_with_tree = true;

    struct mp_recording recording;
    struct mp_error err;
    if (!mp_recording_start(&recording, &request, &err))
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    if (mp_recording_warn_of_file_limit(&recording, request.program))
        mp_collector_expect(recording.collector, pid, true);
    mp_cli_say("recording to %s", recording.path);
    let_go_of(STDERR_FILENO);
    dprintf(READY_FD, "%s", recording.listener.path);
    close(READY_FD);
    return serve(&recording, false);
}

int mp_cli_collect(int argc, char **argv)
{
    struct mp_recording_request request = {0};
    int for_process = 0;
    GOptionContext *context = g_option_context_new(NULL);
    g_option_context_set_summary(
        context,
        "Runs the daemon, which records every program started with LD_PRELOAD=libmemprof.so.\n"
        "SIGTERM or Ctrl-C finishes the capture, and SIGHUP goes on in a new one.\n\n"
        "  memprof collect -o server.memprof\n"
        "  memprof collect --socket /run/memprof/socket --allow-user redis --paused");
    mp_recording_add_options(context, &request);
    const GOptionEntry entries[] = {
        {"for-process", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &for_process, NULL, NULL}, {0}};
    g_option_context_add_main_entries(context, entries, NULL);
    if (!mp_cli_parse(context, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc > 1)
        return mp_cli_misuse("collect",
                             "unexpected '%s' (to record one command, use 'memprof run')", argv[1]);
    return for_process ? run_private(request, for_process) : run_daemon(&request);
}
