/* memprof.h, from the compiler to the report. */
#include "scenario.h"

SYSTEM_SUITE(api);

static json_t *start_and_stop(const char *source, const char *option)
{
    shorten_work(source);
    struct profile profiled =
        profile(text("--source %s %s", source, option), "uses-header start-and-stop");
    assert_status(profiled.outcome, 0);
    json_t *objects = view(profiled.capture, "objects");
    assert_sampled(objects, "name", "while_started", LEAST_SAMPLES);
    assert_sampled(objects, "name", "make_evidence", LEAST_SAMPLES);
    cr_assert_eq(samples_with(objects, "name", "after_stop"), 0, "%s", describe(objects));
    return objects;
}

TEST_BOTH_SOURCES(api, stop_ends_sampling)
{
    assert_sampled(start_and_stop(source, ""), "name", "before_start", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(api, start_begins_sampling_in_a_paused_run)
{
    json_t *objects = start_and_stop(source, "--paused");
    cr_assert_eq(samples_with(objects, "name", "before_start"), 0, "%s", describe(objects));
}

TEST_BOTH_SOURCES(api, marks_divide_the_samples)
{
    const char *capture = play(source, "uses-header marks").capture;
    cr_assert_geq(query_number(capture,
                               "SELECT count(*) FROM samples WHERE time_ns"
                               " BETWEEN (SELECT time_ns FROM marks WHERE name = 'loading')"
                               " AND (SELECT time_ns FROM marks WHERE name = 'serving')"),
                  LEAST_SAMPLES);
    cr_assert_eq(query_number(capture, "SELECT max(length(name)) FROM marks"), 255);
}

TEST_BOTH_SOURCES(api, a_named_range_has_a_row_beside_its_pool)
{
    json_t *objects = objects_of(source, "uses-header ranges");
    const char *names[] = {"block part", "make_pool", "mapping part", "map_"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_sampled(objects, "name", names[i], LEAST_SAMPLES);
    json_t *part = row_with(objects, "name", "block part");
    cr_assert_str_eq(string_at(part, "kind"), "named");
    cr_assert_eq(number_at(part, "bytes"), 64 << 10);
}

TEST_BOTH_SOURCES(api, a_name_ends_with_its_memory)
{
    json_t *objects = check_evidence(source, "uses-header ended-names");
    cr_assert_eq(samples_with(objects, "name", "stale"), 0, "%s", describe(objects));
}

static const char caller[] = "#include <memprof.h>\n"
                             "int main(void)\n"
                             "{\n"
                             "    static char pool[8];\n"
                             "    memprof_start();\n"
                             "    memprof_name_range(pool, sizeof pool, \"pool\");\n"
                             "    memprof_mark(\"reached\");\n"
                             "    memprof_stop();\n"
                             "    return 0;\n"
                             "}\n";

static void build(const char *compiler, const char *source)
{
    write_file("caller.c", source);
    struct outcome built = run_ok("%s -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wundef"
                                  " -I '%s' -o caller caller.c",
                                  compiler, checkout_path("include"));
    cr_assert_str_empty(built.err, "%s:\n%s", built.line, built.err);
    run_ok("./caller");
}

static void check_marks(const char *compiler, int expected)
{
    build(compiler, caller);
    struct profile profiled = profile("", "./caller");
    assert_status(profiled.outcome, 0);
    cr_assert_eq(query_number(profiled.capture, "SELECT count(*) FROM marks"), expected, "%s",
                 compiler);
}

Test(api, every_c_standard_builds_without_warnings)
{
    check_marks("cc -std=c89 -Wstrict-prototypes -O0 -fPIE -pie", 1);
    check_marks("cc -std=c99 -O2 -fno-PIE -no-pie", 1);
    check_marks("cc -std=c11 -O2 -fPIE -pie", 1);
    check_marks("cc -std=c17 -O0 -fno-PIE -no-pie", 1);
}

Test(api, cpp_builds_without_warnings)
{
    check_marks("c++ -x c++ -std=c++98 -Wold-style-cast -O2 -fno-PIE -no-pie", 1);
    check_marks("c++ -x c++ -std=c++20 -Wold-style-cast -Wzero-as-null-pointer-constant -O2", 1);
}

Test(api, clang_builds_without_warnings)
{
    need_program("clang");
    check_marks("clang -std=c89 -O2", 1);
}

Test(api, a_plugin_that_prefers_its_own_libc_reaches_the_library)
{
    write_file("plugin.c",
               "#include <memprof.h>\n"
               "__attribute__((constructor)) void run(void) { memprof_mark(\"in\"); }\n");
    run_ok("cc -shared -fPIC -I '%s' -o plugin.so plugin.c", checkout_path("include"));
    build("cc -Wl,--no-as-needed -ldl",
          "#include <dlfcn.h>\n"
          "int main(void) { return !dlopen(\"./plugin.so\", RTLD_NOW | RTLD_DEEPBIND); }\n");
    cr_assert_eq(query_number(profile("", "./caller").capture, "SELECT count(*) FROM marks"), 1);
}

Test(api, a_static_program_links_and_runs)
{
    check_marks("cc -O2 -static", 0);
}

Test(api, an_unused_header_gives_no_warnings)
{
    build("cc -std=c89", "#include <memprof.h>\nint main(void) { return 0; }\n");
}

Test(api, a_program_built_with_the_released_header_finds_the_library)
{
    build("cc -Wl,--no-as-needed -ldl",
          "#include <dlfcn.h>\n#include <stdio.h>\n"
          "int main(void) { return printf(\"%d\", !!dlsym(0, \"memprof_request_v1\")) < 0; }\n");
    cr_assert_str_eq(profile("", "./caller").outcome.out, "1");
}
