/* cmd_run.c: `memprof run`. This process stays in the terminal's foreground beside the target and
 * speaks for it, while a child in a session of its own collects. */
#include "capture/format.h"
#include "cli/recording_options.h"
#include "cli/target.h"
#include "report/view/summary.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIBRARY "libmemprof.so"

/* From the collector, once it is listening. If it cannot, it prints why and exits. */
struct readiness {
    struct mp_target_orders orders;
    char capture[PATH_MAX];
    bool is_replacement;
};

/* To the collector. */
struct news {
    enum { NEWS_NOT_STARTED, NEWS_STARTING, NEWS_STARTED, NEWS_ENDED } kind;
    struct mp_target_result result;
};

struct run {
    struct mp_recording_request request;
    struct mp_target target;
    char *library;
    bool stream;
    int channel, collector_status;
};

static char *find_library(struct mp_error *err)
{
    static const char *const places[] = {LIBRARY, "../lib/" LIBRARY, "../lib64/" LIBRARY};
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "");
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        char *path = g_canonicalize_filename(places[i], folder);
        if (access(path, R_OK) == 0)
            return path;
        g_free(path);
    }
    mp_fail(err, "run 'make', or 'make install' again", "there is no " LIBRARY " near %s", folder);
    return NULL;
}

/* LD_PRELOAD cannot hold a space or a colon, so such a path gets a link beside the socket. */
static char *link_library_if_needed(const char *library, const char *socket_path)
{
    if (!strpbrk(library, ": "))
        return NULL;
    char *link = g_strconcat(socket_path, "." LIBRARY, NULL);
    unlink(link);
    if (symlink(library, link) != 0)
        g_clear_pointer(&link, g_free);
    return link;
}

