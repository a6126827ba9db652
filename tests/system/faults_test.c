/* Whatever happens to the collector, the target runs on; whatever happens to the target, the
 * capture is whole. */
#include "memprof_records.h"
#include "memprof_shared_memory.h"
#include "service.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

SYSTEM_SUITE(faults);

/* A hook sleeps for a millisecond at a time. */
enum { SLEEPS_IN_A_SECOND = 1000 };

struct sleeps {
    long own, children;
};

/* What the second of two count-sleeps steps printed. */
static struct sleeps sleeps_of(struct process *target)
{
    struct outcome outcome = finish(target);
    assert_status(outcome, 0);
    char *rest = strchr(outcome.out, '\n');
    long own = strtol(rest, &rest, 10);
    return (struct sleeps){own, strtol(rest, NULL, 10)};
}

static struct process *start_run(const char *source, const char *steps, pid_t *collector)
{
    struct process *target =
        start("memprof-run -o capture --source %s follows-steps say:ready %s", source, steps);
    WAIT_UNTIL(target, file_exists("ready"));
    *collector = child_named(pid_of(target), "memprof");
    return target;
}

TEST_BOTH_SOURCES(faults, a_killed_collector_leaves_a_named_capture_marked_incomplete)
{
    pid_t collector;
    struct process *target = start_run(
        source, "make use await:go count-sleeps flood:300000 use count-sleeps", &collector);
    WAIT_UNTIL(target, samples_in("capture", "make_first") >= 10);
    const char *socket_folder = run_ok("sh -c \"tr '\\0' '\\n' </proc/%d/environ | sed -n "
                                       "'s|^MEMPROF_TREE=\\(.*\\)/socket|\\1|p' | tr -d '\\n'\"",
                                       child_named(pid_of(target), "follows-steps"))
                                    .out;
    cr_assert(file_exists(socket_folder));
    kill(collector, SIGKILL);
    write_file("go", "");
    cr_assert_leq(sleeps_of(target).own, SLEEPS_IN_A_SECOND);
    assert_sampled(view("capture", "objects"), "name", "make_first", 10);
    cr_assert_not(is_complete("capture"));
    cr_assert_not(file_exists(socket_folder));
}

TEST_BOTH_SOURCES(faults, a_stopped_collector_costs_counted_records_and_no_wrong_name)
{
    struct process *daemon = start_daemon(text("--source %s", source));
    struct process *target = start_steps("make say:ready await:go count-sleeps flood:95000 "
                                         "flood-large:5000 remake "
                                         "count-sleeps say:flooded await:resumed use");
    freeze_daemon_until(daemon, target, "flooded");
    cr_assert_leq(sleeps_of(target).own, SLEEPS_IN_A_SECOND);
    stop_daemon(daemon);

    int64_t lost = losses("capture", "hook_records"), made = 2 * (95000 + 5000) + 2;
    int64_t most_kept = MP_RING_BYTES / sizeof(struct mp_record_value);
    cr_assert(lost >= made - most_kept && lost < made, "%ld of %ld were lost", lost, made);
    cr_assert_eq(samples_in("capture", "make_first"), 0);
    json_t *meta = meta_of(view("capture", "objects"));
    cr_assert_geq(number_at(json_object_get(meta, "resolution"), "unknown"), 10);
}

Test(faults, samples_that_overflow_a_ring_are_counted)
{
    need_source("timer");
    struct process *daemon = start_daemon("--source timer");
    struct process *target = start_steps("make say:ready await:go use use say:used await:resumed");
    freeze_daemon_until(daemon, target, "used");
    assert_succeeds(target);
    stop_daemon(daemon);
    int64_t kept = samples_in("capture", "make_first"), lost = losses("capture", "samples");
    cr_assert(kept < 100 && kept + lost > 300, "of 400, %ld kept and %ld lost", kept, lost);
    cr_assert_geq(number_at(meta_of(view("capture", "objects")), "lost"), lost);
}

