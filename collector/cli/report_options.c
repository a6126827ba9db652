#include "cli/report_options.h"

#include "capture/reader.h"
#include "cli/command.h"
#include "report/output/terminal.h"

#include <string.h>

GOptionEntry mp_cli_alloc_fn_option(char ***names)
{
    return (GOptionEntry){"alloc-fn", 0,
                          0,          G_OPTION_ARG_FILENAME_ARRAY,
                          names,      "Name sites after this wrapper's callers; repeatable",
                          "NAME"};
}

static gboolean add_criterion(const char *option, const char *value, void *criteria, GError **error)
{
    enum mp_criterion criterion = 0;
    while (strcmp(mp_criterion_spellings[criterion].option, option + strlen("--")) != 0)
        criterion++;
    struct mp_error err;
    if (mp_criteria_add(criteria, criterion, value, &err))
        return true;
    g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, err.message);
    return false;
}

static GOptionGroup *new_filter_group(struct mp_criteria *criteria)
{
    GOptionEntry entries[MP_CRITERION_COUNT + 2] = {
        [MP_CRITERION_COUNT] = {"relative", 0, 0, G_OPTION_ARG_NONE, &criteria->relative,
                                "Give shares of the selected samples, not of all", NULL},
    };
    for (size_t i = 0; i < MP_CRITERION_COUNT; i++) {
        const struct mp_criterion_spelling *spelling = &mp_criterion_spellings[i];
        entries[i] = (GOptionEntry){
            .long_name = spelling->option,
            .flags = i < MP_FIRST_SWITCH ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG,
            .arg = G_OPTION_ARG_CALLBACK,
            .arg_data = (void *)add_criterion,
            .description = spelling->help,
            .arg_description = spelling->placeholder,
        };
    }
    GOptionGroup *group =
        g_option_group_new("filters", "Filters (repeatable; names may be shell patterns):",
                           "Show the options that select samples", criteria, NULL);
    g_option_group_add_entries(group, entries);
    return group;
}

bool mp_cli_parse_with_filters(GOptionContext *context, const GOptionEntry *entries,
                               struct mp_criteria *criteria, int *argc, char ***argv)
{
    g_option_context_add_group(context, new_filter_group(criteria));
    return mp_cli_parse(context, entries, argc, argv);
}

void mp_cli_free_options(const GOptionEntry *entries, struct mp_criteria *criteria)
{
    for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
        if (entry->arg == MP_OPTION_TEXT)
            g_free(*(char **)entry->arg_data);
        else if (entry->arg == G_OPTION_ARG_FILENAME_ARRAY)
            g_strfreev(*(char ***)entry->arg_data);
    }
    mp_criteria_clear(criteria);
}

int mp_cli_choose(const char *what, const char *name, const char *const *choices)
{
    for (int i = 0; choices[i]; i++) {
        if (!name || strcmp(name, choices[i]) == 0)
            return i;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    mp_cli_misuse("unknown %s '%s' (there are %s)", what, name, list);
    return -1;
}

const struct mp_format *mp_cli_choose_format(const char *name, const char *extra)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const struct mp_format *const *format = mp_formats; *format; format++)
        g_ptr_array_add(names, (char *)(*format)->name);
    g_ptr_array_add(names, (char *)extra);
    g_ptr_array_add(names, NULL);
    int index = mp_cli_choose("format", name, (const char *const *)names->pdata);
    return index < 0 ? NULL : mp_formats[index];
}

const char *mp_cli_format_name(const char *given, const struct mp_cli_extension *extensions,
                               const char *output)
{
    const char *suffix = output && !given ? strrchr(output, '.') : NULL;
    for (; suffix && extensions->suffix; extensions++) {
        if (g_ascii_strcasecmp(suffix, extensions->suffix) == 0)
            return extensions->format;
    }
    return given;
}

void mp_cli_await_capture(const char *path)
{
    enum { POLL_US = 10000, SILENT_POLLS = 100 };
    struct mp_terminal terminal = mp_terminal_detect(stderr);
    for (unsigned polls = 0; mp_reader_state(path) == MP_CAPTURE_RECORDING; polls++) {
        if (polls == SILENT_POLLS)
            mp_terminal_say(&terminal, MP_STYLE_PLAIN,
                            "memprof: waiting for the recording of %s to end", path);
        g_usleep(POLL_US);
    }
}
