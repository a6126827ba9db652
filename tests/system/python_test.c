/* Python's objects and samples are named by the script's lines, and the script runs unchanged. */
#include "harness.h"

SYSTEM_SUITE(python);
UNPRIVILEGED_SUITE(python_libraries);

#define PYTHON "/usr/bin/python3"

static const char *record(const char *options, const char *python, const char *script)
{
    struct profile run = profile(options, text("%s %s", python, checkout_path(script)));
    assert_status(run.outcome, 0);
    return run.capture;
}

static void need_module(const char *module)
{
    need_program(PYTHON);
    need_source("timer");
    if (run(PYTHON " -c 'import %s'", module).status != 0)
        cr_skip_test("python3-%s is not installed", module);
}

static int64_t blocks_kept_at(const char *capture, const char *file, int line)
{
    return query_number(
        capture,
        text("SELECT total(live_blocks) FROM allocations WHERE file LIKE '%%%s' AND line = %d",
             file, line));
}

/* Returns the number of the line that is marked as hot. */
static int check_kept_blocks(const char *capture)
{
    char *source;
    cr_assert(
        g_file_get_contents(checkout_path("tests/targets/keeps-objects.py"), &source, NULL, NULL));
    char **lines = g_strsplit(source, "\n", 0);
    int hot_line = 0, checked = 0;
    for (int i = 1; lines[i]; i++) {
        const char *mark = strstr(lines[i], "# keeps ");
        hot_line = strstr(lines[i], "# hot") ? i + 1 : hot_line;
        if (!mark)
            continue;
        /* The line may also have grown a list, or filled one of the interpreter's free lists. */
        int64_t expected = g_ascii_strtoll(mark + strlen("# keeps "), NULL, 10);
        int64_t kept = blocks_kept_at(capture, "keeps-objects.py", i + 1);
        cr_expect(kept >= expected && kept <= expected + 3, "%ld blocks at: %s", (long)kept,
                  lines[i]);
        checked++;
    }
    cr_assert_eq(checked, 3);
    cr_expect_eq(query_number(capture, "SELECT count(DISTINCT file) FROM allocations WHERE "
                                       "live_blocks > 0 AND file = 'made-' || (line / 3) || '.py' "
                                       "AND line % 3 = 1"),
                 200);
    return hot_line;
}

static void check_known_answers(const char *options, const char *python)
{
    const char *capture = record(options, python, "tests/targets/keeps-objects.py");
    int hot_line = check_kept_blocks(capture);
    json_t *points = row_with(view(capture, "objects"), "name", "größe (keeps-objects.py:15)");
    assert_contains(string_at(points, "type"), "Point");
    json_t *lines = view(capture, "lines");
    cr_assert_eq(number_at(row_with(lines, "function", "visit"), "line"), hot_line, "%s",
                 describe(lines));
    assert_sampled(lines, "name", text("keeps-objects.py:%d", hot_line), 20);
    json_t *stacks = view(capture, "stacks");
    json_t *stack = json_object_get(row_with(stacks, "stack", "visit"), "stack");
    /* The instruction that was sampled, with what was inlined there, and then only the script. */
    size_t depth = json_array_size(stack);
    assert_contains(json_string_value(json_array_get(stack, depth - 1)), "<module>");
    assert_contains(json_string_value(json_array_get(stack, depth - 2)), "visit");
    cr_assert_not(has_warning(stacks, "Python"), "%s", describe(stacks));
}

TEST_BOTH_SOURCES(python, objects_and_samples_have_the_scripts_lines)
{
    need_program(PYTHON);
    check_known_answers(text("--source %s", source), PYTHON);
}

Test(python, every_allocator_gives_the_same_names)
{
    need_program(PYTHON);
    need_source("timer");
    check_known_answers("", "PYTHONMALLOC=malloc " PYTHON);
    check_known_answers("", "PYTHONMALLOC=debug " PYTHON);
}

Test(python, an_installed_tool_is_named_by_its_own_lines)
{
    need_program(PYTHON);
    run_ok("mkdir -p bin lib/site-packages");
    write_file("lib/site-packages/tool.py",
               "def main():\n    return [bytes(99) for _ in range(500)]\n");
    write_file(
        "bin/tool",
        "import os, tool\nown = [bytes(99) for _ in range(300)]\n[tool.main(), os._exit(0)]\n");
    const char *capture =
        profile("", text("PYTHONPATH=%s " PYTHON " %s", scratch_path("lib/site-packages"),
                         scratch_path("bin/tool")))
            .capture;
    cr_assert_geq(blocks_kept_at(capture, "tool.py", 2), 500);
    cr_assert_geq(blocks_kept_at(capture, "bin/tool", 2), 300);
}

Test(python, a_command_on_the_command_line_is_the_users_code)
{
    need_program(PYTHON);
    const char *capture =
        profile("", PYTHON " -c 'import copy, os; kept = copy.deepcopy([bytearray(9) for _ in "
                           "range(400)]); os._exit(0)'")
            .capture;
    cr_assert_geq(blocks_kept_at(capture, "-c", 1), 800);
}

