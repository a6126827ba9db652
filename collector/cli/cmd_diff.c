/* cmd_diff.c: `memprof diff`, which compares captures and can fail a build on a regression. */
#include "cli/await.h"
#include "cli/command.h"
#include "cli/report_options.h"
#include "report/diff/diff.h"

#include <errno.h>
#include <math.h>

enum { EXIT_REGRESSION = 3, DEFAULT_TOP_IN_TEXT = 10 };

/* Takes the place of --vs, whose position among the operands GLib would not keep. */
static char divider[] = "vs";

struct diff_arguments {
    char *view, *format, *metric, *fail_above;
    char **alloc_fns;
    int top, depth;
    gboolean divided;
    struct mp_criteria criteria;
};

struct diff_job {
    struct mp_diff_request request;
    struct mp_diff_output_options layout;
    void (*print)(const struct mp_diff *diff, const struct mp_diff_output_options *layout,
                  FILE *out);
    double limit_percent;
};

static bool parse(struct diff_arguments *arguments, int *argc, char ***argv)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"vs", 0, 0, G_OPTION_ARG_NONE, &arguments->divided,
         "Put between several captures before and several after", NULL},
        {"metric", 0, 0, text, &arguments->metric, "time (default), allocations or bytes", "NAME"},
        {"fail-above", 0, 0, text, &arguments->fail_above,
         "Exit with 3 if the total grew by more than this, and more than noise", "PERCENT"},
        {"view", 0, 0, text, &arguments->view, "objects or functions (default: both)", "NAME"},
        {"format", 0, 0, text, &arguments->format, "text (default), json or csv", "NAME"},
        {"top", 0, 0, G_OPTION_ARG_INT, &arguments->top,
         "Give N rows of each; 0 for all (default in text: 10)", "N"},
        {"depth", 0, 0, G_OPTION_ARG_INT, &arguments->depth,
         "Frames that tell sites apart (default: 2)", "N"},
        {"alloc-fn", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->alloc_fns,
         "Name sites after this wrapper's callers; repeatable", "NAME"},
        {0},
    };
    GOptionContext *context = g_option_context_new("BEFORE... [--vs] AFTER...");
    g_option_context_set_summary(
        context, "Shows what changed, per object and function, between two builds or runs.\n"
                 "With several captures a side, the noise between runs counts too.\n\n"
                 "  memprof diff before.memprof after.memprof\n"
                 "  memprof diff old-*.memprof --vs new-*.memprof --fail-above 5\n"
                 "  memprof diff before.memprof after.memprof --metric allocations --fail-above 0");
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_group(context, mp_cli_filter_options(&arguments->criteria));
    for (int i = 1; i < *argc && strcmp((*argv)[i], "--") != 0; i++) {
        if (strcmp((*argv)[i], "--vs") == 0)
            (*argv)[i] = divider;
    }
    return mp_cli_parse(context, argc, argv);
}

/* Leaves argv + 1 as the list of paths. */
static int divide_captures(int argc, char **argv, struct mp_diff_request *request)
{
    size_t dividers = 0, paths = 0;
    for (int i = 1; i < argc; i++) {
        if (argv[i] == divider) {
            dividers++;
        } else {
            argv[++paths] = argv[i];
            request->count[dividers ? MP_AFTER : MP_BEFORE]++;
        }
    }
    argv[paths + 1] = NULL;
    request->paths = (const char *const *)argv + 1;
    if (dividers == 0 && paths == MP_SIDES)
        request->count[MP_BEFORE] = request->count[MP_AFTER] = 1;
    if (dividers > 1 || request->count[MP_BEFORE] == 0 || request->count[MP_AFTER] == 0)
        return mp_cli_misuse("diff", "give two captures, or several with one --vs between the "
                                     "earlier and the later ones");
    return 0;
}

/* The index of name among the choices, 0 if it is NULL, or -1 after printing the error. */
static int choose(const char *what, const char *name, const char *const *choices, int count)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (int i = 0; i < count; i++) {
        if (!name || strcmp(name, choices[i]) == 0)
            return i;
        g_string_append_printf(list, "%s%s", i ? ", " : "", choices[i]);
    }
    mp_cli_misuse("diff", "unknown %s '%s' (there are %s)", what, name, list->str);
    return -1;
}

