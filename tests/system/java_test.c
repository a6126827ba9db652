/* The JVM, and perf maps that are written only after their code has run. */
#include "harness.h"

#include <unistd.h>

SYSTEM_SUITE(java);

enum { LEAST_SAMPLES = 20 };

static void need_timer_on_x86_64(void)
{
#ifndef __x86_64__
    cr_skip_test("generated code is decoded only on x86-64");
#endif
    need_source("timer");
}

static void compile(void)
{
    need_timer_on_x86_64();
    need_program("javac");
    run_ok("javac -J-XX:-UsePerfData -d . '%s'", checkout_path("tests/targets/ProbesATable.java"));
}

static const char *record_java(const char *flags)
{
    struct profile java =
        profile("--source timer", text("java -Xmx128m -XX:-UsePerfData %s ProbesATable", flags));
    assert_status(java.outcome, 0);
    unlink(java.outcome.out);
    return java.capture;
}

Test(java, a_map_at_exit_names_the_methods)
{
    compile();
    const char *capture = record_java(
        "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer");
    json_t *functions = view(capture, "functions");
    json_t *method = row_with(functions, "name", "ProbesATable.");
    cr_assert_geq(number_at(method, "samples"), LEAST_SAMPLES, "%s", describe(functions));
    cr_assert(g_str_has_prefix(string_at(method, "name"), "ProbesATable."));
    cr_assert_str_eq(string_at(method, "object"), "Java heap");
    cr_assert_not(has_warning(functions, "DumpPerfMapAtExit"));
    cr_assert(has_warning(functions, "written after its code ran"));
    cr_assert(row_matches(row_with(view(capture, "stacks"), "stack", "ProbesATable."), "stack",
                          "JavaMain"));
}

Test(java, without_a_map_its_code_is_one_row_and_the_flag_is_named)
{
    compile();
    const char *capture = record_java("");
    const char *const views[] = {"functions", "lines"}, *const keys[] = {"name", "function"};
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        json_t *report = view(capture, views[i]);
        cr_assert_eq(number_at(row_with(report, keys[i], "[generated code]"), "samples"),
                     samples_with(report, "module", "[generated]"));
        assert_sampled(report, keys[i], "[generated code]", LEAST_SAMPLES);
        cr_assert_lt(samples_with(report, keys[i], "[unknown]"), 3, "%s", describe(report));
        cr_assert(has_warning(report, "-XX:+DumpPerfMapAtExit"));
    }
}

Test(java, the_heap_is_one_arena_under_each_collector)
{
    skip_second_pass();
    compile();
    const char *const collectors[] = {"G1", "Parallel", "Serial", "Z", "Shenandoah"};
    for (size_t i = 0; i < G_N_ELEMENTS(collectors); i++) {
        const char *flag = text("-XX:+Use%sGC", collectors[i]);
        if (i > 2 && run("java -XX:-UsePerfData -Xmx128m %s -version", flag).status != 0)
            continue;
        const char *capture = record_java(flag);
        json_t *objects = view(capture, "objects"), *heap = row_with(objects, "name", "Java heap");
        cr_assert(json_is_true(json_object_get(heap, "arena")));
        cr_assert_gt(number_at(heap, "samples"), 2 * samples_with(objects, "kind", "mmap"),
                     "%s: %s", flag, describe(objects));
        /* The interpreter's tables, metaspace and the code cache are not part of it. */
        cr_assert_gt(query_number(capture, "SELECT count(*) FROM samples WHERE kind = 'mmap'"), 0);
        cr_assert_leq(number_at(heap, "bytes"), 3 * (128 << 20), "%s", flag);
    }
}

/* ---- Any run time ---- */

static int64_t samples_of(const char *capture, const char *function, const char *table)
{
    return query_number(
        capture, text("SELECT count(*) FROM samples WHERE function = '%s' AND object = '%s_table'",
                      function, table));
}

static void check_late_names(const char *capture)
{
    /* A rare address may be read for the first time only after the change. */
    cr_assert_leq(samples_of(capture, "second", "first"), 3);
    cr_assert_geq(samples_of(capture, "[generated code]", "first"), LEAST_SAMPLES);
    cr_assert_geq(samples_of(capture, "second", "second"), LEAST_SAMPLES);
    cr_assert_geq(samples_of(capture, "a.B$C.third", "third"), LEAST_SAMPLES);
    cr_assert_eq(samples_of(capture, "[generated code]", "third"), 0);
    json_t *functions = view(capture, "functions");
    cr_assert(has_warning(functions, "written after its code ran"));
    cr_assert_not(has_warning(functions, "has no names"));
}

Test(java, code_that_was_replaced_does_not_get_its_successors_name)
{
    need_timer_on_x86_64();
    struct profile late = profile("--source timer", "maps-its-code-late");
    unlink(late.outcome.out);
    check_late_names(late.capture);
}

static void check_refusal(const char *capture, const char *map, const char *message)
{
    const char *before = run_ok("cksum %s", capture).out;
    struct outcome refused = run("memprof symbolize %s --perf-map %s", capture, map);
    assert_status(refused, 1);
    assert_contains(refused.err, message);
    cr_assert_str_eq(run_ok("cksum %s", capture).out, before);
}

Test(java, symbolize_takes_the_right_map_and_refuses_others)
{
    need_timer_on_x86_64();
    const char *capture = profile("--source timer", "maps-its-code-late kept.map").capture;
    cr_assert(has_warning(view(capture, "functions"), "symbolize --perf-map"));
    write_file("empty.map", "");
    write_file("prose.map", "not a map\n");
    write_file("other.map", "10000 100 elsewhere\n");
    run_ok("cp kept.map perf-999999999.map");
    check_refusal(capture, "missing.map", "cannot read missing.map");
    check_refusal(capture, ".", "regular file");
    check_refusal(capture, "empty.map", "lists no code");
    check_refusal(capture, "prose.map", "not a perf map");
    check_refusal(capture, capture, "not a perf map");
    check_refusal(capture, "other.map", "covers none");
    check_refusal(capture, "perf-999999999.map", "not in the capture");

    /* With CRLF, a blank line, a bad one, and no end to the last. */
    g_auto(GStrv) lines = g_strsplit(run_ok("cat kept.map").out, "\n", 0);
    write_file("edited.map", text("%s\r\n\r\nbad\r\n%s", lines[0], lines[1]));
    struct outcome added = run_ok("memprof symbolize %s --perf-map edited.map", capture);
    assert_contains(added.out, "edited.map: named");
    assert_contains(added.err, "first at line 3");
    check_late_names(capture);
    check_refusal(capture, "kept.map", "added already");
}
