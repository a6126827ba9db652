/* Generated code and interpreters. */
#include "harness.h"

#include <unistd.h>

UNPRIVILEGED_SUITE(generated);

enum { LEAST_SAMPLES = 20 };

static void need_x86_64(void)
{
#ifndef __x86_64__
    cr_skip_test("the target generates x86-64 code");
#endif
}

TEST_BOTH_SOURCES(generated, reused_code_takes_each_name_in_turn_and_its_accesses_resolve)
{
    need_x86_64();
    struct profile jit = profile(text("--source %s", source), "names-its-code");
    unlink(jit.outcome.out);
    json_t *functions = view(jit.capture, "functions");
    assert_sampled(functions, "name", "first version", LEAST_SAMPLES);
    assert_sampled(functions, "name", "second version", LEAST_SAMPLES);
    cr_assert_not(has_warning(functions, "perf map"));
    json_t *table = row_with(view(jit.capture, "objects"), "name", "scanned_table");
    assert_contains(string_at(table, "accessed_by"), " version");
}

static const char *record_versions(const char *source, const char *scenario)
{
    need_x86_64();
    struct profile jit =
        profile(text("--source %s", source), text("renames-its-code %s", scenario));
    unlink(jit.outcome.err);
    assert_status(jit.outcome, 0);
    return jit.capture;
}

static int64_t samples_under(const char *capture, const char *version, const char *work)
{
    const char *stacks = "stack_id IN (SELECT stack_id FROM frames WHERE function LIKE";
    return query_number(capture, text("SELECT count(*) FROM sample WHERE %s '%s%%') AND %s '%s')",
                                      stacks, version, stacks, work));
}

static void check_versions(const char *source, const char *scenario, bool second_is_named)
{
    const char *capture = record_versions(source, scenario);
    cr_assert_eq(samples_under(capture, "first version", "second_work"), 0, "%s", scenario);
    cr_assert_eq(samples_under(capture, "second version", "first_work"), 0, "%s", scenario);
    cr_assert_gt(samples_under(capture, "first version", "first_work"), 0, "%s", scenario);
    cr_assert_gt(samples_under(capture, second_is_named ? "second version" : "run", "second_work"),
                 0, "%s", scenario);
}

TEST_BOTH_SOURCES(generated, samples_just_before_a_replacement_do_not_get_the_new_name)
{
    check_versions(source, "turns", true);
}

TEST_BOTH_SOURCES(generated, a_name_ends_with_its_mapping_or_its_program)
{
    check_versions(source, "unnamed", false);
    check_versions(source, "mapped-again", true);
    check_versions(source, "exec", false);
}

TEST_BOTH_SOURCES(generated, a_map_may_be_written_afresh)
{
    check_versions(source, "rewritten", true);
    check_versions(source, "replaced", true);
}

TEST_BOTH_SOURCES(generated, allocation_stacks_take_each_name_in_turn)
{
    const char *capture = record_versions(source, "allocations");
    const char *const versions[] = {"first version", "second version"};
    for (int i = 0; i < 2; i++) {
        const char *sites = text("FROM allocations WHERE name = 'make_blocks' AND stack_id IN"
                                 " (SELECT stack_id FROM frames WHERE function = '%s')",
                                 versions[i]);
        int64_t calls = query_number(capture, text("SELECT sum(calls) %s", sites));
        cr_assert_gt(calls, 0, "%s made no allocation", versions[i]);
        cr_assert_eq(query_number(capture, text("SELECT sum(bytes) %s", sites)),
                     calls * 1000 * (i + 1), "%s got the other's blocks", versions[i]);
    }
}

Test(generated, malformed_lines_cost_only_a_warning)
{
    need_x86_64();
    struct profile jit = profile("", "names-its-code 'not an entry'");
    unlink(jit.outcome.out);
    json_t *functions = view(jit.capture, "functions");
    cr_assert(has_warning(functions, "malformed lines, first at line 1"), "%s",
              describe(functions));
    assert_sampled(functions, "name", "second version", LEAST_SAMPLES);
}

Test(generated, node_functions_have_names_and_addresses)
{
    need_program("node");
    write_file("scan.js", "function makeTable() { return new Float64Array(1 << 23).fill(1); }\n"
                          "const table = makeTable();\n"
                          "function scanTable() {\n"
                          "  let sum = 0;\n"
                          "  for (let i = 0; i < table.length; i += 8) sum += table[i];\n"
                          "  return sum;\n"
                          "}\n"
                          "while (process.cpuUsage().user < 1.5e6) scanTable();\n"
                          "process.stdout.write(`/tmp/perf-${process.pid}.map`);\n");
    struct profile node =
        profile("", "node --perf-basic-prof --interpreted-frames-native-stack scan.js");
    unlink(node.outcome.out);
    assert_sampled(view(node.capture, "functions"), "name", "scanTable", LEAST_SAMPLES);
    json_t *table = row_with(view(node.capture, "objects"), "stack", "makeTable");
    assert_contains(string_at(table, "accessed_by"), "scanTable");
}

Test(generated, stacks_pass_through_cpythons_trampolines)
{
    need_program("python3");
    if (run("python3 -c 'import sys; sys.activate_stack_trampoline'").status != 0)
        cr_skip_test("python3 is older than 3.12");
    write_file("nest.py", "import os, time\n"
                          "def inner(): return [str(n) for n in range(10000)]\n"
                          "def outer():\n"
                          "    while time.process_time() < 1: inner()\n"
                          "outer()\n"
                          "print(f'/tmp/perf-{os.getpid()}.map', end='')\n");
    struct profile python = profile("--no-timed-loads", "python3 -X perf nest.py");
    unlink(python.outcome.out);
    json_t *stacks = view(python.capture, "stacks");
    cr_assert(row_matches(row_with(stacks, "stack", "py::inner"), "stack", "py::outer"));
}
