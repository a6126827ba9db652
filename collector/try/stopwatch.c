#include "try/stopwatch.h"

#include "try/printed_figure.h"
#include "util/installed_files.h"
#include "util/units.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LIMIT_FACTOR = 10,
    LIMIT_MARGIN_SECONDS = 10,
    LEAST_AGREEING_RUNS = 4, /* two plain runs may agree by chance */
    UNIT_LETTERS = 3,        /* so that a plural is the same unit */
};
static const double scarce_memory = 0.05, least_useful_seconds = 0.02;
static const char stateful[] = "if a run changes what the next one finds, undo that with --prepare";

bool mp_stopwatch_open(struct mp_stopwatch *watch, struct mp_trial *trial, const char *folder,
                       struct mp_error *err)
{
    *watch = (struct mp_stopwatch){trial, mp_runner_open(folder, err), .least_available = 1};
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++)
        watch->checks[stream] =
            mp_output_check_new(trial->options->ignored_lines, trial->options->metric);
    return watch->runner != NULL;
}

void mp_stopwatch_close(struct mp_stopwatch *watch)
{
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++)
        mp_output_check_free(watch->checks[stream]);
    mp_run_clear(&watch->first_plain);
    mp_runner_close(watch->runner);
}

G_GNUC_PRINTF(2, 3)
static void warn(struct mp_stopwatch *watch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(watch->trial->warnings, text, g_str_equal, NULL))
        g_ptr_array_add(watch->trial->warnings, g_steal_pointer(&text));
}

static bool prepare(struct mp_stopwatch *watch, struct mp_error *err)
{
    const char *words[] = {"/bin/sh", "-c", watch->trial->options->prepare, NULL};
    struct mp_run_request request = {(char **)words, .is_preparation = true};
    struct mp_run run = {0};
    bool ok = !words[2] || mp_runner_run(watch->runner, &request, &run, err);
    if (ok && run.end == MP_RUN_ENDED && run.status != 0) {
        g_autofree char *end = mp_run_describe_end(&run);
        ok = mp_fail(err, "add '|| true' to it if that does not matter", "--prepare %s", end);
    }
    mp_run_clear(&run);
    return ok;
}

/* A VM may hand its free memory to its host, and then pays many times over for a first touch. That
 * falls on some runs and not on others, and most on huge pages. So before each run, as much memory
 * as the plain program is known to use is touched and freed. */
static void warm_free_memory(const struct mp_run *plain)
{
    size_t bytes = MIN(plain->pages.anonymous, plain->peak_bytes);
    volatile char *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    madvise((void *)memory, bytes, MADV_HUGEPAGE);
    for (size_t offset = 0; offset < bytes; offset += MP_PAGE_BYTES)
        memory[offset] = 1;
    munmap((void *)memory, bytes);
}

static bool run_command(struct mp_stopwatch *watch, const struct mp_run_request *request,
                        struct mp_run *run, struct mp_error *err)
{
    struct mp_trial *trial = watch->trial;
    *run = (struct mp_run){0};
    do {
        mp_run_clear(run);
        watch->attempt_seconds = mp_runner_seconds(watch->runner);
        trial->options->on_run(
            trial->options->context, trial->runs,
            watch->expected_seconds > 0 ? watch->attempt_seconds / watch->expected_seconds : 0);
        if (!prepare(watch, err))
            return false;
        warm_free_memory(&watch->first_plain);
        if (!mp_runner_run(watch->runner, request, run, err))
            return false;
        trial->runs += run->end != MP_RUN_INTERRUPTED;
    } while (run->was_suspended && run->end != MP_RUN_INTERRUPTED);
    trial->interruption = mp_runner_interruption(watch->runner);
    if (run->left_processes && run->end == MP_RUN_ENDED)
        warn(watch, "the command left processes running, which were ended and not timed; to time "
                    "them, have it wait for them");
    return true;
}

