/* The recipes of docs/deployment.md. */
#include "service.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

SYSTEM_SUITE(deployment);

static int listen_as_service_manager(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "notify"};
    int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    cr_assert_eq(bind(manager, (struct sockaddr *)&address, sizeof address), 0);
    return manager;
}

static void check_unit(const char *scope)
{
    need_program("systemd-analyze");
    need_source("signal");
    if (is_demoted())
        cr_skip_test("nobody cannot read the checkout");
    run_ok("make -C '%s' -o all install PREFIX=%s", checkout_path("."), scratch_path("prefix"));
    const char *unit = text("prefix/lib/systemd/%s/memprof.service", scope);
    const char *complaints = run_ok("systemd-analyze --%s verify %s", scope, unit).err;
    cr_assert_null(strstr(complaints, "memprof"), "%s", complaints);

    int manager = listen_as_service_manager();
    struct process *daemon = start("NOTIFY_SOCKET=%s sh -c 'exec %s'", scratch_path("notify"),
                                   run_ok("sed -n s/^ExecStart=//p %s", unit).out);
    char news[16] = "";
    WAIT_UNTIL(daemon, recv(manager, news, sizeof news - 1, 0) > 0);
    cr_assert_str_eq(news, "READY=1");
    assert_succeeds(start_steps("make use"));
    stop_daemon(daemon);
    cr_assert_geq(samples_in("daemon.memprof", "make_first"), 10);
}

Test(deployment, the_system_unit_is_valid_and_its_command_serves)
{
    check_unit("system");
}

Test(deployment, the_user_unit_is_valid_and_its_command_serves)
{
    check_unit("user");
}

TEST_BOTH_SOURCES(deployment, the_drop_in_profiles_redis_under_its_units_restrictions)
{
    need_root("set up a service's sandbox");
    need_program("redis-server");
    need_program("redis-benchmark");
    need_program("systemd-analyze");
    const char *unshare = need_namespaces("--mount");
    need_namespaces("--user");
    run_ok("chmod 755 .");
    run_ok("install -d -o 65534 data");
    struct process *daemon = start_daemon(text("--allow-user 65534 --source %s", source));
    struct process *redis = start(
        "%s '%s' '%s' '%s' %s /usr/bin/redis-server --port 0 --unixsocket /run/data/socket --dir "
        "/run/data",
        unshare, checkout_path("tests/targets/like-hardened-unit.sh"), checkout_path("build"),
        checkout_path("scripts/systemd/drop-in.conf"), scratch_path("."));
    WAIT_UNTIL(redis, file_exists("data/socket"));
    cr_assert_eq(status_number(pid_of(redis), "Seccomp"), 2);
    WAIT_UNTIL(redis,
               run("redis-benchmark -s data/socket -t set -r 1000000 -n 200000 -P 64 -q").status ==
                       0 &&
                   live_number("capture", "SELECT count(*) FROM samples"
                                          " WHERE kind = 'heap'") >= 10);
    run_ok("redis-cli -s data/socket bgsave");
    WAIT_UNTIL(redis, file_exists("data/dump.rdb"));
    struct outcome outcome = stop(redis, SIGTERM);
    assert_status(outcome, 0);
    stop_daemon(daemon);
    assert_sampled(view("capture", "objects"), "stack", "dict", 1);
    cr_assert_eq(losses("capture", "threads"), 0);
}

/* Makes an orphan in the namespace of this process, which must be reaped once it has ended. */
static void check_orphans_are_reaped(struct process *container, pid_t first)
{
    write_file("orphan", "");
    pid_t orphan = 0;
    WAIT_UNTIL(container, (orphan = find_child(first, "sleep")) != 0);
    kill(orphan, SIGKILL);
    WAIT_UNTIL(container, !file_exists(text("/proc/%d", orphan)));
}

#define ORPHAN_MAKER "follows-steps await:orphan; (sleep 1000 &); "

Test(deployment, a_daemon_as_pid_1_reaps_orphans_and_honours_sigterm)
{
    need_source("signal");
    write_file("entry", text("(" ORPHAN_MAKER "%s follows-steps make use say:used) &\n"
                             "exec memprof collect -o capture\n",
                             under_daemon()));
    struct process *container =
        start("%s sh entry", need_namespaces("--pid --kill-child --mount-proc"));
    await_daemon(container);
    pid_t first = child_named(pid_of(container), "memprof");
    check_orphans_are_reaped(container, first);
    WAIT_UNTIL(container, file_exists("used"));
    kill(first, SIGTERM);
    assert_succeeds(container);
    cr_assert(is_complete("capture"));
    cr_assert_geq(samples_in("capture", "make_first"), 10);
}

