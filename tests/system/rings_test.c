/* Each perf ring is mapped once, and before its thread goes on. */
#include "service.h"

SYSTEM_SUITE(rings);

enum { EVENTS_PER_THREAD = 3, PROMPT_TASKS = 50 };

static int64_t rings_of(pid_t pid)
{
    return count_lines(text("grep perf_event /proc/%d/maps", pid));
}

/* More threads than have a large ring, since tiers must not differ in who maps them. */
Test(rings, the_collector_alone_maps_them)
{
    enum { THREADS = 30 };
    need_source("timer");
    struct process *daemon = start_daemon("--source timer");
    struct process *target = start_steps(text("idle-threads:%d await:stop", THREADS));
    WAIT_UNTIL(target, rings_of(pid_of(daemon)) == THREADS + 1);
    cr_assert_eq(rings_of(pid_of(target)), 0);
    write_file("stop", "");
    assert_succeeds(target);
    WAIT_UNTIL(daemon, rings_of(pid_of(daemon)) == 0);
}

Test(rings, with_the_stream_transport_the_program_alone_maps_them)
{
    need_source("timer");
    struct process *daemon = start_daemon("--source timer");
    struct process *target =
        start("MEMPROF_TRANSPORT=stream %s follows-steps make use-until:stop", under_daemon());
    WAIT_UNTIL(target, samples_in("capture", "make_first") > 0);
    cr_assert_eq(rings_of(pid_of(target)), EVENTS_PER_THREAD);
    cr_assert_eq(rings_of(pid_of(daemon)), 0);
}

/* The kernel refunds a ring to whoever unmaps it last, even if it charged another process. */
Test(rings, ended_programs_leave_no_locked_memory_charged)
{
    become_unprivileged();
    need_machine_alone();
    need_source("timer");
    struct process *daemon = start_daemon("--source timer");
    struct process *target = start_steps("idle-threads:7 short-processes:5 await:stop");
    WAIT_UNTIL(target, rings_of(pid_of(daemon)) >= 8);
    write_file("stop", "");
    assert_succeeds(target);
    WAIT_UNTIL(daemon, strstr(run_ok("memprof ctl status").out, "processes: 0"));
    cr_assert_eq(status_number(pid_of(daemon), "VmPin"), 0);
}

static void check_first_acts(const char *launcher)
{
    need_source("faults");
    struct profile profiled = profile("--source faults", text("%s acts-at-once", launcher));
    assert_status(profiled.outcome, 0);
    cr_assert_eq(query_number(profiled.capture,
                              "SELECT count(DISTINCT tid) FROM samples"
                              " WHERE object = 'first_pages' AND thread = 'prompt'"),
                 PROMPT_TASKS);
    cr_assert_eq(losses(profiled.capture, "threads"), 0);
}

Test(rings, the_first_acts_of_threads_and_children_are_seen)
{
    check_first_acts("");
}

Test(rings, first_acts_are_seen_where_the_collector_opens_the_events)
{
    check_first_acts("restricts-itself kill-on-perf");
}

Test(rings, a_thread_that_tires_of_a_stopped_collector_runs_and_is_counted)
{
    need_source("timer");
    struct process *daemon = start_daemon("--source timer");
    struct process *target =
        start_steps("make say:ready await:go thread-uses say:used await:resumed use");
    freeze_daemon_until(daemon, target, "used");
    assert_succeeds(target);
    stop_daemon(daemon);
    cr_assert_eq(losses("capture", "threads"), 1);
    cr_assert_geq(samples_in("capture", "make_first"), 10);
}

/* A forked child does not wait for a welcome, so it never reads that it was refused. */
Test(rings, a_refused_child_does_not_wait_for_its_ring)
{
    enum { MOST_SLEEPS = 25 }; /* of 4 ms, where the whole limit would be 125 */
    need_root("change user");
    need_source("timer");
    run_ok("chmod 755 .");
    struct process *daemon = start_daemon("--source timer --allow-user 12345");
    struct outcome outcome = finish(start_steps("make become:65534 fork-and-use count-sleeps"));
    assert_status(outcome, 0);
    cr_assert_leq(g_ascii_strtoll(strchr(outcome.out, ' '), NULL, 10), MOST_SLEEPS, "%s",
                  outcome.out);
    stop_daemon(daemon);
    assert_warned("capture", "not admitted");
}
