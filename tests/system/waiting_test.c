/* Waiting, on loops whose answers are beyond doubt on any machine. `make bench` has the rest. */
#include "side_by_side.h"

UNPRIVILEGED_SUITE(waiting);

static const double much = 55, little = 30;

/* As a share of the function's own time. */
static double waiting_in(const char *capture, const char *function)
{
    json_t *meta = meta_of(view(capture, text("objects --relative --under %s", function)));
    return number_at(meta, "waiting_percent");
}

#define assert_waiting(capture, function, relation, bound)                                         \
    cr_assert(waiting_in(capture, function) relation(bound), "%s waits for %.0f%%", function,      \
              waiting_in(capture, function))

static void assert_pattern(const char *capture, const char *function, const char *pattern,
                           int stride)
{
    json_t *report = view(capture, text("lines --function %s", function));
    json_t *row = row_with(report, "pattern", "");
    cr_assert(row_matches(row, "pattern", pattern) &&
                  (!stride || number_at(row, "stride") == stride),
              "%s", describe(report));
}

TEST_BOTH_SOURCES(waiting, only_loops_that_miss_wait)
{
    const char *capture = profile(text("--source %s", source), "waits").capture;
    assert_waiting(capture, "large_chain", >, 85);
    assert_waiting(capture, "large_gather", >, much);
    assert_waiting(capture, "column_walk", >, much);
    assert_waiting(capture, "small_chain", <, little);
    assert_waiting(capture, "tiles_in_order", <, little + 10);
    assert_pattern(capture, "large_chain", "chain", 0);
    assert_pattern(capture, "large_gather", "gather", 0);
    assert_pattern(capture, "column_walk", "stride", 32768);
    assert_pattern(capture, "tiles_in_order", "stride", 8);

    json_t *objects = view(capture, "objects"), *first = json_array_get(rows_of(objects), 0);
    cr_assert_str_eq(string_at(meta_of(objects), "waiting_method"), "timed");
    cr_assert(row_matches(first, "name", "large_") || row_matches(first, "name", "column_"), "%s",
              describe(objects));
    json_t *load = json_array_get(rows_of(view(capture, "lines --function large_chain")), 0);
    cr_assert_gt(number_at(load, "miss_percent"), 60);
    json_t *levels = view(capture, "levels --function large_chain");
    first = json_array_get(rows_of(levels), 0);
    cr_assert(row_matches(first, "name", "DRAM") || row_matches(first, "name", "L3"), "%s",
              describe(levels));
    assert_contains(string_at(meta_of(levels), "note"), "Measured by timing");
    first = json_array_get(rows_of(view(capture, "latency --function large_chain")), 0);
    cr_assert_geq(number_at(first, "min_cycles"), 32);

    /* This load overwrites its own index, so no sample knows where in the block it was. */
    cr_assert_gt(query_number(capture, "SELECT count(*) FROM timed_accesses WHERE function = "
                                       "'small_chain' AND offset < 16384 AND offset % 8 = 0"),
                 0);
}

Test(waiting, calls_stores_and_vector_branches_are_followed)
{
    const char *capture = profile("", "waits-in-more-ways scatter compare_keys real_library_calls "
                                      "atomic_histogram lone_atomic")
                              .capture;
    assert_waiting(capture, "scatter", >, much);
    assert_waiting(capture, "compare_keys", >, much);
    assert_waiting(capture, "atomic_histogram", >, much);
    assert_waiting(capture, "real_library_calls", <, little);
    assert_waiting(capture, "lone_atomic", <, little);
}

Test(waiting, contention_is_waiting)
{
    cr_assert_gt(
        number_at(meta_of(view(record_side_by_side("advice-twins false-sharing"), "objects")),
                  "waiting_percent"),
        much);
    cr_assert_lt(
        number_at(meta_of(view(record_side_by_side("advice-twins false-sharing fixed"), "objects")),
                  "waiting_percent"),
        little);
}

Test(waiting, without_timed_loads_it_is_estimated)
{
    need_source("timer");
    struct outcome summary = run_ok("memprof run --no-timed-loads -o out waits-in-more-ways "
                                    "histogram lone_atomic");
    assert_contains(summary.err, "% of user time waits for memory (~: estimated");
    assert_waiting("out", "histogram", >, much);
    assert_waiting("out", "lone_atomic", <, little);

    const char *capture = profile("--no-timed-loads", "waits").capture;
    assert_waiting(capture, "large_gather", >, much);
    assert_waiting(capture, "tiles_at_random", <, little + 10);
    assert_waiting(capture, "hot_corner", <, much);
    assert_waiting(capture, "small_chain", <, little);

    /* This load overwrites its index, so its footprint comes from the accesses that follow. */
    assert_waiting(profile("--no-timed-loads", "three-structures").capture, "probe_table", >, much);
}

Test(waiting, sqlite_does_not_wait_for_its_stack)
{
    need_program("sqlite3");
    json_t *stack =
        row_with(view(profile("", sqlite_workload()).capture, "objects"), "name", "[stack]");
    cr_assert_lt(number_at(stack, "waiting_percent"), number_at(stack, "percent") / 4);
}

Test(waiting, the_summary_names_the_block_that_the_kernel_works_on)
{
    need_source("timer");
    /* In a new VM every fault can be slow, and then they do not look like a burst. */
    run_ok("touches-fresh-pages");
    struct outcome summary = run_ok("memprof run -o out touches-fresh-pages");
    assert_contains(summary.err, "% of CPU time goes to page faults, led by make_fresh");
    json_t *report = view("out", "objects"), *meta = meta_of(report);
    double system_percent = 100 * number_at(meta, "system_ns") /
                            (number_at(meta, "system_ns") + number_at(meta, "user_ns"));
    double faults = number_at(row_with(report, "name", "make_fresh"), "fault_percent");
    cr_assert(faults > system_percent / 2 && faults < system_percent + 0.01, "%s",
              describe(report));
}
