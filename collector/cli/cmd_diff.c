/* cmd_diff.c: `memprof diff`, which compares captures and can fail a build on a regression. */
#include "cli/command.h"
#include "cli/report_options.h"
#include "report/diff/diff_output.h"

#include <errno.h>
#include <math.h>

enum { EXIT_REGRESSION = 3, DEFAULT_TOP_IN_TEXT = 10 };

/* GLib would not keep the position of --vs among the operands, so this operand replaces it. */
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
    struct mp_diff_output_options output;
    double limit_percent;
};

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
        return mp_cli_misuse("give two captures, or several with one --vs between the "
                             "earlier and the later ones");
    return 0;
}

static int choose_output(const struct diff_arguments *arguments, struct diff_job *job)
{
    const struct mp_format *format = mp_cli_choose_format(arguments->format, NULL);
    int view = format ? mp_cli_choose("view", arguments->view, mp_section_names) : -1;
    if (view < 0)
        return MP_EXIT_USAGE;
    if (arguments->top < 0 && arguments->top != INT_MIN)
        return mp_cli_misuse("--top takes a number from 0 up, not %d", arguments->top);
    if (view == MP_SECTION_FUNCTIONS && job->request.metric != MP_METRIC_TIME)
        return mp_cli_misuse("--view functions applies only to --metric time");
    int default_top = format == &mp_text_format ? DEFAULT_TOP_IN_TEXT : 0;
    job->output.format = format;
    job->output.top = arguments->top >= 0 ? arguments->top : default_top;
    for (int section = 0; section < MP_SECTIONS; section++)
        job->output.hidden[section] = arguments->view && section != view;
    return 0;
}

static int choose_metric(const struct diff_arguments *arguments, struct diff_job *job)
{
    static const char *const names[] = {"time", "allocations", "bytes", NULL};
    static const enum mp_metric metrics[] = {MP_METRIC_TIME, MP_METRIC_ALLOCATIONS,
                                             MP_METRIC_BYTES};
    int metric = mp_cli_choose("metric", arguments->metric, names);
    if (metric < 0)
        return MP_EXIT_USAGE;
    if (arguments->depth < 1)
        return mp_cli_misuse("--depth takes a number from 1 up, not %d", arguments->depth);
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
        return mp_cli_misuse("--fail-above takes a percentage such as 5, not '%s'", text);
    return 0;
}

/* Explains any verdict but a pass, and returns the exit status. */
static int report_gate(const struct mp_diff *diff, double limit_percent)
{
    const char *title = diff->total->info->title;
    double percent = mp_change_percent(&diff->total->change), significant_percent = 0;
    enum mp_gate_verdict verdict = mp_diff_gate(diff, limit_percent, &significant_percent);
    if (verdict == MP_GATE_UNSURE)
        mp_cli_say("warning: %s grew by %.3g%%, but noise could explain it; %s would tell", title,
                   percent, diff->allows_for_drift ? "several runs a side" : "more or longer runs");
    else if (verdict == MP_GATE_FAILED && isfinite(percent))
        mp_cli_say("regression: %s grew by %.4g%%, and the limit is %g%%", title,
                   significant_percent, limit_percent);
    else if (verdict == MP_GATE_FAILED)
        mp_cli_say("regression: %s grew from nothing", title);
    return verdict == MP_GATE_FAILED ? EXIT_REGRESSION : 0;
}

static int compare(const struct diff_arguments *arguments, int argc, char **argv)
{
    struct diff_job job = {0};
    if (choose_metric(arguments, &job) || choose_output(arguments, &job) ||
        read_limit(arguments->fail_above, &job) || divide_captures(argc, argv, &job.request))
        return MP_EXIT_USAGE;
    for (const char *const *path = job.request.paths; *path; path++)
        mp_cli_await_capture(*path);
    struct mp_error err;
    struct mp_diff *diff = mp_diff_compare(&job.request, &err);
    if (!diff)
        return mp_cli_fail(&err);
    mp_diff_print(diff, &job.output, (struct mp_streams){stdout, stderr});
    bool written = (fflush(stdout) == 0 && !ferror(stdout)) ||
                   mp_fail(&err, NULL, "cannot write the comparison: %s", g_strerror(errno));
    int status = job.request.for_gate ? report_gate(diff, job.limit_percent) : 0;
    mp_diff_free(diff);
    return written ? status : mp_cli_fail(&err);
}

int mp_cli_diff(int argc, char **argv)
{
    struct diff_arguments arguments = {.top = INT_MIN, .depth = MP_DEFAULT_DEPTH};
    const GOptionEntry entries[] = {
        {"vs", 0, 0, G_OPTION_ARG_NONE, &arguments.divided,
         "Put between several captures before and several after", NULL},
        {"metric", 0, 0, MP_OPTION_TEXT, &arguments.metric, "time (default), allocations or bytes",
         "NAME"},
        {"fail-above", 0, 0, MP_OPTION_TEXT, &arguments.fail_above,
         "Exit with 3 if the total grew by more than this, and more than noise", "PERCENT"},
        {"view", 0, 0, MP_OPTION_TEXT, &arguments.view, "objects or functions (default: both)",
         "NAME"},
        {"format", 0, 0, MP_OPTION_TEXT, &arguments.format, "text (default), json or csv", "NAME"},
        {"top", 0, 0, G_OPTION_ARG_INT, &arguments.top,
         "Give N rows of each; 0 for all (default in text: 10)", "N"},
        {"depth", 0, 0, G_OPTION_ARG_INT, &arguments.depth,
         "Frames that tell sites apart (default: 2)", "N"},
        mp_cli_alloc_fn_option(&arguments.alloc_fns),
        {0},
    };
    GOptionContext *context = mp_cli_new_context(
        "BEFORE... [--vs] AFTER...",
        "Shows what changed, per object and function, between two builds or runs.\n"
        "With several captures a side, the noise between runs counts too.\n\n"
        "  memprof diff before.memprof after.memprof\n"
        "  memprof diff old-*.memprof --vs new-*.memprof --fail-above 5\n"
        "  memprof diff before.memprof after.memprof --metric allocations --fail-above 0");
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--vs") == 0)
            argv[i] = divider;
    }
    bool parsed = mp_cli_parse_with_filters(context, entries, &arguments.criteria, &argc, &argv);
    int status = parsed ? compare(&arguments, argc, argv) : MP_EXIT_USAGE;
    mp_cli_free_options(entries, &arguments.criteria);
    return status;
}
