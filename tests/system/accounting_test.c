/* Shares are of all the user time, and whatever is missing is counted and has a cause. */
#include "service.h"

UNPRIVILEGED_SUITE(accounting);
SYSTEM_SUITE(accounting_as_root);

static const char UNSAMPLED[] = "[not sampled]";

static double percent_with(const json_t *report, const char *name)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(rows_of(report)); i++) {
        const json_t *row = json_array_get(rows_of(report), i);
        sum += row_matches(row, "name", name) ? number_at(row, "percent") : 0;
    }
    return sum;
}

static void check_brief_lives(const char *source, const char *arguments)
{
    struct profile profiled =
        profile(text("--source %s", source), text("lives-briefly %s", arguments));
    assert_status(profiled.outcome, 0);
    char *rest;
    double long_us = g_ascii_strtod(profiled.outcome.out, &rest),
           brief_us = g_ascii_strtod(rest, NULL);
    json_t *functions = view(profiled.capture, "functions");
    cr_assert_float_eq(percent_with(functions, "work_long"),
                       100e3 * long_us / number_at(meta_of(functions), "user_ns"), 8, "%s",
                       describe(functions));
    /* On a busy machine brief threads run between the ticks, where no signal can find them. */
    if (strcmp(source, "signal") == 0)
        return;
    double of_long = samples_with(functions, "name", "work_long");
    double of_brief = samples_with(functions, "name", "work_briefly");
    cr_assert_float_eq(of_long / (of_long + of_brief), long_us / (long_us + brief_us), 0.08, "%s",
                       describe(functions));
}

TEST_BOTH_SOURCES(accounting, threads_briefer_than_a_period_get_their_share)
{
    check_brief_lives(source, "threads 3000 500");
}

TEST_BOTH_SOURCES(accounting, processes_that_outlive_one_period_get_no_more_than_their_share)
{
    check_brief_lives(source, "processes 1000 1300");
}

/* The children's user time, from the second line of one call of `times`. */
static double children_seconds(const char *output, int call)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", 0);
    return g_ascii_strtod(strchr(lines[2 * call + 1], 'm') + 1, NULL);
}

TEST_BOTH_SOURCES(accounting, a_job_beside_short_processes_has_its_share_of_the_user_time)
{
    struct profile profiled = profile(text("--source %s", source),
                                      checkout_path("tests/targets/starts-short-processes.sh"));
    assert_status(profiled.outcome, 0);
    const char *times = profiled.outcome.out;
    json_t *processes = view(profiled.capture, "processes");
    double truth = 100e9 * (children_seconds(times, 1) - children_seconds(times, 0)) /
                   number_at(meta_of(processes), "user_ns");
    cr_assert_float_eq(percent_with(processes, "awk"), truth, 10, "%s", describe(processes));
    cr_assert_gt(percent_with(processes, "ls"), 0, "%s", describe(processes));

    double unsampled = number_at(meta_of(processes), "unsampled_percent");
    cr_assert_gt(unsampled, 10);
    const char *const whole[] = {"processes", "threads", "functions", "lines"};
    for (size_t i = 0; i < G_N_ELEMENTS(whole); i++) {
        json_t *report = view(profiled.capture, whole[i]);
        cr_assert_float_eq(percent_with(report, UNSAMPLED), unsampled, 0.01, "%s", whole[i]);
        cr_assert_float_eq(percent_with(report, ""), 100, 0.01, "%s", whole[i]);
    }
    const char *summary = run_ok("memprof report %s", profiled.capture).out;
    assert_contains(summary, "% not sampled");
    assert_contains(summary, UNSAMPLED);
    assert_contains(run_ok("memprof report %s --view stacks --tree top-down", profiled.capture).out,
                    UNSAMPLED);

    assert_contains(run_ok("memprof export %s --format folded", profiled.capture).out, UNSAMPLED);

    /* A filter leaves shares alone, unless they are to be relative. */
    cr_assert_float_eq(percent_with(view(profiled.capture, "processes --comm *awk"), ""),
                       percent_with(processes, "awk"), 0.01);
    cr_assert_float_eq(percent_with(view(profiled.capture, "processes --comm *awk --relative"), ""),
                       100, 0.01);
}

Test(accounting, children_too_brief_for_an_attached_collector_are_unsampled_time)
{
    need_source("timer");
    write_file("loop", "while :; do follows-steps; done");
    struct process *shell = start("sh loop");
    run_ok("memprof record -q -o capture --duration 2s --pid %d", pid_of(shell));
    json_t *report = view("capture", "processes");
    cr_assert_gt(percent_with(report, UNSAMPLED), 50, "%s", describe(report));
}

static void assert_all_sampled(const char *capture)
{
    /* A hypervisor can take tens of milliseconds, unseen. The pauses are at least half of the run.
     */
    json_t *report = view(capture, "functions");
    cr_assert_gt(number_at(meta_of(report), "samples"), 0);
    cr_assert_lt(percent_with(report, UNSAMPLED), 40, "%s", describe(report));
}

TEST_BOTH_SOURCES(accounting, time_that_was_paused_is_not_missing)
{
    assert_all_sampled(
        profile(text("--source %s --paused", source), "uses-header start-and-stop").capture);

    struct process *daemon = start_daemon(text("--source %s --paused", source));
    struct process *target =
        start_steps("make use use say:ready await:go use say:used await:on use use");
    WAIT_UNTIL(target, file_exists("ready"));
    run_ok("memprof ctl start");
    write_file("go", "");
    WAIT_UNTIL(target, file_exists("used"));
    run_ok("memprof ctl stop");
    write_file("on", "");
    assert_succeeds(target);
    stop_daemon(daemon);
    assert_all_sampled("capture");
}

