/* The stream transport, for sockets that cannot carry descriptors. */
#include "service.h"

SYSTEM_SUITE(stream);

#define STEPS "make use use-global fork-and-use flood:50000 plugin:./hammers-as-plugin"

static void assert_all_objects(const char *capture)
{
    json_t *objects = view(capture, "objects");
    const char *const names[] = {"make_first", "global_table", "work_in_plugin", "plugin_table"};
    double named = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_sampled(objects, "name", names[i], 10);
        named += samples_with(objects, "name", names[i]);
    }
    cr_assert_geq(named, 0.85 * samples_with(objects, "name", ""), "%s", describe(objects));
    cr_assert_eq(query_number(capture, "SELECT count(DISTINCT pid) FROM samples"
                                       " WHERE object = 'make_first'"),
                 2);
    cr_assert_eq(query_number(capture, "SELECT calls FROM allocations WHERE name = 'flood'"),
                 50000);
    cr_assert_not(has_warning(objects, "out of reach"), "%s", describe(objects));
}

static void copy_programs(const char *folder)
{
    run_ok("mkdir %s", folder);
    run_ok("cp '%s' '%s' %s", checkout_path("build/targets/follows-steps"),
           checkout_path("build/targets/hammers-as-plugin"), folder);
}

/* The daemon has its own pids, and sees the folder "copies" in the place of "programs". */
static struct process *start_relayed_daemon(const char *source)
{
    need_program("socat");
    struct process *daemon =
        start("%s sh -c 'mount --bind copies programs && exec memprof collect -o capture "
              "--source %s'",
              need_namespaces("--pid --kill-child --mount-proc"), source);
    await_daemon(daemon);
    struct process *relay = start("socat UNIX-LISTEN:relay,fork UNIX-CONNECT:socket");
    WAIT_UNTIL(relay, run("memprof ctl status --socket relay").status == 0);
    return daemon;
}

static void run_through_relay(struct process *daemon, const char *steps)
{
    run_ok("-C programs MEMPROF_TRANSPORT=stream MEMPROF_SOCKET=../relay %s ./follows-steps %s",
           under_daemon(), steps);
    WAIT_UNTIL(daemon, strstr(run_ok("memprof ctl status").out, "processes: 0"));
    kill(child_named(pid_of(daemon), "memprof"), SIGTERM);
    assert_succeeds(daemon);
}

TEST_BOTH_SOURCES(stream, through_socat_to_other_namespaces_it_gives_the_objects_of_rings)
{
    copy_programs("programs");
    copy_programs("copies");
    run_through_relay(start_relayed_daemon(source), STEPS);
    assert_all_objects("capture");
    run_ok("-C programs memprof-run -o ../rings --source %s ./follows-steps " STEPS, source);
    assert_all_objects("rings");
}

Test(stream, another_build_at_the_same_path_lends_no_names)
{
    need_source("signal");
    copy_programs("programs");
    copy_programs("copies");
    run_ok("cp '%s' copies/follows-steps", checkout_path("build/targets/one-witness"));
    run_through_relay(start_relayed_daemon("signal"), "make use");
    assert_warned("capture", "follows-steps could not be read");
    cr_assert_eq(query_number("capture", "SELECT count(*) FROM locations"
                                         " WHERE function LIKE '%witness' OR function = 'main'"),
                 0);
}

Test(stream, rings_through_a_relay_are_refused_with_the_remedy)
{
    copy_programs("programs");
    copy_programs("copies");
    start_relayed_daemon("signal");
    struct outcome outcome =
        run_ok("%s MEMPROF_AUTOSTART=1 MEMPROF_SOCKET=relay follows-steps", under_daemon());
    assert_contains(outcome.err, "MEMPROF_TRANSPORT=stream");
}

Test(stream, a_target_outlives_its_stopped_and_then_killed_collector)
{
    struct process *daemon = start_daemon("");
    struct process *target = start("MEMPROF_TRANSPORT=stream %s follows-steps say:ready await:go "
                                   "flood:300000 say:flooded await:killed flood:300000",
                                   under_daemon());
    WAIT_UNTIL(target, file_exists("ready"));
    freeze(pid_of(daemon));
    write_file("go", "");
    WAIT_UNTIL(target, file_exists("flooded"));
    stop(daemon, SIGKILL);
    write_file("killed", "");
    assert_succeeds(target);
}

Test(stream, a_target_that_ends_while_the_collector_is_stopped_is_reported)
{
    struct process *daemon = start_daemon("");
    struct process *target = start("MEMPROF_TRANSPORT=stream %s follows-steps make use say:ready "
                                   "await:go flood:300000",
                                   under_daemon());
    WAIT_UNTIL(target, file_exists("ready"));
    freeze(pid_of(daemon));
    write_file("go", "");
    assert_succeeds(target);
    kill(pid_of(daemon), SIGCONT);
    stop_daemon(daemon);
    assert_warned("capture", "follows-steps ended while the collector or its relay was stalled");
    cr_assert_eq(losses("capture", "processes"), 1);
}

Test(stream, a_run_can_choose_it)
{
    need_source("signal");
    struct profile streamed = profile("--transport stream", "follows-steps make use");
    assert_status(streamed.outcome, 0);
    cr_assert_geq(samples_in(streamed.capture, "make_first"), 10);
    cr_assert_eq(losses(streamed.capture, "processes"), 0);
}