static int choose_output(const struct diff_arguments *arguments, struct diff_job *job)
{
    static const char *const formats[] = {"text", "json", "csv"};
    static typeof(job->print)
        const printers[] = {mp_diff_print_text, mp_diff_print_json, mp_diff_print_csv};
    int format = choose("format", arguments->format, formats, G_N_ELEMENTS(formats));
    int view = format < 0 ? -1 : choose("view", arguments->view, mp_section_names, MP_SECTIONS);
    if (view < 0)
        return MP_EXIT_USAGE;
    if (arguments->top < 0 && arguments->top != INT_MIN)
        return mp_cli_misuse("diff", "--top takes a number from 0 up, not %d", arguments->top);
    if (view == MP_SECTION_FUNCTIONS && job->request.metric != MP_METRIC_TIME)
        return mp_cli_misuse("diff", "--view functions applies only to --metric time");
    job->print = printers[format];
    job->layout.top = arguments->top >= 0 ? arguments->top : format == 0 ? DEFAULT_TOP_IN_TEXT : 0;
    for (int section = 0; section < MP_SECTIONS; section++)
        job->layout.hidden[section] = arguments->view && section != view;
    return 0;
}

static int choose_measure(const struct diff_arguments *arguments, struct diff_job *job)
{
    static const char *const names[] = {"time", "allocations", "bytes"};
    static const enum mp_metric metrics[] = {MP_METRIC_TIME, MP_METRIC_ALLOCATIONS,
                                             MP_METRIC_BYTES};
    int metric = choose("metric", arguments->metric, names, G_N_ELEMENTS(names));
    if (metric < 0)
        return MP_EXIT_USAGE;
    if (arguments->depth < 1)
        return mp_cli_misuse("diff", "--depth takes a number from 1 up, not %d", arguments->depth);
    job->request.metric = metrics[metric];
    job->request.query.criteria = &arguments->criteria;
    job->request.query.naming =
        (struct mp_naming){arguments->depth, (const char *const *)arguments->alloc_fns};
    return 0;
}

static int read_limit(const char *text, struct diff_job *job)
{
    if (!text)
        return 0;
    char *end = NULL;
    job->request.for_gate = true;
    job->limit_percent = g_ascii_strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(job->limit_percent) ||
        job->limit_percent < 0)
        return mp_cli_misuse("diff", "--fail-above takes a percentage such as 5, not '%s'", text);
    return 0;
}

static int apply_gate(const struct mp_diff *diff, double limit_percent)
{
    const struct mp_change *change = &diff->totals[diff->request->metric].change;
    const char *title = diff->totals[diff->request->metric].measure.title;
    double percent = mp_change_percent(change);
    if (percent <= limit_percent)
        return 0;
    double proven_percent = 100 * diff->significant_change / change->mean[MP_BEFORE];
    if (diff->significant_change <= 0 || proven_percent <= limit_percent) {
        fprintf(stderr,
                "memprof: warning: %s grew by %.3g%%, but noise could explain it; %s would tell\n",
                title, percent,
                diff->allows_for_drift ? "several runs a side" : "more or longer runs");
        return 0;
    }
    if (isfinite(percent))
        fprintf(stderr, "memprof: regression: %s grew by %.4g%%, and the limit is %g%%\n", title,
                proven_percent, limit_percent);
    else
        fprintf(stderr, "memprof: regression: %s grew from nothing\n", title);
    return EXIT_REGRESSION;
}

static int compare(const struct diff_arguments *arguments, int argc, char **argv)
{
    struct diff_job job = {.print = mp_diff_print_text};
    if (choose_measure(arguments, &job) || choose_output(arguments, &job) ||
        read_limit(arguments->fail_above, &job) || divide_captures(argc, argv, &job.request))
        return MP_EXIT_USAGE;
    for (const char *const *path = job.request.paths; *path; path++)
        mp_cli_await_capture(*path);
    struct mp_error err;
    struct mp_diff *diff = mp_diff_compare(&job.request, &err);
    if (!diff)
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    job.print(diff, &job.layout, stdout);
    bool written = (fflush(stdout) == 0 && !ferror(stdout)) ||
                   mp_fail(&err, NULL, "cannot write the comparison: %s", g_strerror(errno));
    if (job.print == mp_diff_print_csv)
        mp_diff_print_warnings(diff, stderr);
    int status = job.request.for_gate ? apply_gate(diff, job.limit_percent) : 0;
    mp_diff_free(diff);
    return written ? status : mp_cli_fail(MP_EXIT_FAILURE, &err);
}

int mp_cli_diff(int argc, char **argv)
{
    struct diff_arguments arguments = {.top = INT_MIN, .depth = MP_DEFAULT_DEPTH};
    int status = parse(&arguments, &argc, &argv) ? compare(&arguments, argc, argv) : MP_EXIT_USAGE;
    g_free(arguments.view);
    g_free(arguments.format);
    g_free(arguments.metric);
    g_free(arguments.fail_above);
    g_strfreev(arguments.alloc_fns);
    mp_criteria_clear(&arguments.criteria);
    return status;
}
