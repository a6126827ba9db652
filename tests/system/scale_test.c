/* Many threads and many processes, within the limits of an ordinary user. */
#include "service.h"

#include <unistd.h>

SYSTEM_SUITE(scale);

#define USUAL_LIMIT "prlimit --memlock=8388608"

/* Without the one pipe that libunwind opens on its first use. */
static int64_t descriptors_of(const struct process *process)
{
    return count_lines(text("ls -l /proc/%d/fd 2>/dev/null | grep -v pipe:", pid_of(process)));
}

static int64_t shared_mappings_of(const struct process *process)
{
    return count_lines(text("grep rw-s /proc/%d/maps", pid_of(process)));
}

/* Twice, since the second run needs all the locked memory that the first gave back. */
static void check_256_busy_threads(const char *container)
{
    need_machine_alone();
    if (run(USUAL_LIMIT " true").status != 0)
        cr_skip_test("this user may not lock 8 MiB");
    struct process *daemon =
        start(USUAL_LIMIT " %s memprof collect -o capture --source timer", container);
    await_daemon(daemon);
    for (int round = 0; round < 2; round++) {
        run_ok("%s env %s follows-steps busy-threads:256", container, under_daemon());
        WAIT_UNTIL(daemon, strstr(run_ok("memprof ctl status").out, "processes: 0"));
    }
    kill(*container ? child_named(pid_of(daemon), "memprof") : pid_of(daemon), SIGTERM);
    assert_succeeds(daemon);
    cr_assert_eq(losses("capture", "threads"), 0);
    cr_assert_eq(query_number("capture", "SELECT count(DISTINCT thread_id) FROM samples"
                                         " WHERE tid <> pid"),
                 2 * 256);
    assert_warned("capture", "ulimit -l");
}

Test(scale, each_of_256_busy_threads_is_sampled_within_the_usual_locked_memory)
{
    become_unprivileged();
    need_source("timer");
    check_256_busy_threads("");
}

/* The collector cannot open events for them, so each has to find a size that fits. */
Test(scale, each_of_256_threads_with_hidden_pids_is_sampled)
{
    become_unprivileged();
    need_source("timer");
    check_256_busy_threads(need_namespaces("--pid --kill-child --mount-proc"));
}

Test(scale, threads_beyond_the_collectors_descriptors_are_counted)
{
    need_source("timer");
    need_machine_alone();
    run_ok("prlimit --nofile=128 memprof-run -o capture --source timer follows-steps "
           "busy-threads:100");
    int64_t sampled = query_number("capture", "SELECT count(DISTINCT tid) FROM samples");
    cr_assert(sampled > 0 && sampled < 100, "%ld threads have samples", sampled);
    cr_assert_geq(losses("capture", "threads"), 100 - 128 / 3);
}

Test(scale, a_thread_without_a_ring_gets_one_when_others_end)
{
    need_source("timer");
    need_machine_alone();
    run_ok("prlimit --nofile=128 memprof-run -o capture --source timer starts-many-threads");
    cr_assert_gt(losses("capture", "threads"), 0);
    cr_assert_geq(samples_in("capture", "make_witness"), 5);
}

Test(scale, a_busy_thread_takes_the_ring_of_an_idle_one)
{
    need_source("timer");
    need_machine_alone();
    struct process *daemon =
        start("prlimit --nofile=128 memprof collect -o capture --source timer");
    await_daemon(daemon);
    struct process *target = start_steps("make idle-threads:100 thread-uses-until:stop");
    WAIT_UNTIL(target, samples_in("capture", "make_first") >= 20);
    write_file("stop", "");
    assert_succeeds(target);
    stop_daemon(daemon);
    int64_t unsampled = losses("capture", "threads");
    cr_assert(unsampled >= 100 - 128 / 3 && unsampled <= 101, "%ld are counted", unsampled);
}

Test(scale, a_busy_process_takes_a_ring_from_an_idle_one)
{
    become_unprivileged();
    need_source("timer");
    need_machine_alone();
    if (run("grep -x -e -1 /proc/sys/kernel/perf_event_paranoid").status == 0)
        cr_skip_test("perf_event_paranoid is -1, which lifts the limit on locked memory");
    struct process *daemon =
        start("prlimit --memlock=65536 memprof collect -o capture --source timer");
    await_daemon(daemon);
    /* The pool holds about 26 of the smallest rings for each CPU. */
    struct process *idle =
        start_steps(text("idle-threads:%ld await:stop", 40 * sysconf(_SC_NPROCESSORS_ONLN)));
    WAIT_UNTIL(idle, losses("capture", "threads") > 0);
    struct process *busy = start_steps("make use-until:stop");
    WAIT_UNTIL(busy, samples_in("capture", "make_first") >= 20);
    write_file("stop", "");
    assert_succeeds(busy);
    assert_succeeds(idle);
}

static void check_nothing_is_left(const char *step, int count, const char *table)
{
    enum { MOST_GROWTH_KIB = 4096 };
    struct process *daemon = start_daemon("");
    int64_t descriptors = descriptors_of(daemon), mappings = shared_mappings_of(daemon);
    int64_t memory_kib = 0;
    /* The first tenth fills caches. */
    const int rounds[] = {count / 10, count};
    for (size_t i = 0; i < G_N_ELEMENTS(rounds); i++) {
        memory_kib = status_number(pid_of(daemon), "RssAnon");
        assert_succeeds(start_steps(text("%s:%d", step, rounds[i])));
        WAIT_UNTIL(daemon, descriptors_of(daemon) <= descriptors);
        WAIT_UNTIL(daemon, shared_mappings_of(daemon) <= mappings);
    }
    WAIT_UNTIL(daemon, status_number(pid_of(daemon), "RssAnon") < memory_kib + MOST_GROWTH_KIB);
    stop_daemon(daemon);
    cr_assert_geq(query_number("capture", text("SELECT count(*) FROM %s", table)), count);
}

Test(scale, ten_thousand_short_threads_leave_nothing_behind)
{
    check_nothing_is_left("short-threads", 10000, "thread");
}

Test(scale, two_thousand_short_processes_leave_nothing_behind)
{
    check_nothing_is_left("short-processes", 2000, "process");
}
