#include "report/query/command_line.h"

#include <string.h>

char *mp_command_line(const struct mp_profile *profile, bool show_arguments)
{
    const char *command = mp_profile_text(profile, "command");
    if (!command || show_arguments)
        return g_strdup(command);
    /* Only `memprof run` quotes words. Elsewhere a space may be the end of the program's name. */
    const char *quote_end = command[0] == '\'' ? strchr(command + 1, '\'') : NULL;
    return quote_end ? g_strndup(command + 1, quote_end - command - 1)
                     : g_strndup(command, strcspn(command, " \t\n"));
}
