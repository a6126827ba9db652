/* Exports are read by the tools they are for, and must add up to what the report says. */
#include "harness.h"

static void enter(void)
{
    scratch_enter_unprivileged();
    need_source("signal");
}

TestSuite(export, .init = enter);

/* The sum of the numbers that the pattern's group matches. */
static double sum_of(const char *pattern, const char *lines)
{
    double sum = 0;
    GMatchInfo *match = NULL;
    g_regex_match(g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL), lines, 0, &match);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL))
        sum += g_ascii_strtod(g_match_info_fetch(match, 1), NULL);
    return sum;
}

#define assert_sum(pattern, lines, expected)                                                       \
    cr_assert_eq(sum_of(pattern, lines), expected, "%s does not add up to %g in:\n%s", pattern,    \
                 (double)(expected), lines)

static const char *pprof(const char *options)
{
    struct outcome outcome = run_ok("go tool pprof -nodefraction=0 %s out.pb.gz", options);
    cr_assert_str_empty(outcome.err, "%s", outcome.err);
    return outcome.out;
}

static const char *escaped(const json_t *row)
{
    return g_regex_escape_string(string_at(row, "name"), -1);
}

Test(export, pprof_has_the_totals_of_the_report)
{
    need_program("go");
    const char *capture = profile("--source signal", "gets-rebuilt").capture;
    run_ok("memprof export %s --format pprof -o out.pb.gz", capture);
    json_t *objects = view(capture, "objects"), *functions = view(capture, "functions");
    double samples = number_at(meta_of(objects), "samples");
    cr_assert_geq(samples, 15);

    const char *top = pprof("-top -sample_index=samples");
    assert_contains(top, "File: gets-rebuilt");
    assert_sum("of (\\d+) total", top, samples);
    assert_sum("^ *(\\d+) .* work_steadily$", pprof("-top -sample_index=samples -noinlines"),
               samples_with(functions, "name", "work_steadily"));
    assert_sum("of ([\\d.]+)ms total", pprof("-top -unit=ms"),
               samples * 1000 / number_at(meta_of(objects), "frequency_hz"));
    assert_contains(pprof("-top -lines"), "gets-rebuilt.c:");

    const char *tags = pprof("-tags -sample_index=samples");
    for (size_t i = 0; i < 3; i++) {
        const json_t *row = json_array_get(rows_of(objects), i);
        assert_sum(text("([\\d.]+) \\(.*%%\\): %s$", escaped(row)), tags,
                   number_at(row, "samples"));
    }
    assert_sum("([\\d.]+) \\(.*%\\): .*book\\.counts\\[\\]$", tags,
               samples_with(objects, "name", "tally"));
    assert_sum("thread: Total ([\\d.]+)\\n.*: gets-rebuilt$", tags, samples);
}

Test(export, folded_stacks_have_the_totals_of_the_report)
{
    const char *capture = profile("--source signal", "gets-rebuilt").capture;
    const char *folded = run_ok("memprof export %s --format folded", capture).out;
    json_t *objects = view(capture, "objects");
    double tally = samples_with(objects, "name", "tally");
    cr_assert_geq(tally, 5);
    assert_sum(" (\\d+)$", folded, number_at(meta_of(objects), "samples"));
    assert_sum("^_start;.*;main;work_steadily;\\[global\\] tally (\\d+)$", folded, tally);
    assert_sum(" (\\d+)$", run_ok("memprof export %s --format folded --object tally", capture).out,
               tally);
}

Test(export, hardware_samples_carry_their_latency)
{
    need_program("go");
    need_program("sqlite3");
    const char *capture = profile("--source signal", "gets-rebuilt").capture;
    assert_contains(run("memprof export %s --format folded --latency", capture).err, "no latency");
    run_ok("sqlite3 %s \"REPLACE INTO meta VALUES ('sample_kind', 'accesses');"
           " UPDATE sample SET latency = 100 + rowid\"",
           capture);
    double cycles = query_number(capture, "SELECT sum(latency) FROM sample");
    assert_sum(" (\\d+)$", run_ok("memprof export %s --format folded --latency", capture).out,
               cycles);
    run_ok("memprof export %s -o out.pb.gz", capture);
    assert_sum("of (\\d+)cycles total", pprof("-top"), cycles);
}

Test(export, a_failure_to_write_is_reported_and_no_capture_is_overwritten)
{
    const char *capture = profile("--source signal", "gets-rebuilt").capture;
    const char *outputs[] = {capture, "/dev/full", "absent/out"};
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        struct outcome outcome = run("memprof export %s -o %s", capture, outputs[i]);
        assert_status(outcome, 1);
        assert_contains(outcome.err, outputs[i]);
    }
    run_ok("memprof report %s", capture);
    cr_assert_eq(run("memprof export %s --format svg", capture).status, 2);
}
