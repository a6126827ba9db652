#include "cli/command.h"

#include "report/output/terminal.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

char *mp_cli_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *escaped = g_string_new(NULL);
    mp_terminal_escape(escaped, valid);
    return g_string_free(escaped, FALSE);
}

void mp_cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = mp_cli_printable(text);
    fprintf(stderr, "memprof: %s\n", line);
}

int mp_cli_fail(const struct mp_error *err)
{
    mp_cli_say("%s%s%s", err->message, err->remedy ? "; " : "", err->remedy ? err->remedy : "");
    return MP_EXIT_FAILURE;
}

int mp_cli_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    mp_cli_say("%s; see '%s --help'", message, g_get_prgname());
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

GOptionContext *mp_cli_new_context(const char *operands, const char *summary)
{
    GOptionContext *context = g_option_context_new(operands);
    g_option_context_set_summary(context, summary);
    return context;
}

bool mp_cli_parse(GOptionContext *context, const GOptionEntry *entries, int *argc, char ***argv)
{
    g_autofree char *title = g_strconcat("memprof ", (*argv)[0], NULL);
    g_autoptr(GError) error = NULL;
    g_set_prgname(title);
    g_option_context_add_main_entries(context, entries, NULL);
    bool parsed = g_option_context_parse(context, argc, argv, &error);
    g_option_context_free(context);
    if (!parsed) {
        mp_cli_misuse("%s", error->message);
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
