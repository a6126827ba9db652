/* Traces compute what the CPU does, and leave the program alone. */
#include "scenario.h"

#include <stdio.h>

SYSTEM_SUITE(tracer);

static void check_stepping(struct outcome outcome, long least_instructions, long least_states)
{
    assert_status(outcome, 0);
    g_auto(GStrv) counts =
        g_regex_split_simple("\\D+", strstr(outcome.err, "stepped: ") ?: "", 0, 0);
    cr_assert(g_strv_length(counts) == 5 &&
                  g_ascii_strtoll(counts[2], NULL, 10) >= least_instructions &&
                  g_ascii_strtoll(counts[3], NULL, 10) >= least_states,
              "%s", outcome.err);
}

Test(tracer, random_instructions_do_as_when_single_stepped)
{
    skip_second_pass();
    check_stepping(run("steps-random-code 1 20000"), 15000, 15000);
}

static void step_through(const char *line)
{
    check_stepping(run("env TRACES=25 LD_PRELOAD=%s %s",
                       checkout_path("build/targets/steps-real-code.so"), line),
                   5000, 3);
}

Test(tracer, real_programs_do_as_when_single_stepped)
{
    skip_second_pass();
    need_program("sqlite3");
    need_program("/usr/bin/python3");
    step_through(sqlite_workload());
    step_through(text("/usr/bin/python3 %s", checkout_path("tests/workloads/dicts.py")));
}

static struct profile tempt(const char *source, const char *scenario)
{
    struct profile run =
        profile(text("--source %s", source), text("tempts-the-tracer %s", scenario));
    assert_status(run.outcome, 0);
    if (g_str_has_prefix(run.outcome.out, "no "))
        cr_skip_test("this kernel has %s", run.outcome.out);
    return run;
}

static void check_timed(const char *source, const char *scenario)
{
    const char *capture = tempt(source, scenario).capture;
    cr_assert_gt(query_number(capture, "SELECT count(*) FROM timed_access"), 0, "%s", scenario);
}

static void check_untimed(const char *source, const char *scenario, const char *cause)
{
    json_t *report = view(tempt(source, scenario).capture, "objects");
    cr_assert(has_warning(report, cause), "%s", describe(report));
    cr_assert_str_eq(string_at(meta_of(report), "waiting_method"), "estimated");
}

TEST_BOTH_SOURCES(tracer, no_page_is_made_resident)
{
    check_timed(source, "fresh-pages");
    check_timed(source, "file-pages");
}

Test(tracer, a_userfaultfd_hears_nothing)
{
    check_timed("signal", "userfault-pages");
}

TEST_BOTH_SOURCES(tracer, a_trace_goes_past_memory_that_was_never_written)
{
    const char *capture = tempt(source, "unset-flag").capture;
    cr_assert_gt(query_number(capture, "SELECT total(accesses) FROM timed_access"), 500);
}

Test(tracer, memory_may_vanish_under_a_trace)
{
    check_timed("signal", "vanishing-pages");
}

Test(tracer, the_programs_traps_are_not_run_early)
{
    tempt("signal", "traps");
}

TEST_BOTH_SOURCES(tracer, the_programs_signal_stacks_are_left_alone)
{
    static const char *const scenarios[] = {
        "shared", "released", "local", "kept-frame", "flag-without-stack", "blocked-by-context"};
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++)
        assert_status(
            profile(text("--source %s", source), text("shares-signal-stacks %s", scenarios[i]))
                .outcome,
            0);
}

Test(tracer, a_program_that_takes_the_signal_is_left_untimed)
{
    need_source("timer");
    check_untimed("timer", "own-handler", "it handles SIGURG itself");
    check_untimed("timer", "handler-among-threads", "it handles SIGURG itself");
    check_untimed("timer", "handler-by-syscall", "it handles SIGURG itself");
    check_untimed("timer", "handler-without-libc", "by raw system calls");
}

/* The collection can begin only once SIGURG has preempted the endless loop. */
TEST_BOTH_SOURCES(tracer, go_keeps_its_signal)
{
    skip_second_pass();
    need_program("go");
    write_file("spins.go", "package main\n"
                           "import \"C\"\n"
                           "import (\"runtime\"; \"time\")\n"
                           "func main() {\n"
                           "    go func() { for {} }()\n"
                           "    time.Sleep(time.Second / 2)\n"
                           "    runtime.GC()\n"
                           "}\n");
    run_ok("env GOCACHE=%s/cache go build -o spins spins.go", g_get_current_dir());
    struct profile run = profile(text("--source %s", source), "./spins");
    assert_status(run.outcome, 0);
    json_t *report = view(run.capture, "objects");
    cr_assert(has_warning(report, "SIGURG"), "%s", describe(report));
}

Test(tracer, a_program_that_may_not_make_code_is_left_untimed)
{
    check_untimed("signal", "no-new-code", "it may not make code");
}

Test(tracer, turned_off_it_installs_no_handler)
{
    need_source("timer");
    struct profile run = profile("--source timer --no-timed-loads", "tempts-the-tracer untouched");
    assert_status(run.outcome, 0);
    json_t *report = view(run.capture, "objects");
    cr_assert_str_eq(string_at(meta_of(report), "waiting_method"), "estimated");
    cr_assert_not(has_warning(report, "timed"), "%s", describe(report));
}
