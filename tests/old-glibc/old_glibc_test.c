/* What differs on glibc 2.28, whose threads and dlopen are in libraries of their own. */
#include "../system/scenario.h"

SYSTEM_SUITE(old_glibc);

Test(old_glibc, the_commands_run_on_it)
{
    cr_assert_str_eq(run_ok("getconf GNU_LIBC_VERSION").out, "glibc 2.28\n");
}

TEST_BOTH_SOURCES(old_glibc, a_program_finds_no_function_that_it_lacks)
{
    struct profile profiled = play(source, "asks-for-functions");
    cr_assert_null(strstr(profiled.outcome.out, "has "), "%s", profiled.outcome.out);
    assert_sampled(view(profiled.capture, "objects"), "name", "per_thread", LEAST_SAMPLES);
}

Test(old_glibc, a_program_finds_none_under_try_either)
{
    set_work_percent(1);
    const char *line =
        text("LD_PRELOAD=%s asks-for-functions", checkout_path("build/libmemprof-try.so"));
    cr_assert_str_eq(run_ok("%s", line).out, run_ok("asks-for-functions").out);
}

Test(old_glibc, a_constructor_finds_none_either)
{
    set_work_percent(1);
    const char *plugin = checkout_path("build/targets/plugin-asks-early");
    const char *libraries[] = {"build/libmemprof.so", "build/libmemprof-try.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++)
        assert_contains(run_ok("MEMPROF_AUTOSTART=0 LD_PRELOAD=%s:%s asks-for-functions",
                               checkout_path(libraries[i]), plugin)
                            .out,
                        "nothing\n");
}

TEST_BOTH_SOURCES(old_glibc, a_plugin_may_bring_threads)
{
    json_t *objects = objects_of(source, "WORK_PERCENT=100 loads-plugins plugin-with-threads");
    assert_sampled(objects, "name", "work_in_thread", LEAST_SAMPLES);
}

Test(old_glibc, the_stream_transport_brings_its_own_threads)
{
    need_source("timer");
    struct profile profiled = profile("--transport stream", "asks-for-functions");
    assert_status(profiled.outcome, 0);
    assert_sampled(view(profiled.capture, "objects"), "name", "per_thread", LEAST_SAMPLES);
}

Test(old_glibc, a_bare_preload_starts_the_tarballs_collector)
{
    run_ok("LD_PRELOAD=%s MEMPROF_OUTPUT=bare one-witness", checkout_path("build/libmemprof.so"));
    assert_contains(run_ok("memprof report bare").out, "make_witness");
}