/* In a process of its own, since a child's peak memory starts at its parent's size. */
bool mp_stopwatch_profile(struct mp_stopwatch *watch, const char *capture_path,
                          struct mp_error *err)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, mp_own_program(), "run", "-q", "-o", capture_path, "--force",
                            "--", NULL);
    g_strv_builder_addv(builder, (const char **)watch->trial->options->command);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    struct mp_run run;
    bool ok = run_command(watch, &(struct mp_run_request){.words = words}, &run, err);
    watch->status = run.status;
    if (ok && run.end == MP_RUN_ENDED && access(capture_path, F_OK) != 0) {
        g_autofree char *line = mp_run_output_last_line(&run.outputs[MP_STANDARD_ERROR]);
        const char *own = line && g_str_has_prefix(line, "memprof: ") ? strchr(line, ' ') : NULL;
        ok = mp_fail(err, own ? NULL : "see what 'memprof run' says of it", "%s",
                     own ? own + 1 : "the command could not be profiled");
    } else if (ok && run.end == MP_RUN_ENDED && run.status != 0) {
        g_autofree char *end = mp_run_describe_end(&run);
        warn(watch, "the command's first run %s", end);
    }
    mp_run_clear(&run);
    return ok;
}

/* Returns what is wrong, as the end of a sentence; NULL if there is a figure. */
static char *read_figure(struct mp_trial *trial, const struct mp_run *run, double *figure)
{
    struct mp_printed_figure printed = {.value = run->seconds, .unit = "s"};
    const GRegex *metric = trial->options->metric;
    if (metric && !mp_printed_figure_read(metric, &run->outputs[MP_STANDARD_OUTPUT], &printed) &&
        !mp_printed_figure_read(metric, &run->outputs[MP_STANDARD_ERROR], &printed)) {
        g_autofree char *line = mp_run_output_last_line(&run->outputs[MP_STANDARD_OUTPUT]);
        g_autofree char *end = mp_run_describe_end(run);
        return g_strdup_printf("printed no number that --metric '%s' clearly points to; its last "
                               "line is '%s', and it %s",
                               g_regex_get_pattern(metric), line ? line : "", end);
    }
    if (!(printed.value > 0) || isinf(printed.value))
        return g_strdup_printf("printed %g for --metric, which must be above 0", printed.value);
    if (trial->plain->figures->len == 0)
        g_strlcpy(trial->unit, printed.unit, sizeof trial->unit);
    if (strncmp(printed.unit, trial->unit, UNIT_LETTERS) != 0)
        return g_strdup_printf("printed its figure in '%s', and at first in '%s'", printed.unit,
                               trial->unit);
    *figure = printed.value;
    return NULL;
}

static char *compare_outputs(const struct mp_stopwatch *watch, const struct mp_run *run)
{
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++) {
        g_autofree char *how =
            mp_output_check_compare(watch->checks[stream], &run->outputs[stream]);
        if (how)
            return g_strdup_printf("its %s %s; if that is harmless, use --ignore-output",
                                   stream == MP_STANDARD_OUTPUT ? "output" : "standard error", how);
    }
    return NULL;
}

/* A later plain run may show that the difference was none of the change's doing. */
static void review_odd_runs(struct mp_stopwatch *watch)
{
    for (guint i = 0; i < watch->trial->variants->len; i++) {
        struct mp_variant *variant = watch->trial->variants->pdata[i];
        if (!variant->odd_run.outputs->head)
            continue;
        g_free(variant->failure);
        variant->failure = compare_outputs(watch, &variant->odd_run);
        if (!variant->failure)
            mp_run_clear(&variant->odd_run);
    }
}

static void check_first_plain(struct mp_stopwatch *watch, const struct mp_run *run)
{
    double profiled_seconds = watch->trial->choice.cpu_seconds;
    if (profiled_seconds > fmax(LIMIT_FACTOR * run->cpu_seconds, 1))
        warn(watch, "the command used %.1f s of CPU time at first, and then only %.2f s; %s",
             profiled_seconds, run->cpu_seconds, stateful);
    else if (run->seconds < least_useful_seconds && !watch->trial->options->metric)
        warn(watch,
             "a run is so short that loading a library shows in its time; give it more work");
}

