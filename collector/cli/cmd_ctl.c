/* cmd_ctl.c: `memprof ctl`: starts and stops the sampling of a running collector. */
#include "cli/command.h"
#include "record/session.h"

#include <stdio.h>

int mp_cli_ctl(int argc, char **argv)
{
    g_autofree char *socket_path = NULL;
    GOptionContext *context = mp_cli_new_context(
        "start|stop|status", "Starts or stops the sampling of running programs. Allocations are "
                             "followed either way.\n\n"
                             "  memprof ctl start && sleep 10 && memprof ctl stop\n"
                             "  memprof ctl status --socket /run/memprof/socket");
    const GOptionEntry entries[] = {
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &socket_path, "The collector's socket", "PATH"},
        {0}};
    if (!mp_cli_parse(context, entries, &argc, &argv))
        return MP_EXIT_USAGE;
    enum mp_control_request request = mp_control_request_find(argc == 2 ? argv[1] : NULL);
    if (request == MP_CONTROL_COUNT)
        return mp_cli_misuse("give one of start, stop and status");

    struct mp_error err;
    g_autofree char *answer = mp_session_control(socket_path, request, &err);
    if (!answer)
        return mp_cli_fail(&err);
    fputs(answer, stdout);
    return 0;
}
