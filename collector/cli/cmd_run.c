/* cmd_run.c: `memprof run`, which records a command and passes on its exit status. */
#include "cli/recording_options.h"
#include "report/view/summary.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Returns the command's exit status, or dies of the same signal. */
static int pass_on_status(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* The command has dumped its own core; ours would only replace it. */
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

static int run(const struct mp_session_options *options, char **command, bool quiet)
{
    struct mp_run_result result;
    struct mp_error err;
    bool started = mp_session_run(options, command, &result, &err);
    /* Only now, since the command must not inherit this. */
    mp_cli_ignore_write_signals();
    if (!started)
        return mp_cli_fail(&err);
    if (!quiet && !mp_summary_print(result.capture_path, stderr, &err))
        mp_cli_fail(&err);
    if (*result.unchanged_path)
        mp_cli_say("this run failed, so %s is unchanged; what was recorded is in %s",
                   result.unchanged_path, result.capture_path);
    return pass_on_status(result.status);
}

int mp_cli_run(int argc, char **argv)
{
    struct mp_session_options options;
    gboolean quiet = FALSE;
    g_autofree char *transport = NULL;
    GOptionContext *context = mp_cli_new_context(
        "[--] COMMAND [ARG...]",
        "Records a command and all that it starts, and prints which data it waited on.\n"
        "The capture is COMMAND.memprof, or the next free name.\n\n"
        "  memprof run ./app --its-option\n"
        "  memprof run -o before.memprof --frequency 4000 make -j8");
    g_option_context_set_strict_posix(context, TRUE);
    mp_cli_add_recording_options(context, &options);
    const GOptionEntry entries[] = {
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print no summary", NULL},
        {"transport", 0, 0, G_OPTION_ARG_STRING, &transport,
         "How records reach the collector: rings (the default) or stream", "NAME"},
        {0}};
    if (!mp_cli_parse(context, entries, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc < 2)
        return mp_cli_misuse("no command to record; try 'memprof-run ./app'");
    const char *chosen = transport ? transport : g_getenv("MEMPROF_TRANSPORT");
    options.use_stream = g_strcmp0(chosen, "stream") == 0;
    if (chosen && *chosen && !options.use_stream && strcmp(chosen, "rings") != 0)
        return mp_cli_misuse("unknown transport '%s': choose rings or stream", chosen);
    return run(&options, argv + 1, quiet);
}