static void write_result(const struct mp_recording *recording, const struct run *run,
                         const struct mp_target_result *result,
                         const struct mp_collector_outcome *outcome)
{
    int status = result->status;
    mp_writer_meta_number(recording->writer, "exit_status",
                          WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    if (!outcome->living_processes)
        return;
    mp_writer_warn(
        recording->writer,
        "%u of the processes that %s started were still running when it ended, and live on "
        "unrecorded; to follow them, use 'memprof collect' and LD_PRELOAD",
        outcome->living_processes, run->request.program);
}

static bool hear(const struct run *run, struct news *news)
{
    return recv(run->channel, news, sizeof *news, MSG_WAITALL) == sizeof *news;
}

/* Returns the last news, when the target has ended, `memprof run` itself is gone, or the recording
 * is done. */
static struct news follow_target(struct mp_recording *recording, const struct run *run,
                                 bool lacks_library)
{
    struct news news = {.kind = NEWS_NOT_STARTED};
    while (hear(run, &news) && news.kind == NEWS_STARTING) {
    }
    if (news.kind != NEWS_STARTED)
        return news;
    mp_collector_expect(recording->collector, run->target.pid, lacks_library);
    /* Signals meant for the target may reach us too; its end is what counts. */
    int event;
    do
        event = mp_recording_wait(recording, run->channel);
    while (event > 0);
    if (event < 0)
        hear(run, &news);
    return news;
}

/* How env, the shells and the loader say that they could not start a program. */
static bool means_not_run(int status)
{
    return WIFEXITED(status) && (WEXITSTATUS(status) == 126 || WEXITSTATUS(status) == 127);
}

static int collect(const struct run *run)
{
    setsid();
    struct mp_recording recording;
    struct mp_error err;
    if (!mp_recording_start(&recording, &run->request, &err))
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    mp_writer_meta_text(recording.writer, "transport", run->stream ? "stream" : "rings");
    if (run->target.obstacle)
        mp_writer_warn(
            recording.writer,
            "%s is %s, so libmemprof.so cannot enter it and its allocations could not be seen",
            run->request.program, run->target.obstacle);
    bool lacks_library =
        run->target.obstacle || mp_recording_warn_of_file_limit(&recording, run->request.program);
    g_autofree char *link = link_library_if_needed(run->library, recording.listener.path);
    struct readiness readiness = {.orders.stream = run->stream,
                                  .is_replacement = mp_writer_is_replacement(recording.writer)};
    g_strlcpy(readiness.orders.socket, recording.listener.path, sizeof readiness.orders.socket);
    g_strlcpy(readiness.orders.library, link ? link : run->library,
              sizeof readiness.orders.library);
    g_strlcpy(readiness.capture, recording.path, sizeof readiness.capture);
    send(run->channel, &readiness, sizeof readiness, MSG_NOSIGNAL);

    struct news news = follow_target(&recording, run, lacks_library);
    if (link)
        unlink(link);
    if (news.kind == NEWS_ENDED)
        mp_collector_note_total(recording.collector, &news.result.usage);
    struct mp_collector_outcome outcome = mp_recording_stop(&recording);
    g_clear_pointer(&recording.path, g_free);
    if (news.kind == NEWS_NOT_STARTED) {
        mp_recording_discard(&recording);
        return 0;
    }
    if (news.kind == NEWS_ENDED)
        write_result(&recording, run, &news.result, &outcome);
    else if (outcome.reason == MP_END_NOT_YET)
        outcome.reason = MP_END_CUT_OFF;
    if (news.kind == NEWS_ENDED && means_not_run(news.result.status))
        mp_writer_keep_earlier_file(recording.writer);
    bool written = mp_recording_finish(&recording, outcome.reason, &err);
    return written ? 0 : mp_cli_fail(MP_EXIT_FAILURE, &err);
}

/* Returns the collector's pid, or -1. */
static pid_t start_collector(struct run *run, struct mp_error *err)
{
    int channel[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 ? fork() : -1;
    if (pid < 0) {
        mp_fail(err, "check the limits on processes and open files",
                "cannot start the collector: %s", g_strerror(errno));
        return -1;
    }
    run->channel = channel[pid == 0];
    close(channel[pid != 0]);
    if (pid == 0) {
        close(run->target.gate);
        exit(collect(run));
    }
    return pid;
}

static void tell(const struct run *run, struct news news)
{
    send(run->channel, &news, sizeof news, MSG_NOSIGNAL);
}

static void await_collector(struct run *run, pid_t collector)
{
    int *status = &run->collector_status;
    /* Once it has been reaped, its pid may be another's. */
    for (int flags = WNOHANG; waitpid(collector, status, WUNTRACED | flags) >= 0; flags = 0) {
        if (waitid(P_PID, collector, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
            kill(collector, SIGCONT);
    }
    if (WIFSIGNALED(*status))
        mp_cli_say("the collector died (%s), so the capture is incomplete",
                   strsignal(WTERMSIG(*status)));
}

static void sum_up(const struct readiness *readiness, bool quiet)
{
    g_autofree char *beside = g_strconcat(readiness->capture, MP_CAPTURE_REPLACEMENT_SUFFIX, NULL);
    bool lies_beside = readiness->is_replacement && access(beside, F_OK) == 0;
    struct mp_error err;
    if (!quiet && !mp_summary_print(lies_beside ? beside : readiness->capture, stderr, &err))
        mp_cli_fail(MP_EXIT_FAILURE, &err);
    if (lies_beside)
        mp_cli_say("this run failed, so %s is unchanged; what was recorded is in %s",
                   readiness->capture, beside);
}

static int record(struct run *run, char **arguments, bool quiet)
{
    struct mp_error err;
    if (!mp_target_find(&run->target, arguments[0], &err) || !(run->library = find_library(&err)) ||
        !mp_target_fork(&run->target, arguments, &err))
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    signal(SIGXFSZ, SIG_IGN);
    run->request.pid = run->target.pid;
    pid_t collector = start_collector(run, &err);
    if (collector < 0)
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    struct readiness readiness;
    if (recv(run->channel, &readiness, sizeof readiness, MSG_WAITALL) != sizeof readiness) {
        await_collector(run, collector);
        return MP_EXIT_FAILURE;
    }
    mp_target_intercept_signals();
    tell(run, (struct news){.kind = NEWS_STARTING});
    if (!mp_target_release(&run->target, &readiness.orders, &err)) {
        tell(run, (struct news){.kind = NEWS_NOT_STARTED});
        await_collector(run, collector);
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    }
    tell(run, (struct news){.kind = NEWS_STARTED});
    struct mp_target_result result =
        mp_target_wait(&run->target, collector, &run->collector_status);
    signal(SIGPIPE, SIG_IGN);
    tell(run, (struct news){NEWS_ENDED, result});
    await_collector(run, collector);
    if (WIFSIGNALED(run->collector_status) && !run->request.collector.socket_path)
        mp_listener_remove_private(readiness.orders.socket);
    sum_up(&readiness, quiet);
    return mp_target_pass_on_status(result.status);
}

static char *quote_command(char **arguments)
{
    GString *command = g_string_new(NULL);
    for (char **argument = arguments; *argument; argument++) {
        bool is_plain = **argument && !strpbrk(*argument, " \t\n'\"\\$`|&;<>()*?[]{}#~");
        g_autofree char *quoted = is_plain ? g_strdup(*argument) : g_shell_quote(*argument);
        g_string_append_printf(command, "%s%s", argument == arguments ? "" : " ", quoted);
    }
    return g_string_free(command, FALSE);
}

int mp_cli_run(int argc, char **argv)
{
    struct run run = {0};
    gboolean quiet = FALSE;
    g_autofree char *transport = NULL;
    GOptionContext *context = g_option_context_new("[--] COMMAND [ARG...]");
    g_option_context_set_strict_posix(context, TRUE);
    g_option_context_set_summary(
        context, "Records a command and all that it starts, and prints which data it waited on.\n"
                 "The capture is COMMAND.memprof, or the next free name.\n\n"
                 "  memprof run ./app --its-option\n"
                 "  memprof run -o before.memprof --frequency 4000 make -j8");
    mp_recording_add_options(context, &run.request);
    const GOptionEntry entries[] = {
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print no summary", NULL},
        {"transport", 0, 0, G_OPTION_ARG_STRING, &transport,
         "How records reach the collector: rings (the default) or stream", "NAME"},
        {0}};
    g_option_context_add_main_entries(context, entries, NULL);
    if (!mp_cli_parse(context, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc < 2)
        return mp_cli_misuse("run", "no command to record; try 'memprof-run ./app'");
    const char *chosen = transport ? transport : g_getenv("MEMPROF_TRANSPORT");
    run.stream = g_strcmp0(chosen, "stream") == 0;
    if (chosen && *chosen && !run.stream && strcmp(chosen, "rings") != 0)
        return mp_cli_misuse("run", "unknown transport '%s': choose rings or stream", chosen);

    g_autofree char *command = quote_command(argv + 1);
    run.request.source.without_switch_stacks = run.stream; /* they could not be rationed */
    run.request.program = argv[1];
    run.request.command = command;
    int status = record(&run, argv + 1, quiet);
    g_free(run.library);
    g_free(run.target.path);
    return status;
}
