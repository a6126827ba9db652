#include "side_by_side.h"

UNPRIVILEGED_SUITE(sharing);

enum { NO_OVERLAP = 77 };

static json_t *sharing_with(const char *source, const char *mode)
{
    need_timer_and_two_cpus();
    struct profile run = profile(text("--source %s", source), text("shares-lines %s", mode));
    if (run.outcome.status == NO_OVERLAP)
        cr_skip_test("the machine is too busy to run two threads side by side");
    assert_status(run.outcome, 0);
    return view(run.capture, "sharing");
}

static json_t *sharing_of(const char *mode)
{
    return sharing_with("timer", mode);
}

static json_t *sharing_of_counters(const char *mode)
{
    return view(record_side_by_side(text("counters %s", mode)), "sharing");
}

static json_t *only_line(const json_t *report, const char *verdict)
{
    cr_assert_eq(json_array_size(rows_of(report)), 1, "%s", describe(report));
    json_t *row = row_with(report, "verdict", verdict);
    cr_assert_eq(number_at(row, "thread_count"), 2, "%s", describe(report));
    return row;
}

static void assert_false_between(const json_t *report, const char *one, const char *other)
{
    json_t *row = only_line(report, "false");
    cr_assert(row_matches(row, "fields", one) && row_matches(row, "fields", other), "%s",
              describe(report));
}

static void assert_nothing(const json_t *report)
{
    cr_assert_geq(number_at(meta_of(report), "samples"), 100);
    cr_assert_eq(json_array_size(rows_of(report)), 0, "%s", describe(report));
}

Test(sharing, adjacent_counters_share_falsely)
{
    json_t *report = sharing_of_counters("adjacent");
    assert_false_between(report, "hits", "misses");
    json_t *row = row_with(report, "object", "make_stats");
    cr_assert_str_eq(string_at(row, "type"), "struct stats");
    cr_assert(row_matches(row, "sources", "count_misses (counters.c:30)"));
}

Test(sharing, one_counter_is_shared_truly)
{
    json_t *row = only_line(sharing_of_counters("same"), "true");
    cr_assert(row_matches(row, "fields", "hits") && row_matches(row, "accesses", "atomic"));
}

Test(sharing, padded_counters_are_not_shared)
{
    assert_nothing(sharing_of_counters("padded"));
}

TEST_BOTH_SOURCES(sharing, plain_stores_share_falsely)
{
    assert_false_between(sharing_with(source, "stores"), "left", "right");
}

Test(sharing, unoptimised_stores_share_falsely)
{
    assert_false_between(sharing_of("unoptimised"), "left", "right");
}

TEST_BOTH_SOURCES(sharing, a_reader_whose_pointer_is_in_the_red_zone_shares_falsely)
{
    assert_false_between(sharing_with(source, "leaf"), "left", "right");
    assert_nothing(sharing_with(source, "leaf-padded"));
}

Test(sharing, late_looks_at_a_pointer_do_not_turn_turns_into_contention)
{
    assert_nothing(sharing_of("leaf-turns"));
}

Test(sharing, a_writer_and_its_reader_share_truly)
{
    json_t *row = only_line(sharing_of("reader"), "true");
    cr_assert(row_matches(row, "accesses", "reads") && row_matches(row, "accesses", "writes"));
}

Test(sharing, readers_do_not_contend)
{
    assert_nothing(sharing_of("readers"));
}

Test(sharing, a_store_that_never_runs_makes_no_writer)
{
    assert_nothing(sharing_of("rare-writers"));
}

Test(sharing, taking_turns_is_not_contention)
{
    assert_nothing(sharing_of("turns"));
}

Test(sharing, neighbouring_blocks_share_falsely)
{
    cr_assert(row_matches(only_line(sharing_of("neighbours"), "false"), "object", "make_pair"));
}

TEST_BOTH_SOURCES(sharing, processes_contend_for_an_inherited_mapping)
{
    assert_false_between(sharing_with(source, "inherited"), "left", "right");
}

Test(sharing, processes_contend_for_a_file_at_different_addresses)
{
    json_t *row = only_line(sharing_of("file"), "false");
    cr_assert(json_is_true(json_object_get(row, "between_processes")));
}

Test(sharing, a_forks_private_copy_is_not_shared)
{
    assert_nothing(sharing_of("private"));
}

Test(sharing, loops_that_only_look_like_spins_are_not_waiting)
{
    need_source("timer");
    const char *capture = profile("--source timer", "never-spins").capture;
    assert_sampled(view(capture, "functions"), "name", "search_two_tables", 20);
    assert_sampled(view(capture, "functions"), "name", "look_at_free_lock", 20);
    assert_nothing(view(capture, "sharing"));
}

Test(sharing, a_loop_that_goes_round_without_a_pause_is_waiting)
{
    need_source("timer");
    assert_sampled(view(profile("--source timer", "awaits-a-flag").capture, "sharing"), "verdict",
                   "waiting", 100);
}

Test(sharing, an_openmp_barrier_is_waiting)
{
    need_timer_and_two_cpus();
    json_t *report =
        view(profile("", "env OMP_WAIT_POLICY=active waits-at-a-barrier").capture, "sharing");
    assert_sampled(report, "verdict", "waiting", 20);
    cr_assert_eq(samples_with(report, "verdict", "false") + samples_with(report, "verdict", "true"),
                 0, "%s", describe(report));
}
