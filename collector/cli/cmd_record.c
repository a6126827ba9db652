/* cmd_record.c: `memprof record`, which samples a running process or the whole machine from
 * outside. */
#include "cli/recording_options.h"
#include "report/view/summary.h"

#include <stdio.h>

/* A pid of 0 is the whole machine. */
static int record(const struct mp_session_options *options, pid_t pid, bool quiet)
{
    struct mp_error err;
    struct mp_session *session =
        pid ? mp_session_open_process(options, pid, &err) : mp_session_open_machine(options, &err);
    if (!session)
        return mp_cli_fail(&err);
    struct mp_session_info info = mp_session_describe(session);
    if (!quiet)
        fprintf(stderr, "memprof: recording %s to %s with the %s source%s\n",
                pid ? "the process" : "the whole machine", info.capture_path, info.source_name,
                options->collector.duration_ns ? "" : "; Ctrl-C finishes");
    enum mp_session_event event = mp_session_wait(session);
    struct mp_session_result result;
    if (!mp_session_finish(session, &result, &err) ||
        (!quiet && !mp_summary_print(result.capture_path, stderr, &err)))
        return mp_cli_fail(&err);
    if (event == MP_SESSION_TARGET_EXITED && quiet)
        mp_cli_say("process %d exited; the capture is kept", pid);
    return 0;
}

int mp_cli_record(int argc, char **argv)
{
    struct mp_session_options options;
    gboolean quiet = FALSE, all = FALSE;
    g_autofree char *pid_text = NULL;
    GOptionContext *context = mp_cli_new_context(
        "(--pid PID | --all)",
        "Records a running process or the whole machine, until Ctrl-C or --duration.\n"
        "It names functions, regions and globals; heap sites need 'memprof run'.\n\n"
        "  memprof record --pid 4711 --duration 10\n"
        "  sudo memprof record --all --sched -o machine.memprof");
    mp_cli_add_recording_options(context, &options);
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME, &pid_text,
         "Record this process, with its threads and the processes that it starts", "PID"},
        {"all", 'a', 0, G_OPTION_ARG_NONE, &all, "Record all processes and the kernel", NULL},
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print no summary", NULL},
        {0}};
    if (!mp_cli_parse(context, entries, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc > 1)
        return mp_cli_misuse("unexpected '%s' (to record a command, use 'memprof run')", argv[1]);
    if (!pid_text == !all)
        return mp_cli_misuse("give either --pid PID or --all");
    if (options.collector.paused && !options.collector.socket_path)
        return mp_cli_misuse("--paused needs --socket, for 'memprof ctl start' to use");
    guint64 pid = 0;
    if (pid_text && !g_ascii_string_to_unsigned(pid_text, 10, 1, G_MAXINT32, &pid, NULL))
        return mp_cli_misuse("--pid takes the number of a process, not '%s'", pid_text);
    return record(&options, (pid_t)pid, quiet);
}
