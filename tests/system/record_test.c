/* memprof record: attaching to a process, and sampling the whole machine. */
#include "harness.h"

#include <signal.h>
#include <unistd.h>

SYSTEM_SUITE(record);

enum { LEAST_SAMPLES = 20 };

static struct process *start_worker(void)
{
    need_source("timer");
    struct process *worker = start("works-until-told");
    WAIT_UNTIL(worker, file_exists("warm"));
    return worker;
}

static bool has_seen(const char *view_name, const char *name)
{
    struct outcome report =
        run("memprof report capture --no-wait --view %s --format json", view_name);
    json_t *rows = report.status == 0 ? json_loads(report.out, 0, NULL) : NULL;
    bool seen = rows && samples_with(rows, "name", name) >= LEAST_SAMPLES;
    json_decref(rows);
    return seen;
}

static char *footprint_of(const struct process *process)
{
    return g_strdup(
        run_ok("sh -c 'ls /proc/$0/fd; grep -E \"^(Sig[BIC]|Tracer)\" /proc/$0/status' %d",
               pid_of(process))
            .out);
}

Test(record, attaching_names_present_and_future_threads_data_and_leaves_no_trace)
{
    struct process *worker = start_worker();
    struct process *recorder =
        start("memprof record --source timer --pid %d -o capture", pid_of(worker));
    WAIT_UNTIL(recorder, has_seen("objects", "own_counters"));
    write_file("more", "");
    WAIT_UNTIL(recorder, has_seen("objects", "late_counters"));
    struct outcome outcome = stop(recorder, SIGINT);
    assert_status(outcome, 0);
    assert_contains(outcome.err, "heap sites need the preload");
    assert_contains(outcome.err, "late_counters");

    json_t *regions = view("capture", "regions");
    cr_assert(json_is_true(json_object_get(meta_of(regions), "complete")));
    cr_assert_not(has_warning(regions, "static or setuid"));
    assert_sampled(regions, "name", "[stack:", 1);
    assert_sampled(view("capture", "functions"), "name", "work_late", LEAST_SAMPLES);
    write_file("stop", "");
    outcome = finish(worker);
    assert_status(outcome, 0);
}

Test(record, cpu_times_cover_only_the_recording)
{
    struct process *worker = start_worker();
    g_autofree char *before = footprint_of(worker);
    run_ok("memprof record --source timer --pid %d --duration 300ms -o capture", pid_of(worker));
    g_autofree char *after = footprint_of(worker);
    cr_assert_str_eq(before, after);
    /* It had used a second before, and each sample stands for a millisecond. */
    int64_t user_ms =
        query_number("capture", "SELECT value / 1000000 FROM meta WHERE key = 'user_ns'");
    cr_assert_lt(user_ms, query_number("capture", "SELECT count(*) FROM sample") + 500);
}

static void check_exit_midway(const char *memprof)
{
    struct process *worker = start_worker();
    struct process *recorder = start("%s record --pid %d -o capture", memprof, pid_of(worker));
    WAIT_UNTIL(recorder, has_seen("functions", "work_early"));
    stop(worker, SIGKILL);
    struct outcome outcome = finish(recorder);
    assert_status(outcome, 0);
    assert_contains(outcome.err, "exited");
    assert_sampled(view("capture", "functions"), "name", "work_early", LEAST_SAMPLES);
}

Test(record, a_process_that_exits_midway_leaves_its_samples)
{
    check_exit_midway("memprof");
}

Test(record, its_exit_is_seen_without_a_pidfd_too)
{
    check_exit_midway(on_old_kernel("memprof"));
}

static void assert_refused(const char *arguments, int status, const char *message)
{
    struct outcome outcome = run("memprof record -o capture %s", arguments);
    assert_status(outcome, status);
    assert_contains(outcome.err, message);
    cr_assert_not(file_exists("capture"));
}

Test(record, a_wrong_pid_or_usage_is_explained)
{
    assert_refused("", 2, "either --pid PID or --all");
    assert_refused("--pid 12x", 2, "not '12x'");
    assert_refused("--pid 2147483647", 1, "there is no process 2147483647");
    struct process *sleeper = start("sleep 600");
    assert_refused(text("--source signal --pid %d", pid_of(sleeper)), 1, "--pid needs perf events");
}

Test(record, another_users_process_is_refused)
{
    if (geteuid() != 0)
        cr_skip_test("only root can set up two users");
    become_unprivileged();
    assert_refused(text("--pid %d", getpid()), 1, "belongs to another user");
}

static bool anyone_may_sample_cpus(void)
{
    return g_ascii_strtoll(run_ok("cat /proc/sys/kernel/perf_event_paranoid").out, NULL, 10) <= 0;
}

Test(record, the_whole_machine_is_refused_without_privilege)
{
    become_unprivileged();
    if (anyone_may_sample_cpus())
        cr_skip_test("kernel.perf_event_paranoid lets anyone sample whole CPUs");
    assert_refused("--all", 1, "sudo");
}

Test(record, the_whole_machine_gives_old_and_new_processes_with_their_kernel_time)
{
    struct process *worker = start_worker();
    struct outcome trial = run("memprof record --all --source timer -q --duration 1ms -o trial");
    if (strstr(trial.err, "needs the privilege"))
        cr_skip_test("sampling whole CPUs needs privilege");
    struct process *recorder = start("memprof record --all --sched --source timer -o capture");
    WAIT_UNTIL(recorder, has_seen("objects", "own_counters"));
    /* On an overloaded machine the rings can overflow, and take a whole process with them. */
    WAIT_UNTIL(recorder, run_ok("dd if=/dev/urandom of=/dev/null bs=1M count=200").status == 0 &&
                             has_seen("processes", "dd"));
    struct outcome outcome = stop(recorder, SIGINT);
    assert_status(outcome, 0);

    assert_sampled(view("capture", "functions"), "name", "work_early", LEAST_SAMPLES);
    assert_sampled(view("capture", "regions"), "name", "[stack:", 1);
    json_t *old =
        row_with(view("capture", text("processes --pid %d", pid_of(worker))), "name", "works");
    cr_assert_lt(number_at(old, "kernel_percent"), 50);
    json_t *processes = view("capture", "processes --comm dd");
    cr_assert_gt(number_at(row_with(processes, "name", "dd"), "kernel_percent"), 50);
    if (!has_warning(processes, "kallsyms"))
        assert_sampled(view("capture", "stacks --comm dd"), "stack", "sys_read", LEAST_SAMPLES);
    row_with(view("capture", text("sched --pid %d", pid_of(worker))), "stack", "usleep");
}