static bool judge_plain(struct mp_stopwatch *watch, const struct mp_run *run, double *figure,
                        struct mp_error *err)
{
    bool is_first = watch->trial->plain->figures->len == 0;
    if (run->status != watch->status && !(is_first && run->status == 0)) {
        g_autofree char *end = mp_run_describe_end(run);
        return mp_fail(err, stateful, "unlike its earlier run, the unchanged command %s", end);
    }
    g_autofree char *fault = read_figure(watch->trial, run, figure);
    if (fault)
        return mp_fail(err, "a group marks the number, as in '([0-9.]+) requests'",
                       "the command %s", fault);
    if (is_first)
        check_first_plain(watch, run);
    watch->status = run->status;
    watch->longest_seconds = fmax(watch->longest_seconds, run->seconds);
    watch->least_available = fmin(watch->least_available, run->least_available);
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++) {
        if (!mp_output_check_learn(watch->checks[stream], &run->outputs[stream]))
            warn(watch, "the output is long, and differs between plain runs, so only its first and "
                        "last lines were compared");
    }
    review_odd_runs(watch);
    return true;
}

static char *find_failure(struct mp_stopwatch *watch, const struct mp_run *run, double *figure)
{
    if (run->end == MP_RUN_TOO_LONG)
        return g_strdup_printf("it was stopped after %.0f s; the plain program takes up to %.1f s",
                               run->seconds, watch->longest_seconds);
    if (run->end == MP_RUN_TOO_LARGE)
        return g_strdup_printf("it was stopped at %s, as the machine was running out of memory",
                               mp_spell_bytes(run->peak_bytes).text);
    g_autofree char *fault = run->status != watch->status ? mp_run_describe_end(run)
                                                          : read_figure(watch->trial, run, figure);
    return fault ? g_strconcat("it ", fault, NULL) : NULL;
}

/* May take over the run. */
static bool judge_changed(struct mp_stopwatch *watch, struct mp_variant *variant,
                          struct mp_run *run, double *figure, struct mp_error *err)
{
    struct mp_trial *trial = watch->trial;
    if ((variant->failure = find_failure(watch, run, figure)) != NULL)
        return true;
    g_autofree char *no_effect =
        variant->figures->len ? NULL : mp_variant_check_effect(variant, run, &watch->first_plain);
    if (no_effect) {
        const struct mp_proposal *proposal = mp_variant_proposal(variant, 0);
        mp_skipped_changes_add(trial->choice.skipped, proposal->change, proposal->object,
                               no_effect);
        variant->is_skipped = true;
        *figure = NAN;
        return true;
    }
    if ((variant->failure = compare_outputs(watch, run)) == NULL)
        return true;
    variant->odd_run = *run;
    memset(run->outputs, 0, sizeof run->outputs);
    do {
        if (!mp_stopwatch_measure(watch, trial->plain, &(double){0}, err))
            return false;
    } while (variant->failure && trial->plain->figures->len < LEAST_AGREEING_RUNS &&
             !trial->interruption);
    if (trial->plain->figures->len < 2)
        g_clear_pointer(&variant->failure, g_free);
    return true;
}

bool mp_stopwatch_measure(struct mp_stopwatch *watch, struct mp_variant *variant, double *figure,
                          struct mp_error *err)
{
    bool is_plain = variant == watch->trial->plain, is_first = variant->figures->len == 0;
    struct mp_run_request request = {
        watch->trial->options->command,
        is_first ? variant->checking_environment : variant->environment,
        .watched = is_first ? variant->watched : 0,
        .limit_seconds =
            is_plain ? 0 : LIMIT_FACTOR * watch->longest_seconds + LIMIT_MARGIN_SECONDS,
        .least_available = is_plain ? 0 : fmin(scarce_memory, watch->least_available / 2),
    };

    struct mp_run run;
    *figure = NAN;
    bool ok = run_command(watch, &request, &run, err);
    double cost_seconds = mp_runner_seconds(watch->runner) - watch->attempt_seconds,
           peak = (double)run.peak_bytes;
    if (ok && run.end != MP_RUN_INTERRUPTED)
        ok = is_plain ? judge_plain(watch, &run, figure, err)
                      : judge_changed(watch, variant, &run, figure, err);
    if (ok && !isnan(*figure)) {
        g_array_append_val(variant->figures, *figure);
        g_array_append_val(variant->peak_bytes, peak);
        variant->cost_seconds += (cost_seconds - variant->cost_seconds) / variant->figures->len;
    }
    if (is_plain && is_first)
        watch->first_plain = run;
    else
        mp_run_clear(&run);
    return ok;
}