Test(faults, a_slow_collector_is_waited_for_only_so_long)
{
    struct process *daemon = start_daemon("");
    struct process *target = start_steps("count-sleeps flood:8000000 count-sleeps say:flooded");
    while (!file_exists("flooded")) {
        kill(pid_of(daemon), SIGSTOP);
        g_usleep(100 * G_TIME_SPAN_MILLISECOND);
        kill(pid_of(daemon), SIGCONT);
        g_usleep(2 * G_TIME_SPAN_MILLISECOND);
    }
    cr_assert_leq(sleeps_of(target).own, SLEEPS_IN_A_SECOND);
    stop_daemon(daemon);
    cr_assert_gt(losses("capture", "hook_records"), 0);
}

Test(faults, short_processes_share_one_limit_on_waiting_for_a_stopped_collector)
{
    enum { PROCESSES = 400, MOST_WAITS = 100 };
    const char *steps = text("count-sleeps short-processes:%d count-sleeps", PROCESSES);
    long usual = sleeps_of(start("follows-steps %s", steps)).children;
    struct process *daemon = start_daemon("");
    freeze(pid_of(daemon));
    long waits = sleeps_of(start_steps(steps)).children - usual;
    cr_assert_leq(waits, 2 * MOST_WAITS, "%ld of %d processes waited", waits, PROCESSES);
    kill(pid_of(daemon), SIGCONT);
    stop_daemon(daemon);
    cr_assert_geq(query_number("capture", "SELECT count(*) FROM process") +
                      losses("capture", "processes"),
                  PROCESSES);
}

Test(faults, a_run_wakes_its_stopped_collector_for_the_report)
{
    need_source("signal");
    pid_t collector;
    struct process *target = start_run("signal", "make use say:used await:go", &collector);
    WAIT_UNTIL(target, file_exists("used"));
    freeze(collector);
    write_file("go", "");
    assert_contains(finish(target).err, "make_first");
    cr_assert(is_complete("capture"));
}

Test(faults, a_full_disk_ends_the_capture_and_not_the_target)
{
    need_source("signal");
    write_file("script", "mkdir disk && mount -t tmpfs -o size=4m none disk || exit\n"
                         "(until [ -e fill ]; do sleep 0.01; done\n"
                         " cat /dev/zero >disk/filler 2>&-; : >full) &\n"
                         "memprof-run -o disk/capture follows-steps say:ready make use-until:full"
                         " use use use || exit\n"
                         "cp disk/capture* .\n");
    struct process *target = start("%s sh script", need_namespaces("--mount"));
    WAIT_UNTIL(target, file_exists("ready"));
    const char *inside = text("/proc/%d/cwd/disk/capture", pid_of(target));
    WAIT_UNTIL(target, run("sh -c 'cp %s* .'", inside).status == 0 &&
                           samples_in("capture", "make_first") >= 10);
    run_ok("sh -c 'rm capture*; : >fill'");
    struct outcome outcome = finish(target);
    assert_status(outcome, 0);
    assert_contains(outcome.err, "No space left");
    assert_sampled(view("capture", "objects"), "name", "make_first", 10);
    cr_assert_not(is_complete("capture"));
}

TEST_BOTH_SOURCES(faults, a_crashed_or_killed_target_leaves_a_whole_capture)
{
    const int signals[] = {SIGSEGV, SIGKILL};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct profile died = profile(text("--source %s", source),
                                      text("follows-steps make use flood:99 die:%d", signals[i]));
        cr_assert_eq(died.outcome.signal, signals[i]);
        cr_assert(is_complete(died.capture));
        cr_assert_geq(samples_in(died.capture, "make_first"), 10);
        cr_assert_eq(
            query_number(died.capture, "SELECT calls FROM allocations WHERE name = 'flood'"), 99);
    }
}

Test(faults, ctrl_c_reaches_the_target_and_still_gives_the_report)
{
    need_source("signal");
    int keyboard = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(keyboard >= 0 && unlockpt(keyboard) == 0);
    const char *terminal = ptsname(keyboard);
    if (is_demoted())
        cr_assert_eq(chown(terminal, NOBODY, NOBODY), 0);
    write_file("script", "exec memprof-run -o capture follows-steps make use say:used await:go");
    struct process *session = start("sh -c 'setsid --ctty sh script <%s; echo $?'", terminal);
    WAIT_UNTIL(session, file_exists("used"));
    cr_assert_eq(write(keyboard, "\003", 1), 1);
    struct outcome outcome = finish(session);
    cr_assert_str_eq(outcome.out, "130\n");
    assert_contains(outcome.err, "make_first");
    cr_assert(is_complete("capture"));
}
