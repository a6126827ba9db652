/* report_options.h: what report, diff and export share. Use from the main thread. */
#pragma once

#include "report/output/formats.h"
#include "report/query/criteria.h"

/* Text values are taken as file names, which GLib passes on whatever the locale. */
#define MP_OPTION_TEXT G_OPTION_ARG_FILENAME

GOptionEntry mp_cli_alloc_fn_option(char ***names);

/* Like mp_cli_parse, for a command's own entries and the filters, which are added to *criteria.
 * Whether or not it succeeds, free the values with mp_cli_free_options. */
bool mp_cli_parse_with_filters(GOptionContext *context, const GOptionEntry *entries,
                               struct mp_criteria *criteria, int *argc, char ***argv);
void mp_cli_free_options(const GOptionEntry *entries, struct mp_criteria *criteria);

/* Returns the index of name among the NULL-terminated choices, or 0 if name is NULL. For an unknown
 * name, prints a usage error about `what` and returns -1. */
int mp_cli_choose(const char *what, const char *name, const char *const *choices);
/* The same for a format, returning NULL. The error also lists `extra`, unless that is NULL. */
const struct mp_format *mp_cli_choose_format(const char *name, const char *extra);

struct mp_cli_extension {
    const char *suffix, *format;
};
/* The format that was given, or else the one for the output's extension, or else NULL. Both
 * arguments may be NULL. The list ends with a zeroed entry. */
const char *mp_cli_format_name(const char *given, const struct mp_cli_extension *extensions,
                               const char *output);

/* Returns once no collector other than a daemon is writing the file, and says so if that takes a
 * while. A preloaded program's private collector finishes only after the program has ended. */
void mp_cli_await_capture(const char *path);
