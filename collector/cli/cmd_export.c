/* cmd_export.c: `memprof export`, which writes a capture in another tool's format. */
#include "cli/command.h"
#include "cli/report_options.h"
#include "report/export/export.h"
#include "report/output/terminal.h"
#include "util/output_file.h"

#include <unistd.h>

struct export_arguments {
    char *format, *output;
    char **alloc_fns;
    gboolean faults, latency, show_arguments;
    struct mp_criteria criteria;
};

enum export_format { PPROF, FOLDED };
static const char *const format_names[] = {"pprof", "folded", NULL};

static bool write_export(const struct mp_export *export, enum export_format format,
                         const char *capture, const char *output, struct mp_error *err)
{
    bool opened = mp_output_file_open(output, (const char *const[]){capture, NULL}, err);
    if (opened)
        (format == FOLDED ? mp_export_folded : mp_export_pprof)(export, stdout);
    bool written = opened && mp_output_file_commit(err);
    mp_output_file_close();
    return written;
}

static void print_warnings(const struct mp_export *export)
{
    struct mp_terminal terminal = mp_terminal_detect(stderr);
    if (export->groups->len == 0)
        mp_terminal_say(&terminal, MP_STYLE_WARNING, "warning: there were no samples to export");
    mp_terminal_print_warnings(&terminal, export->query->warnings);
}

static int export(const struct export_arguments *arguments, int argc, char **argv)
{
    static const struct mp_cli_extension extensions[] = {{".folded", "folded"}, {0}};
    const char *name = mp_cli_format_name(arguments->format, extensions, arguments->output);
    int format = mp_cli_choose("format", name, format_names);
    bool to_stdout = !arguments->output || strcmp(arguments->output, "-") == 0;
    if (format < 0)
        return MP_EXIT_USAGE;
    if (format == FOLDED && arguments->show_arguments)
        return mp_cli_misuse("--show-arguments applies only to --format pprof");
    if (argc != 2)
        return mp_cli_misuse("export takes one capture, but got %d", argc - 1);
    if (format == PPROF && to_stdout && isatty(STDOUT_FILENO))
        return mp_cli_misuse("pprof's format is binary, so name a file with -o");

    mp_cli_await_capture(argv[1]);
    struct mp_query_options options = {
        .faults = arguments->faults,
        .naming.alloc_fns = (const char *const *)arguments->alloc_fns,
        .criteria = &arguments->criteria,
    };
    struct mp_error err;
    struct mp_export export = {.query = mp_query_open(argv[1], &options, &err),
                               .by_latency = arguments->latency,
                               .show_arguments = arguments->show_arguments};
    bool exported = export.query && mp_export_group_samples(&export, &err) &&
                    write_export(&export, format, argv[1], arguments->output, &err);
    if (exported)
        print_warnings(&export);
    g_clear_pointer(&export.groups, g_ptr_array_unref);
    mp_query_close(export.query);
    return exported ? 0 : mp_cli_fail(&err);
}

int mp_cli_export(int argc, char **argv)
{
    struct export_arguments arguments = {0};
    const GOptionEntry entries[] = {
        {"format", 0, 0, MP_OPTION_TEXT, &arguments.format, "pprof (default) or folded", "NAME"},
        {"output", 'o', 0, MP_OPTION_TEXT, &arguments.output,
         "Write to FILE (default: standard output)", "FILE"},
        {"latency", 0, 0, G_OPTION_ARG_NONE, &arguments.latency,
         "Weigh folded stacks by cycles of latency, not by samples", NULL},
        mp_cli_alloc_fn_option(&arguments.alloc_fns),
        {"faults", 0, 0, G_OPTION_ARG_NONE, &arguments.faults,
         "Export the first touches of pages instead", NULL},
        {"show-arguments", 0, 0, G_OPTION_ARG_NONE, &arguments.show_arguments,
         "Put the command's arguments in a pprof file", NULL},
        {0},
    };
    GOptionContext *context = mp_cli_new_context(
        "FILE", "Writes a capture's stacks for pprof or a flame graph tool.\n"
                "In pprof the object, field and thread are labels. In folded stacks the object\n"
                "is the last frame.\n\n"
                "  memprof export app.memprof --format pprof -o app.pb.gz\n"
                "  go tool pprof -top -tagleaf object app.pb.gz\n"
                "  memprof export app.memprof --format folded | flamegraph.pl > app.svg");
    bool parsed = mp_cli_parse_with_filters(context, entries, &arguments.criteria, &argc, &argv);
    int status = parsed ? export(&arguments, argc, argv) : MP_EXIT_USAGE;
    mp_cli_free_options(entries, &arguments.criteria);
    return status;
}