Test(deployment, a_run_as_pid_1_reaps_orphans_and_passes_on_sigterm)
{
    need_source("signal");
    write_file("entry", ORPHAN_MAKER "exec follows-steps make use say:used await:never\n");
    struct process *container = start("%s memprof-run -o capture sh entry",
                                      need_namespaces("--pid --kill-child --mount-proc"));
    WAIT_UNTIL(container, file_exists("capture"));
    pid_t first = child_named(pid_of(container), "memprof");
    check_orphans_are_reaped(container, first);
    WAIT_UNTIL(container, file_exists("used"));
    kill(first, SIGTERM);
    struct outcome outcome = finish(container);
    assert_status(outcome, 128 + SIGTERM);
    assert_contains(outcome.err, "make_first");
}

/* Neither container sees the other's pids, and the program's path exists in its own only. */
TEST_BOTH_SOURCES(deployment, a_sidecar_with_other_pids_and_paths_names_the_objects)
{
    const char *unshare = need_namespaces("--pid --kill-child --mount-proc");
    struct process *sidecar = start("%s memprof collect -o capture --source %s", unshare, source);
    await_daemon(sidecar);
    write_file("entry", text("mkdir app && mount -t tmpfs none app && cp '%s' app/server &&\n"
                             "%s app/server make use use-global busy-threads:40\n",
                             checkout_path("build/targets/follows-steps"), under_daemon()));
    run_ok("%s sh entry", unshare);
    WAIT_UNTIL(sidecar, strstr(run_ok("memprof ctl status").out, "processes: 0"));
    kill(child_named(pid_of(sidecar), "memprof"), SIGTERM);
    assert_succeeds(sidecar);
    cr_assert_geq(samples_in("capture", "make_first"), 10);
    cr_assert_geq(samples_in("capture", "global_table"), 10);
    cr_assert_eq(losses("capture", "threads"), 0);
}

/* Such a worker may not open its own memory, by which a sidecar otherwise sees it end. */
Test(deployment, a_sidecar_lets_go_of_workers_that_changed_user)
{
    need_root("change user");
    need_source("signal");
    if (run("sh -c '(echo 6.5; uname -r) | sort -VC'").status != 0)
        cr_skip_test("this needs Linux 6.5");
    run_ok("chmod 755 .");
    struct process *sidecar = start("%s memprof collect -o capture --allow-user 65534",
                                    need_namespaces("--pid --kill-child --mount-proc"));
    await_daemon(sidecar);
    assert_succeeds(start_steps("make become:65534 fork-and-use"));
    WAIT_UNTIL(sidecar, strstr(run_ok("memprof ctl status").out, "processes: 0"));
    WAIT_UNTIL(sidecar, samples_in("capture", "make_first") >= 10);
}

Test(deployment, beyond_max_memory_only_large_blocks_are_followed)
{
    need_source("signal");
    struct process *daemon = start_daemon("--max-memory 32M");
    assert_succeeds(start_steps("make hoard:6000000"));
    assert_succeeds(start_steps("make use"));
    WAIT_UNTIL(daemon, samples_in("capture", "make_first") >= 10);
    int64_t peak_kib = status_number(pid_of(daemon), "VmHWM");
    stop_daemon(daemon);
    assert_warned("capture", "--max-memory");
    cr_assert_lt(peak_kib, 64 << 10, "the peak was %ld KiB", peak_kib);
}

Test(deployment, output_names_take_the_host_the_pid_and_the_mpi_rank)
{
    const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t rank = 0; rank < G_N_ELEMENTS(variables); rank++) {
        const char *pid = run_ok("%s=%zu memprof-run -o app.%%h.%%r.%%p sh -c 'printf $$'",
                                 variables[rank], rank + 5)
                              .out;
        cr_assert(is_complete(text("app.%s.%zu.%s", g_get_host_name(), rank + 5, pid)));
    }
    run_ok("PMIX_RANK=9 MEMPROF_OUTPUT=bare.%%r %s MEMPROF_AUTOSTART=1 true", under_daemon());
    cr_assert(is_complete("bare.9"));
}

Test(deployment, one_collector_serves_the_ranks_of_a_node)
{
    need_source("signal");
    struct process *daemon = start_daemon("-o node.%h");
    struct process *ranks[] = {start_steps("make use"), start_steps("make use")};
    for (size_t i = 0; i < G_N_ELEMENTS(ranks); i++)
        assert_succeeds(ranks[i]);
    stop_daemon(daemon);
    cr_assert_eq(sampled_processes(text("node.%s", g_get_host_name()), "follows-steps"), 2);
}
