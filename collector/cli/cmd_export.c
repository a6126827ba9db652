/* cmd_export.c: `memprof export`, which writes a capture in another tool's format. */
#include "cli/await.h"
#include "cli/command.h"
#include "cli/report_options.h"
#include "report/export/export.h"
#include "report/output/capture_header.h"
#include "util/output_file.h"

#include <unistd.h>

struct export_arguments {
    char *format, *output;
    char **alloc_fns;
    gboolean faults, latency, show_arguments;
    struct mp_criteria criteria;
};

static bool parse(struct export_arguments *arguments, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &arguments->format, "pprof (default) or folded",
         "NAME"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &arguments->output,
         "Write to FILE (default: standard output)", "FILE"},
        {"latency", 0, 0, G_OPTION_ARG_NONE, &arguments->latency,
         "Weigh folded stacks by cycles of latency, not by samples", NULL},
        {"alloc-fn", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->alloc_fns,
         "Name sites after this wrapper's callers; repeatable", "NAME"},
        {"faults", 0, 0, G_OPTION_ARG_NONE, &arguments->faults,
         "Export the first touches of pages instead", NULL},
        {"show-arguments", 0, 0, G_OPTION_ARG_NONE, &arguments->show_arguments,
         "Put the command's arguments in a pprof file", NULL},
        {0},
    };
    GOptionContext *context = g_option_context_new("FILE");
    g_option_context_set_summary(
        context, "Writes a capture's stacks for pprof or a flame graph tool.\n"
                 "In pprof the object, field and thread are labels. In folded stacks the object\n"
                 "is the last frame.\n\n"
                 "  memprof export app.memprof --format pprof -o app.pb.gz\n"
                 "  go tool pprof -top -tagleaf object app.pb.gz\n"
                 "  memprof export app.memprof --format folded | flamegraph.pl > app.svg");
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_group(context, mp_cli_filter_options(&arguments->criteria));
    return mp_cli_parse(context, argc, argv);
}

/* path is NULL for standard output. */
static bool write_export(const struct mp_export *export, bool folded, const char *capture,
                         const char *path, struct mp_error *err)
{
    bool opened = mp_output_file_open(path, (const char *const[]){capture, NULL}, err);
    if (opened)
        (folded ? mp_export_folded : mp_export_pprof)(export, stdout);
    bool written = opened && mp_output_file_commit(err);
    mp_output_file_close();
    return written;
}

static bool export_query(struct mp_query *query, const char *capture,
                         const struct export_arguments *arguments, bool folded,
                         struct mp_error *err)
{
    g_autoptr(GPtrArray) groups = mp_export_group_samples(query, err);
    if (!groups)
        return false;
    if (arguments->latency && !mp_query_weighs_latency(query))
        return mp_fail(err, "leave out --latency", "these %s samples have no latency",
                       query->source);
    struct mp_export export = {query, groups, arguments->latency, arguments->show_arguments};
    if (!write_export(&export, folded, capture, arguments->output, err))
        return false;
    struct mp_terminal terminal = mp_terminal_detect(stderr);
    if (groups->len == 0)
        mp_terminal_say(&terminal, MP_STYLE_WARNING, "warning: there were no samples to export");
    mp_header_print_warnings(query, &terminal);
    return true;
}

static int export(struct export_arguments *arguments, int argc, char **argv)
{
    bool folded = g_strcmp0(arguments->format, "folded") == 0;
    if (g_strcmp0(arguments->output, "-") == 0)
        g_clear_pointer(&arguments->output, g_free);
    if (arguments->format && !folded && strcmp(arguments->format, "pprof") != 0)
        return mp_cli_misuse("export", "unknown format '%s' (there are pprof, folded)",
                             arguments->format);
    if (folded && arguments->show_arguments)
        return mp_cli_misuse("export", "--show-arguments applies only to --format pprof");
    if (argc != 2)
        return mp_cli_misuse("export", "export takes one capture, but got %d", argc - 1);
    if (!folded && !arguments->output && isatty(STDOUT_FILENO))
        return mp_cli_misuse("export", "pprof's format is binary, so name a file with -o");

    mp_cli_await_capture(argv[1]);
    struct mp_query_options options = {
        .faults = arguments->faults,
        .naming.alloc_fns = (const char *const *)arguments->alloc_fns,
        .criteria = &arguments->criteria,
    };
    struct mp_error err;
    struct mp_query *query = mp_query_open(argv[1], &options, &err);
    bool exported = query && export_query(query, argv[1], arguments, folded, &err);
    mp_query_close(query);
    return exported ? 0 : mp_cli_fail(MP_EXIT_FAILURE, &err);
}

int mp_cli_export(int argc, char **argv)
{
    struct export_arguments arguments = {0};
    int status = parse(&arguments, &argc, &argv) ? export(&arguments, argc, argv) : MP_EXIT_USAGE;
    g_free(arguments.format);
    g_free(arguments.output);
    g_strfreev(arguments.alloc_fns);
    mp_criteria_clear(&arguments.criteria);
    return status;
}
