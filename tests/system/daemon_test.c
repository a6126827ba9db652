/* `memprof collect` and `memprof ctl`. */
#include "service.h"

SYSTEM_SUITE(daemon);

static int64_t meta_number(const char *capture, const char *key)
{
    return query_number(capture, text("SELECT value FROM meta WHERE key = '%s'", key));
}

TEST_BOTH_SOURCES(daemon, ctl_switches_sampling_and_blocks_from_a_pause_have_names)
{
    struct process *daemon = start_daemon(text("--paused --source %s", source));
    assert_contains(run_ok("memprof ctl status").out, "paused");
    struct process *target = start_steps("make use-global say:first await:started use say:second "
                                         "await:stopped use-global");
    WAIT_UNTIL(target, file_exists("first"));
    const char *state = run_ok("memprof ctl start").out;
    assert_contains(state, "sampling");
    assert_contains(state, "processes: 1");
    write_file("started", "");
    WAIT_UNTIL(target, file_exists("second"));
    assert_contains(run_ok("memprof ctl stop").out, "paused");
    write_file("stopped", "");
    assert_succeeds(target);
    stop_daemon(daemon);
    cr_assert_geq(samples_in("capture", "make_first"), 10);
    cr_assert_eq(samples_in("capture", "global_table"), 0);
}

Test(daemon, ctl_without_a_daemon_says_how_to_start_one)
{
    struct outcome outcome = run("memprof ctl status");
    assert_status(outcome, 1);
    assert_contains(outcome.err, "memprof collect");
}

TEST_BOTH_SOURCES(daemon, delay_and_duration_frame_the_samples_and_the_target_runs_on)
{
    struct process *target = start("memprof-run -o capture --source %s --delay 0.5s --duration 1s "
                                   "follows-steps make use-until:go",
                                   source);
    WAIT_UNTIL(target, live_number("capture", "SELECT value FROM meta WHERE key = 'complete'"));
    write_file("go", "");
    assert_succeeds(target);
    int64_t start_ns = meta_number("capture", "start_ns");
    cr_assert_geq(query_number("capture", "SELECT min(time_ns) FROM sample") - start_ns, 450e6);
    cr_assert_geq(meta_number("capture", "end_ns") - start_ns, 1500e6);
    cr_assert_geq(samples_in("capture", "make_first"), 3);
}

Test(daemon, max_size_ends_the_capture_and_says_so)
{
    need_source("timer");
    struct process *daemon = start_daemon("--max-size 200K --source timer --frequency 4000");
    struct process *target = start_steps("make use-until:go");
    struct outcome outcome = finish(daemon);
    assert_status(outcome, 0);
    assert_contains(outcome.err, "--max-size");
    write_file("go", "");
    assert_succeeds(target);
    cr_assert_geq(samples_in("capture", "make_first"), 10);
    assert_warned("capture", "--max-size");
    cr_assert_not(is_complete("capture"));
}

Test(daemon, sighup_begins_a_new_capture_and_sigterm_finishes_it)
{
    need_source("signal");
    struct process *daemon = start_daemon("");
    struct process *target = start_steps("make use-until:go");
    WAIT_UNTIL(target, samples_in("capture", "make_first") >= 10);
    kill(pid_of(daemon), SIGHUP);
    WAIT_UNTIL(target, samples_in("capture-2", "make_first") >= 10);
    stop_daemon(daemon);
    write_file("go", "");
    assert_succeeds(target);
    cr_assert(is_complete("capture") && is_complete("capture-2"));
    cr_assert_lt(query_number("capture", "SELECT max(time_ns) FROM sample"),
                 query_number("capture-2", "SELECT min(time_ns) FROM sample"));
    cr_assert_str_eq(run_ok("ls").out, "capture\ncapture-2\ngo\n");
}

Test(daemon, a_second_one_is_refused_even_while_the_first_is_stopped)
{
    struct process *daemon = start_daemon("");
    freeze(pid_of(daemon));
    struct outcome second = run("memprof collect -o second");
    assert_status(second, 1);
    assert_contains(second.err, "already listening");
    cr_assert_not(file_exists("second"));
    kill(pid_of(daemon), SIGCONT);
    run_ok("memprof ctl status");
}

static struct process *restart_under(const char *source, const char *steps, int ending_signal,
                                     const char *object)
{
    struct process *first = start_daemon(text("-o first --source %s", source));
    struct process *target = start_steps(steps);
    WAIT_UNTIL(target, samples_in("first", object) >= 10);
    stop(first, ending_signal);
    cr_assert_eq(file_exists("socket"), ending_signal == SIGKILL);
    struct process *second = start_daemon(text("--source %s", source));
    WAIT_UNTIL(target, samples_in("capture", object) >= 10);
    stop_daemon(second);
    assert_warned("capture", "running before this recording began");
    cr_assert_not(has_warning(view("capture", "objects"), "without libmemprof.so"));
    write_file("go", "");
    return target;
}

TEST_BOTH_SOURCES(daemon, a_target_finds_a_daemon_that_took_over_a_stale_socket)
{
    assert_succeeds(restart_under(source, "renew-until:go", SIGKILL, "renew_until"));
}

TEST_BOTH_SOURCES(daemon, a_restarted_daemon_samples_a_target_that_never_allocates)
{
    assert_succeeds(restart_under(source, "use-until:go", SIGTERM, "global_table"));
}

static void check_late_daemon(const char *source, const char *step, const char *object)
{
    struct process *target = start_steps(text("say:ready %s:go", step));
    WAIT_UNTIL(target, file_exists("ready"));
    struct process *daemon = start_daemon(text("--source %s", source));
    WAIT_UNTIL(target, samples_in("capture", object) >= 10);
    write_file("go", "");
    cr_assert_str_empty(finish(target).err);
    stop_daemon(daemon);
    cr_assert_not(file_exists("follows-steps.memprof"));
}

TEST_BOTH_SOURCES(daemon, without_autostart_a_target_waits_for_a_daemon)
{
    check_late_daemon(source, "renew-until", "renew_until");
}

Test(daemon, a_first_daemon_finds_a_waiting_target_that_never_allocates)
{
    need_source("timer");
    check_late_daemon("timer", "use-until", "global_table");
}

Test(daemon, a_runs_cpu_time_includes_children_that_detached_themselves)
{
    struct profile detached = profile("", "sh -c '(follows-steps make use use &) | cat'");
    cr_assert_geq(meta_number(detached.capture, "user_ns") +
                      meta_number(detached.capture, "system_ns"),
                  350e6);
}
