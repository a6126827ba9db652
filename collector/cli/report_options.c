#include "cli/report_options.h"

#include <string.h>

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

GOptionGroup *mp_cli_filter_options(struct mp_criteria *criteria)
{
    GOptionEntry entries[MP_CRITERION_COUNT + 2] = {
        [MP_CRITERION_COUNT] = {"relative", 0, 0, G_OPTION_ARG_NONE, &criteria->relative,
                                "Give shares of the selected samples, not of all", NULL},
    };
    for (size_t i = 0; i < MP_CRITERION_COUNT; i++) {
        const struct mp_criterion_spelling *spelling = &mp_criterion_spellings[i];
        /* Values are taken as file names, which GLib passes on whatever the locale. */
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
