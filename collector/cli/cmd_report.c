/* cmd_report.c: `memprof report`, which prints one view of one or more captures. */
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/report_options.h"
#include "report/html/html.h"
#include "report/output/capture_header.h"
#include "report/view/view.h"
#include "util/output_file.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OUTPUT_BUFFER_BYTES = 1 << 16 };
enum { TREE_ROWS_FACTOR = 3 }; /* a tree spends a row on each frame */

struct report_arguments {
    char *view, *format, *top, *by, *depth, *tree, *sort;
    char *output;
    char **alloc_fns;
    gboolean faults, no_wait, show_arguments, no_source;
    struct mp_criteria criteria;
};

struct report_request {
    const char *const *paths;
    const struct mp_view *view;
    const struct mp_format *format; /* NULL for HTML, which shows all the views */
    const struct report_arguments *arguments;
    struct mp_query_options query;
    struct mp_view_options rows;
};

static char *describe_views(void)
{
    GString *text = g_string_new("Views:\n");
    for (const struct mp_view *const *view = mp_views; *view; view++)
        g_string_append_printf(text, "  %-12s %s\n", (*view)->name, (*view)->summary);
    return g_string_free(text, false);
}

static int choose_view(const char *name, struct report_request *request)
{
    request->view = name ? mp_view_find(name) : mp_views[0];
    if (request->view)
        return 0;
    g_autoptr(GString) names = g_string_new(NULL);
    for (const struct mp_view *const *view = mp_views; *view; view++)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", (*view)->name);
    return mp_cli_misuse("unknown view '%s' (there are %s)", name, names->str);
}

static int choose_format(const struct report_arguments *arguments, struct report_request *request)
{
    static const struct mp_cli_extension extensions[] = {
        {".html", "html"}, {".htm", "html"}, {".json", "json"}, {".csv", "csv"}, {0}};
    const char *name = mp_cli_format_name(arguments->format, extensions, arguments->output);
    bool is_html = g_strcmp0(name, "html") == 0;
    request->format = is_html ? NULL : mp_cli_choose_format(name, "html");
    request->rows.top = request->format ? request->format->default_top : MP_HTML_DEFAULT_TOP;
    return is_html || request->format ? 0 : MP_EXIT_USAGE;
}

/* Leaves *number alone if the option was not given. */
static int read_number(const char *option, const char *text, unsigned minimum, uint64_t *number)
{
    guint64 value = *number;
    if (text && !g_ascii_string_to_unsigned(text, 10, minimum, G_MAXUINT, &value, NULL))
        return mp_cli_misuse("%s takes a whole number from %u up, not '%s'", option, minimum, text);
    *number = value;
    return 0;
}

static int choose_unit(const char *unit, struct report_request *request)
{
    const char *const *units = request->view->units;
    if (unit && units) {
        while (units[request->rows.unit] && strcmp(units[request->rows.unit], unit) != 0)
            request->rows.unit++;
        g_autofree char *names = g_strjoinv(", ", (char **)units);
        return units[request->rows.unit]
                   ? 0
                   : mp_cli_misuse("in the %s view --by takes one of %s, not '%s'",
                                   request->view->name, names, unit);
    }
    request->rows.by_block = g_strcmp0(unit, "block") == 0;
    if (unit && !request->rows.by_block && strcmp(unit, "site") != 0)
        return mp_cli_misuse("--by takes site or block, not '%s'", unit);
    if (request->rows.by_block && request->view != &mp_objects_view)
        return mp_cli_misuse("--by block applies only to the objects view");
    return 0;
}

static int choose_tree(const char *direction, struct report_request *request)
{
    if (!direction)
        return 0;
    if (request->view != &mp_stacks_view)
        return mp_cli_misuse("--tree applies only to the stacks view");
    request->rows.tree = strcmp(direction, "top-down") == 0 ? MP_TREE_TOP_DOWN : MP_TREE_BOTTOM_UP;
    request->rows.top *= TREE_ROWS_FACTOR;
    if (request->rows.tree == MP_TREE_BOTTOM_UP && strcmp(direction, "bottom-up") != 0)
        return mp_cli_misuse("--tree takes top-down or bottom-up, not '%s'", direction);
    return 0;
}

static int choose_order(const char *key, struct report_request *request)
{
    const char *const *orders = request->view->orders;
    if (!key)
        return 0;
    if (!orders)
        return mp_cli_misuse("the %s view has only one order", request->view->name);
    int order = mp_cli_choose("order", key, orders);
    request->rows.order = MAX(order, 0);
    return order < 0 ? MP_EXIT_USAGE : 0;
}

static int choose_output(const struct report_arguments *arguments, struct report_request *request)
{
    if (request->format && (arguments->show_arguments || arguments->no_source))
        return mp_cli_misuse("%s applies only to --format html",
                             arguments->no_source ? "--no-source" : "--show-arguments");
    if (!request->format && (arguments->view || arguments->by || arguments->tree))
        return mp_cli_misuse("HTML has every view, so leave out --view, --by and --tree");
    if (!request->format && !arguments->output && isatty(STDOUT_FILENO))
        return mp_cli_misuse("an HTML report is for a browser, so name a file with -o");
    return 0;
}

static int make_request(int argc, char **argv, struct report_request *request)
{
    const struct report_arguments *arguments = request->arguments;
    uint64_t depth = MP_DEFAULT_DEPTH;
    const char *view = !arguments->view && arguments->tree ? "stacks" : arguments->view;
    if (choose_view(view, request) || choose_format(arguments, request) ||
        choose_unit(arguments->by, request) || choose_tree(arguments->tree, request) ||
        choose_order(arguments->sort, request) || choose_output(arguments, request) ||
        read_number("--top", arguments->top, 0, &request->rows.top) ||
        read_number("--depth", arguments->depth, 1, &depth))
        return MP_EXIT_USAGE;
    if (argc < 2)
        return mp_cli_misuse("no capture given");
    request->paths = (const char *const *)argv + 1;
    request->query.criteria = &arguments->criteria;
    request->query.faults = arguments->faults;
    request->query.naming = (struct mp_naming){depth, (const char *const *)arguments->alloc_fns};
    return 0;
}

