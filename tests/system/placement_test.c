/* What one node can show of NUMA patterns and footprints; tests/numa has the rest. */
#include "harness.h"

UNPRIVILEGED_SUITE(placement);

static void expect_prediction(const char *source, const char *arguments, const char *pattern)
{
    /* At the rate of signals, too few samples would meet on a page of the full table. */
    const char *line =
        text("numa-patterns%s %s", strcmp(source, "signal") == 0 ? "-small" : "", arguments);
    json_t *report = view(profile(text("--source %s", source), line).capture, "numa");
    json_t *table = row_with(report, "name", "make_table");
    if (!json_is_true(json_object_get(table, "predicted")))
        cr_skip_test("predictions are made only on a machine with one NUMA node");
    cr_expect_str_eq(string_at(table, "pattern"), pattern, "%s: %s", line, describe(report));
}

TEST_BOTH_SOURCES(placement, sharing_between_threads_is_predicted)
{
    expect_prediction(source, "turns", "used in turns");
    expect_prediction(source, "readers", "shared, read-mostly");
    expect_prediction(source, "writers", "shared, written");
}

Test(placement, first_touch_by_the_wrong_thread_is_predicted)
{
    need_source("timer");
    expect_prediction("timer", "remote", "placed elsewhere");
    expect_prediction("timer", "remote fixed", "local");
}

Test(placement, unit_that_a_view_lacks_is_refused)
{
    struct outcome outcome = run("memprof report absent.memprof --view numa --by block");
    assert_status(outcome, 2);
    assert_contains(outcome.err, "matrix");
}
