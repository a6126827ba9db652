/* cmd_try.c: `memprof try`, which times a command with and without changes to its memory. */
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/report_options.h"
#include "record/target.h"
#include "try/printed_figure.h"
#include "try/trial_output.h"
#include "util/units.h"

#include <errno.h>
#include <sys/stat.h>

enum { DEFAULT_BUDGET_SECONDS = 60, DEFAULT_EXTRA_SECONDS = 40, PROGRESS_STEPS = 1000 };

struct try_arguments {
    char **changes, **objects, **ignored;
    char *budget, *format, *prepare, *metric;
    gboolean higher_is_better;
};

struct try_progress {
    struct mp_progress line;
    char label[64];
};

static void show_stage(void *context, const char *text)
{
    mp_progress_finish(&((struct try_progress *)context)->line);
    mp_cli_say("%s", text);
}

static void show_run(void *context, unsigned runs, double fraction)
{
    struct try_progress *progress = context;
    g_snprintf(progress->label, sizeof progress->label, runs ? "run %u" : "profiling", runs + 1);
    /* The next call may be long in coming. */
    progress->line.next_draw_us = 0;
    mp_progress_update(&progress->line, (uint64_t)(MIN(fraction, 0.99) * PROGRESS_STEPS),
                       fraction > 0 ? PROGRESS_STEPS : 0);
}

static int read_changes(char **values, uint32_t *changes)
{
    for (; values && *values; values++) {
        g_auto(GStrv) names = g_strsplit(**values ? *values : " ", ",", 0);
        for (char **name = names; *name; name++) {
            int change = mp_cli_choose("change", g_strstrip(*name), mp_change_names);
            if (change < 0)
                return MP_EXIT_USAGE;
            *changes |= 1U << change;
        }
    }
    return 0;
}

static int read_budget(const char *text, double *seconds)
{
    uint64_t ns = 0;
    struct mp_error err;
    if (text && !mp_parse_duration(text, &ns, &err))
        return mp_cli_misuse("--budget: %s; %s", err.message,
                             err.remedy ? err.remedy : "give seconds");
    *seconds = text ? (double)ns / 1e9 : DEFAULT_BUDGET_SECONDS;
    return 0;
}

static int read_patterns(const struct try_arguments *arguments, struct mp_trial_options *options)
{
    struct mp_error err;
    if (arguments->higher_is_better && !arguments->metric)
        return mp_cli_misuse("--higher-is-better needs --metric");
    if (arguments->metric &&
        (options->metric = mp_output_pattern("--metric", arguments->metric, &err)) == NULL)
        return mp_cli_misuse("%s", err.message);
    for (char **text = arguments->ignored; text && *text; text++) {
        GRegex *pattern = mp_output_pattern("--ignore-output", *text, &err);
        if (!pattern)
            return mp_cli_misuse("%s", err.message);
        g_ptr_array_add(options->ignored_lines, pattern);
    }
    return 0;
}