static void check_unharmed(const char *python)
{
    static const char *const scenarios[] = {"waits", "handles_sigurg", "small_signal_stack",
                                            "execs", "leaves_daemons", "traces_itself"};
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++)
        profile_unchanged("timer",
                          text("%s %s %s", python, checkout_path("tests/targets/strains-python.py"),
                               scenarios[i]));
}

Test(python, signals_forks_and_exits_come_to_no_harm)
{
    need_program(PYTHON);
    need_source("timer");
    check_unharmed(PYTHON);
}

static const char *other_python(const char *version)
{
    skip_second_pass();
    need_source("timer");
    const char *folder = g_getenv("MEMPROF_TEST_PYTHONS");
    const char *path = text("%s/%s/bin/python3", folder ? folder : "", version);
    if (!folder || !g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        cr_skip_test("Python %s is not in MEMPROF_TEST_PYTHONS; see tests/get-pythons", version);
    return path;
}

#define TEST_VERSION(minor)                                                                        \
    Test(python, version_3_##minor##_is_read)                                                      \
    {                                                                                              \
        const char *python = other_python("3." #minor);                                            \
        check_known_answers("", python);                                                           \
        check_unharmed(python);                                                                    \
    }
TEST_VERSION(10)
TEST_VERSION(12)
TEST_VERSION(13)
TEST_VERSION(14)

static void check_fallback(const char *capture, const char *warning)
{
    json_t *objects = view(capture, "objects");
    cr_assert(has_warning(objects, warning), "%s", describe(objects));
    cr_assert_eq(query_number(capture, "SELECT count(*) FROM warning WHERE text GLOB '*Python*'"),
                 1);
    cr_assert_eq(query_number(capture, "SELECT count(*) FROM module WHERE path = '[python]'"), 0);
}

Test(python, a_free_threaded_build_is_not_guessed_at)
{
    check_fallback(record("", other_python("3.14t"), "tests/targets/keeps-objects.py"),
                   "cannot read the free-threaded Python 3.14");
}

Test(python, unknown_versions_and_builds_are_not_guessed_at)
{
    static const char *const cases[][2] = {{"3.9.1", "cannot read Python 3.9.1, so"},
                                           {"3.15.0", "cannot read Python 3.15.0, so"},
                                           {"3.14.0a1", "cannot read Python 3.14.0a1, so"},
                                           {"3.12.1", "cannot read this build of Python 3.12.1"}};
    need_source("timer");
    run_ok("cp %s python3", checkout_path("build/targets/poses-as-python"));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        check_fallback(profile("", text("PYTHON_VERSION=%s ./python3", cases[i][0])).capture,
                       cases[i][1]);
}

Test(python_libraries, an_array_and_a_dictionary_are_told_apart)
{
    need_module("numpy");
    const char *capture = record("", PYTHON, "tests/builds/frames.py");
    json_t *objects = view(capture, "objects"), *first = json_array_get(rows_of(objects), 0);
    cr_assert(row_matches(first, "name", "frames.py:7)"), "%s", describe(objects));
    cr_assert_str_eq(string_at(first, "type"), "numpy buffer");
    cr_assert_str_eq(string_at(first, "via"), "numpy.ones");
    assert_sampled(objects, "name", "frames.py:8)", 50);
    assert_contains(string_at(row_with(objects, "name", "frames.py:8)"), "type"), "dict entries");
}

Test(python_libraries, pandas_arrays_are_named_by_the_statements_that_make_them)
{
    need_module("pandas");
    const char *capture = record("", PYTHON, "tests/targets/groups-sales.py");
    json_t *objects = view(capture, "objects --top 0");
    assert_sampled(objects, "name", "groups-sales.py:10)", 20);
    assert_sampled(objects, "name", "groups-sales.py:11)", 20);
    cr_assert(row_matches(json_array_get(rows_of(objects), 0), "name", "groups-sales.py:"), "%s",
              describe(objects));
}

static json_t *check_advice(const char *script, const char *finding, const char *fix)
{
    const char *line = text(PYTHON " %s", checkout_path(text("tests/slow/%s", script)));
    json_t *fixed = view(profile("", text("%s fixed", line)).capture, "advice");
    json_t *advice = view(profile("", line).capture, "advice");
    json_t *row = row_with(advice, "finding", finding);
    assert_contains(string_at(row, "object"), script);
    assert_contains(string_at(row, "change"), fix);
    cr_assert_lt(2 * samples_with(fixed, "finding", finding), number_at(row, "samples"), "%s",
                 describe(fixed));
    return row;
}

Test(python_libraries, advice_names_an_arrays_order)
{
    need_module("numpy");
    check_advice("walks-columns.py", "large stride", "order=\"F\"");
}

Test(python_libraries, advice_puts_an_array_in_place_of_objects)
{
    need_module("array");
    json_t *row = check_advice("lists-objects.py", "pointer chasing", "in place of a list");
    /* These objects do not come from malloc. */
    cr_assert(json_is_null(json_object_get(row, "setting")));
}
