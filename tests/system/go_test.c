/* Go programs: their stacks, lines and heap. */
#include "harness.h"

SYSTEM_SUITE(go);

enum { LEAST_SAMPLES = 20 };

/* Gives ./program. */
static void build(const char *flags, const char *source)
{
#ifndef __x86_64__
    cr_skip_test("stacks are unwound only on x86-64");
#endif
    need_program("go");
    need_source("timer");
    run_ok("cp '%s' .", checkout_path(source));
    run_ok("env GOCACHE=%s go build -o program %s %s", scratch_path("cache"), flags,
           basename(source));
}

static const char *record(const char *line)
{
    struct profile profiled = profile("--source timer", line);
    assert_status(profiled.outcome, 0);
    return profiled.capture;
}

static const char *under(const char *function)
{
    return text("stack_id IN (SELECT stack_id FROM frames WHERE function = '%s')", function);
}

static int64_t count(const char *capture, const char *condition)
{
    return query_number(capture, text("SELECT count(*) FROM samples WHERE %s", condition));
}

static void check_tables(const char *flags)
{
    build(flags, "tests/builds/tables.go");
    const char *capture = record("./program");
    json_t *stacks = view(capture, "stacks"), *probe = row_with(stacks, "stack", "main.probe");
    g_autofree char *frames = json_dumps(json_object_get(probe, "stack"), 0);
    cr_assert_str_eq(frames,
                     "[\"main.probe\", \"main.main\", \"runtime.main\", \"runtime.goexit\"]");
    cr_assert(json_is_false(json_object_get(probe, "truncated")), "%s", describe(stacks));

    json_t *heap = json_array_get(rows_of(view(capture, "objects")), 0);
    cr_assert_str_eq(string_at(heap, "name"), "Go heap");
    cr_assert(json_is_true(json_object_get(heap, "arena")));
    cr_assert(number_at(heap, "bytes") >= 64 << 20 && number_at(heap, "bytes") <= 256 << 20);
    json_t *part = json_array_get(rows_of(view(capture, "arenas")), 0);
    cr_assert_str_eq(string_at(part, "function"), "main.probe");
    assert_sampled(view(capture, "lines"), "name", "tables.go:18", LEAST_SAMPLES);
}

Test(go, stacks_are_whole_and_the_heap_is_one_arena)
{
    check_tables("");
    const char *summary = run_ok("memprof run -o summarised ./program").err;
    assert_contains(summary, "Go heap holds many objects");
    assert_contains(strstr(summary, "holds many objects"), "main.probe");
}

Test(go, stripping_loses_nothing)
{
    skip_second_pass();
    check_tables("'-ldflags=-s -w'");
}

Test(go, nor_does_another_linker_of_a_relocatable_program)
{
    skip_second_pass();
    need_program("ld.lld");
    check_tables("-buildmode=pie '-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld'");
}

Test(go, stacks_pass_inlined_calls_deep_recursion_and_the_system_stack)
{
    build("'-ldflags=-s -w'", "tests/targets/collects-garbage.go");
    const char *capture = record("./program");
    const char *inlined = "function = 'main.follow' AND line BETWEEN 18 AND 19";
    cr_assert_geq(count(capture, inlined), LEAST_SAMPLES);
    cr_assert_eq(count(capture, text("%s AND %s", inlined, under("runtime.goexit"))),
                 count(capture, inlined));
    cr_assert_eq(query_number(capture, "SELECT max(n) FROM (SELECT count(*) n FROM frames"
                                       " WHERE function = 'main.descend' GROUP BY stack_id)"),
                 61);
    cr_assert_gt(query_number(capture, "SELECT count(*) FROM locations WHERE depth = 1"
                                       " AND function = 'main.descend' AND line = 29"),
                 0);

    const char *marking = under("runtime.gcDrain");
    cr_assert_geq(count(capture, marking), LEAST_SAMPLES);
    cr_assert_geq(count(capture, text("%s AND %s", marking, under("runtime.goexit"))),
                  count(capture, marking) * 9 / 10);

    /* The standard library works on behalf of its caller. */
    json_t *sorting = row_with(view(capture, "arenas --by function"), "function", "shuffleAndSort");
    assert_contains(string_at(sorting, "callee"), "sort");
}

static int64_t walks(const char *capture, const char *caller, const char *maker)
{
    return count(capture, text("%s AND object_id IN (SELECT object_id FROM objects WHERE %s)",
                               under(caller), under(maker)));
}

Test(go, calls_into_c_get_their_own_callers_or_none)
{
    build("", "tests/targets/calls-c.go");
    const char *brief = record("./program 2000");
    const char *sizes = "SELECT sum(bytes) FROM allocations WHERE name = 'make_cells' AND";
    cr_assert_eq(query_number(brief, text("%s %s", sizes, under("main.makeLeft"))), 8 << 20);
    cr_assert_eq(query_number(brief, text("%s %s", sizes, under("main.makeRight"))), 16 << 20);
    cr_assert_eq(walks(brief, "main.walkLeft", "main.makeRight"), 0);
    cr_assert_eq(walks(brief, "main.walkRight", "main.makeLeft"), 0);

    const char *long_calls = record("./program 30000000");
    cr_assert_geq(walks(long_calls, "main.walkLeft", "main.makeLeft"), LEAST_SAMPLES);
    cr_assert_eq(walks(long_calls, "main.walkLeft", "main.makeRight"), 0);
    cr_assert_eq(walks(long_calls, "main.walkRight", "main.makeLeft"), 0);
}
