#include "cli/command.h"

#include "report/output/terminal.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

void mp_cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GString) line = g_string_new(NULL);
    mp_terminal_escape(line, valid);
    fprintf(stderr, "memprof: %s\n", line->str);
}

int mp_cli_fail(int status, const struct mp_error *err)
{
    mp_cli_say("%s%s%s", err->message, err->remedy ? "; " : "", err->remedy ? err->remedy : "");
    return status;
}

int mp_cli_misuse(const char *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    mp_cli_say("%s; see 'memprof %s --help'", message, command);
    return MP_EXIT_USAGE;
}

void mp_cli_ignore_write_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

const char *mp_cli_getenv(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

bool mp_cli_parse(GOptionContext *context, int *argc, char ***argv)
{
    const char *command = (*argv)[0];
    g_autofree char *title = g_strconcat("memprof ", command, NULL);
    g_autoptr(GError) error = NULL;
    g_set_prgname(title);
    bool parsed = g_option_context_parse(context, argc, argv, &error);
    g_option_context_free(context);
    if (!parsed) {
        mp_cli_misuse(command, "%s", error->message);
        return false;
    }
    /* GLib leaves "--" in place when an operand after it starts with a dash. */
    if (*argc > 1 && strcmp((*argv)[1], "--") == 0) {
        (*argv)[1] = (*argv)[0];
        ++*argv;
        --*argc;
    }
    return true;
}
