/* cmd_top.c: `memprof top`, which finds a running recording and watches it. */
#include "capture/reader.h"
#include "cli/command.h"
#include "record/session.h"
#include "report/top/top.h"

#include <unistd.h>

int mp_cli_top(int argc, char **argv)
{
    g_autofree char *socket_path = NULL;
    GOptionContext *context = mp_cli_new_context(
        "[FILE]",
        "Watches a running recording: its objects, functions, threads and scheduler stacks.\n"
        "Without FILE, it watches the daemon, or else your only other recording.\n\n"
        "  memprof top\n"
        "  memprof top server.memprof");
    g_option_context_set_description(
        context,
        "Keys: 1-4 or Tab switch views, the arrows move, Enter opens a row, / filters,\n"
        "s sorts by the next column, r reverses, t shows only the last seconds, f freezes,\n"
        "w shows the warnings, and q quits.\n");
    const GOptionEntry entries[] = {
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &socket_path, "The collector's socket", "PATH"},
        {0}};
    if (!mp_cli_parse(context, entries, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc > 2 || (argc == 2 && socket_path))
        return mp_cli_misuse("give one capture, or one socket");

    struct mp_error err;
    g_autofree char *path =
        argc == 2 ? g_strdup(argv[1]) : mp_session_find_capture(socket_path, &err);
    struct mp_reader *reader = path ? mp_reader_open(path, &err) : NULL;
    if (!reader)
        return mp_cli_fail(&err);
    mp_reader_close(reader);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        mp_fail(&err, "in a script, use 'memprof report --no-wait'", "top needs a terminal");
        return mp_cli_fail(&err);
    }
    return mp_top_run(path, &err) ? 0 : mp_cli_fail(&err);
}