static bool can_repeat(char **command, struct mp_error *err)
{
    struct mp_target target;
    bool found = mp_target_find(&target, command[0], err);
    mp_target_close(&target);
    for (char **word = command + 1; found && *word; word++) {
        const char *path = strstr(*word, "/dev/fd/");
        path = path ? path : strstr(*word, "/proc/self/fd/");
        struct stat status;
        if (path && !g_str_has_suffix(path, "/0") && !g_str_has_suffix(path, "/1") &&
            !g_str_has_suffix(path, "/2") && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
            return mp_fail(err, "use a file, or put the whole command in bash -c '...'",
                           "%s is a pipe, which would serve only the first run", path);
    }
    return found;
}

static int run_trial(struct mp_trial_options *options, const struct mp_format *format)
{
    struct mp_error err;
    if (!can_repeat(options->command, &err))
        return mp_cli_fail(&err);
    mp_cli_say("this runs %s many times, for about %.0f s, or as long as a verdict needs; "
               "Ctrl-C prints what is known",
               options->command[0], options->budget_seconds);
    struct try_progress progress = {0};
    mp_progress_start(&progress.line, progress.label);
    options->context = &progress;
    struct mp_trial trial;
    bool ok = mp_trial_run(&trial, options, &err);
    mp_progress_finish(&progress.line);
    mp_cli_ignore_write_signals();
    if (ok || trial.plain->figures->len > 2)
        mp_trial_print(&trial, format, stdout);
    if (fflush(stdout) != 0 || ferror(stdout))
        ok = mp_fail(&err, NULL, "cannot write the results: %s", g_strerror(errno));
    int status = !ok ? mp_cli_fail(&err) : trial.interruption ? 128 + trial.interruption : 0;
    mp_trial_clear(&trial);
    return status;
}

static int start(const struct try_arguments *arguments, char **command)
{
    static const char *const formats[] = {"text", "json", NULL};
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    struct mp_trial_options options = {command,
                                       .objects = arguments->objects,
                                       .extra_seconds =
                                           arguments->budget ? 0 : DEFAULT_EXTRA_SECONDS,
                                       .prepare = arguments->prepare,
                                       .higher_is_better = arguments->higher_is_better,
                                       .ignored_lines = patterns,
                                       .on_stage = show_stage,
                                       .on_run = show_run};
    int format = mp_cli_choose("format", arguments->format, formats);
    int status = MP_EXIT_USAGE;
    if (format >= 0 && !read_changes(arguments->changes, &options.changes) &&
        !read_budget(arguments->budget, &options.budget_seconds) &&
        !read_patterns(arguments, &options))
        status = command[0] ? run_trial(&options, format ? &mp_json_format : &mp_text_format)
                            : mp_cli_misuse("no command to time; try 'memprof try ./app'");
    g_clear_pointer(&options.metric, g_regex_unref);
    return status;
}

int mp_cli_try(int argc, char **argv)
{
    struct try_arguments arguments = {0};
    const GOptionEntry entries[] = {
        {"change", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments.changes,
         "Repeatable: huge-pages, pool, pad, stagger, keep-pages, interleave, local or allocator",
         "NAME"},
        {"object", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments.objects,
         "Change the objects with this name or shell pattern; repeatable", "PATTERN"},
        {"budget", 0, 0, MP_OPTION_TEXT, &arguments.budget,
         "Take about this long, or as long as a verdict needs (default: 60)", "SECONDS"},
        {"prepare", 0, 0, MP_OPTION_TEXT, &arguments.prepare,
         "Run this shell command before each run, untimed", "COMMAND"},
        {"metric", 0, 0, MP_OPTION_TEXT, &arguments.metric,
         "In place of the clock, use the number at this regular expression in the output",
         "PATTERN"},
        {"higher-is-better", 0, 0, G_OPTION_ARG_NONE, &arguments.higher_is_better,
         "The metric is a rate, not a time", NULL},
        {"ignore-output", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments.ignored,
         "Let lines that match this regular expression differ; repeatable", "PATTERN"},
        {"format", 0, 0, MP_OPTION_TEXT, &arguments.format, "text (default) or json", "NAME"},
        {0}};
    GOptionContext *context = mp_cli_new_context(
        "[--] COMMAND [ARG...]",
        "Profiles a command, then times it with and without the changes that its advice\n"
        "suggests. The program is not edited, but it runs many times.\n\n"
        "  memprof try -- ./app input.txt\n"
        "  memprof try --change pool --object make_node -- ./app\n"
        "  memprof try --prepare 'rm -f out.db' -- ./load out.db\n"
        "  memprof try --metric '([0-9.]+) requests' --higher-is-better -- ./load-test");
    g_option_context_set_strict_posix(context, TRUE);
    bool parsed = mp_cli_parse(context, entries, &argc, &argv);
    int status = parsed ? start(&arguments, argv + 1) : MP_EXIT_USAGE;
    mp_cli_free_options(entries, &(struct mp_criteria){0});
    return status;
}