Test(accounting, a_section_has_its_samples_however_brief)
{
    need_source("faults");
    struct profile profiled = profile("--source faults --paused", "uses-header brief-sections");
    cr_assert_eq(samples_with(view(profiled.capture, "objects"), "name", "pages_in_sections"), 20);
}

TEST_BOTH_SOURCES(accounting, several_processes_are_recorded_in_2_gib_of_address_space)
{
    write_file("jobs", "ulimit -s 8192; for i in 1 2 3 4; do follows-steps make idle-threads:8 "
                       "thread-uses & done; wait");
    run_ok("prlimit --as=%lld --stack=%d memprof run -q --source %s -o capture sh jobs", 2LL << 30,
           1 << 30, source);
    cr_assert_eq(sampled_processes("capture", "follows-steps"), 4);
    cr_assert_geq(samples_in("capture", "make_first"), 100);
    cr_assert_eq(losses("capture", "processes"), 0);
}

static void assert_gate_refuses(const char *capture, const char *cause)
{
    struct outcome gate =
        run("memprof diff %s %s --metric allocations --fail-above 5", capture, capture);
    assert_status(gate, 1);
    assert_contains(gate.err, cause);
}

/* The limit leaves the daemon room to run, but not for this program's threads. */
Test(accounting, a_process_without_room_in_the_collector_is_counted_with_the_cause)
{
    need_source("signal");
    struct process *daemon = start_daemon("--source signal");
    assert_succeeds(start_steps("make use"));
    WAIT_UNTIL(daemon, samples_in("capture", "make_first") > 0);
    run_ok("prlimit --pid %d --as=%" G_GINT64_FORMAT, pid_of(daemon),
           (status_number(pid_of(daemon), "VmSize") << 10) + (32 << 20));
    assert_succeeds(start_steps("idle-threads:500 make use"));
    stop_daemon(daemon);
    cr_assert_eq(losses("capture", "processes"), 1);
    assert_warned("capture", "ulimit -v");
    assert_gate_refuses("capture", "could not be followed");
}

Test(accounting_as_root, a_refused_process_is_counted_once)
{
    need_root("change user");
    need_source("timer");
    run_ok("chmod 755 .");
    struct process *daemon = start_daemon("--source timer --allow-user 12345");
    assert_succeeds(start_steps("make become:65534 fork-and-use"));
    stop_daemon(daemon);
    cr_assert_eq(losses("capture", "processes"), 1);
}

Test(accounting, the_gate_refuses_allocation_counts_that_are_too_low)
{
    assert_gate_refuses(profile("--max-memory 16M", "follows-steps hoard:2000000 make use").capture,
                        "--max-memory");
    assert_gate_refuses(profile("", "brings-own-malloc").capture, "malloc of its own");
}

Test(accounting, lost_faults_have_a_row_and_a_remedy_that_the_source_accepts)
{
    need_source("faults");
    struct process *daemon = start_daemon("--source faults");
    struct process *target =
        start_steps("say:ready await:go touch-pages:40000 say:used await:resumed");
    freeze_daemon_until(daemon, target, "used");
    assert_succeeds(target);
    stop_daemon(daemon);
    json_t *report = view("capture", "functions");
    cr_assert_gt(percent_with(report, UNSAMPLED), 50, "%s", describe(report));
    cr_assert(has_warning(report, "--period") && !has_warning(report, "--frequency"), "%s",
              describe(report));
}

Test(accounting, the_headline_keeps_lost_allocation_records_apart_from_samples)
{
    struct process *daemon = start_daemon("--paused");
    struct process *target = start_steps("say:ready await:go flood:100000 say:used await:resumed");
    freeze_daemon_until(daemon, target, "used");
    assert_succeeds(target);
    stop_daemon(daemon);
    cr_assert_gt(losses("capture", "hook_records"), 1);
    const char *report = run_ok("memprof report capture").out;
    assert_contains(report, "samples, 0 lost; ");
    assert_contains(report, " allocation records lost\n");
}

Test(accounting, unsampled_threads_have_their_cause)
{
    need_source("timer");
    need_machine_alone();
    run_ok("prlimit --nofile=128 memprof run -q --source timer -o descriptors follows-steps "
           "idle-threads:60 make use");
    cr_assert_gt(losses("descriptors", "threads"), 0);
    assert_warned("descriptors", "ran out of descriptors");

    run_ok(
        "prlimit --sigpending=0 memprof run -q --source signal -o timers follows-steps make use");
    cr_assert_eq(losses("timers", "threads"), 1);
    assert_warned("timers", "could not create a timer");
}

TEST_BOTH_SOURCES(accounting, the_summary_says_when_memprof_itself_takes_much_time)
{
    const char *warning = "memprof's own code took";
    assert_contains(run_ok("memprof run --source %s follows-steps flood:20000000", source).err,
                    warning);
    cr_assert_null(
        strstr(run_ok("memprof run --source %s follows-steps make use", source).err, warning));
}

Test(accounting, threads_of_a_static_program_keep_the_names_that_they_set_at_once)
{
    need_source("timer");
    struct profile profiled = profile("--source timer", "names-its-threads");
    assert_status(profiled.outcome, 0);
    cr_assert_eq(
        query_number(profiled.capture,
                     "SELECT count(DISTINCT thread) FROM samples WHERE thread LIKE 'worker_'"),
        4);
}