static void erase_progress(void *context)
{
    struct mp_progress *progress = context;
    mp_progress_finish(progress);
    /* From now on the progress line would mix with the rows, unless they go to a file. */
    struct stat status;
    progress->enabled &= fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

static bool print_view(const struct report_request *request, struct mp_query *query,
                       struct mp_progress *progress, struct mp_error *err)
{
    struct mp_document document = mp_capture_document(query);
    document.before_output = erase_progress;
    document.context = progress;
    struct mp_sink *sink =
        mp_format_open(request->format, document, (struct mp_streams){stdout, stderr});
    bool rendered = mp_view_render(request->view, query, &request->rows, sink, err);
    sink->free(sink);
    return rendered;
}

static bool print_html(const struct report_request *request, struct mp_query *query,
                       struct mp_error *err)
{
    struct mp_html_options options = {request->rows.top, request->arguments->show_arguments,
                                      request->arguments->no_source};
    g_autofree char *page = mp_html_render(query, &options, err);
    if (page)
        fputs(page, stdout);
    return page != NULL;
}

static bool print_report(struct report_request *request, struct mp_progress *progress,
                         struct mp_error *err)
{
    request->query.progress = (struct mp_progress_hook){mp_progress_update, progress};
    struct mp_query *query = mp_query_open_all(request->paths, &request->query, err);
    if (!query)
        return false;
    bool printed = mp_output_file_open(request->arguments->output, request->paths, err) &&
                   (request->format ? print_view(request, query, progress, err)
                                    : print_html(request, query, err)) &&
                   mp_output_file_commit(err);
    mp_output_file_close();
    mp_query_close(query);
    return printed;
}

static int report(const struct report_arguments *arguments, int argc, char **argv)
{
    struct report_request request = {.arguments = arguments};
    if (make_request(argc, argv, &request))
        return MP_EXIT_USAGE;
    for (int i = 1; i < argc && !arguments->no_wait; i++)
        mp_cli_await_capture(argv[i]);

    static char buffer[OUTPUT_BUFFER_BYTES];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    struct mp_progress progress;
    struct mp_error err;
    mp_progress_start(&progress, "reading samples");
    bool printed = print_report(&request, &progress, &err);
    mp_progress_finish(&progress);
    return printed ? 0 : mp_cli_fail(&err);
}

int mp_cli_report(int argc, char **argv)
{
    struct report_arguments arguments = {0};
    const GOptionEntry entries[] = {
        {"view", 0, 0, MP_OPTION_TEXT, &arguments.view, "What to show (default: objects)", "NAME"},
        {"format", 0, 0, MP_OPTION_TEXT, &arguments.format,
         "text, json, csv or html (default: by -o, or text)", "NAME"},
        {"output", 'o', 0, MP_OPTION_TEXT, &arguments.output, "Write to FILE, not standard output",
         "FILE"},
        {"top", 0, 0, MP_OPTION_TEXT, &arguments.top,
         "Give N rows; 0 for all (default in text: 20)", "N"},
        {"by", 0, 0, MP_OPTION_TEXT, &arguments.by,
         "What a row is: site or block, or as the view says", "UNIT"},
        {"tree", 0, 0, MP_OPTION_TEXT, &arguments.tree, "Show stacks top-down or bottom-up", "WAY"},
        {"sort", 0, 0, MP_OPTION_TEXT, &arguments.sort,
         "Order by waiting or time, or by a view's own key", "KEY"},
        {"depth", 0, 0, MP_OPTION_TEXT, &arguments.depth,
         "Frames that tell sites apart (default: 2)", "N"},
        mp_cli_alloc_fn_option(&arguments.alloc_fns),
        {"faults", 0, 0, G_OPTION_ARG_NONE, &arguments.faults,
         "Look at the first touches of pages instead", NULL},
        {"no-wait", 0, 0, G_OPTION_ARG_NONE, &arguments.no_wait,
         "Read a running program's capture as it stands", NULL},
        {"show-arguments", 0, 0, G_OPTION_ARG_NONE, &arguments.show_arguments,
         "Put the command's arguments in an HTML report", NULL},
        {"no-source", 0, 0, G_OPTION_ARG_NONE, &arguments.no_source,
         "Leave the hot source lines out of an HTML report", NULL},
        {0},
    };
    g_autofree char *views = describe_views();
    GOptionContext *context = mp_cli_new_context(
        "FILE...",
        "Shows a capture, or several merged by site. --help-filters lists the filters.\n\n"
        "  memprof report app.memprof\n"
        "  memprof report app.memprof -o app.html\n"
        "  memprof report app.memprof --view functions --top 5\n"
        "  memprof report app.memprof --view source --function solve\n"
        "  memprof report app.memprof --view stacks --tree top-down --object table\n"
        "  memprof report rank*.memprof --phase solve --relative\n"
        "  memprof report app.memprof --alloc-fn pool_get --depth 3\n"
        "  memprof report app.memprof --view samples --format csv");
    g_option_context_set_description(context, views);
    bool parsed = mp_cli_parse_with_filters(context, entries, &arguments.criteria, &argc, &argv);
    int status = parsed ? report(&arguments, argc, argv) : MP_EXIT_USAGE;
    mp_cli_free_options(entries, &arguments.criteria);
    return status;
}
