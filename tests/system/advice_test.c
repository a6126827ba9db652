/* Each fault gets its advice, and neither its fixed twin nor a look-alike gets any. */
#include "side_by_side.h"

UNPRIVILEGED_SUITE(advice);

static const char *record(const char *options, const char *line)
{
    need_source("timer");
    struct profile run = profile(text("--source timer %s", options), line);
    assert_status(run.outcome, 0);
    return run.capture;
}

static const char *record_large(const char *kind)
{
    return record("", text("advice-twins %s", kind));
}

static const char *record_counters(const char *kind)
{
    return record_side_by_side(text("advice-twins %s", kind));
}

static json_t *first_finding(const char *capture, const char *kind, const char *object,
                             const char *function)
{
    json_t *report = view(capture, "advice"), *finding = row_with(report, "finding", kind);
    cr_assert(finding == json_array_get(rows_of(report), 0) &&
                  row_matches(finding, "object", object) &&
                  row_matches(finding, "code", text("%s (advice-twins.c:", function)) &&
                  number_at(finding, "percent") > 40,
              "%s", describe(report));
    return finding;
}

/* Reasons for giving no advice, as regular expressions. */
#define WAITS_LITTLE "only (about )?\\d+% of the time waits for memory"
#define NO_KNOWN_FIX "(about )?\\d+% of the time waits for memory.* in no pattern with a known fix"

static void assert_no_advice(const char *capture, const char *options, const char *reason)
{
    const char *report = run_ok("memprof report %s --view advice %s", capture, options).out;
    cr_assert(g_regex_match_simple(text("^No advice: (%s)", reason), report, G_REGEX_MULTILINE, 0),
              "expected the reason '%s' in:\n%s", reason, report);
}

static void assert_lacks(const char *capture, const char *kind)
{
    json_t *report = view(capture, "advice");
    cr_assert_eq(samples_with(report, "finding", kind), 0, "%s", describe(report));
}

/* A fixed twin is quick, so it is sampled fast. It may well be held by bandwidth now. */
static void assert_fixed(const char *twin, const char *kind)
{
    assert_lacks(record("--frequency 10000", text("advice-twins %s fixed", twin)), kind);
}

Test(advice, falsely_shared_fields_are_to_be_parted)
{
    json_t *finding =
        first_finding(record_counters("false-sharing"), "false sharing", "counters", "count");
    assert_contains(string_at(finding, "change"), "'hits'");
    assert_contains(string_at(finding, "change"), "'misses'");
}

Test(advice, contended_atomic_is_to_be_sharded)
{
    json_t *finding =
        first_finding(record_counters("contended-atomic"), "contended atomic", "counters", "count");
    assert_contains(string_at(finding, "evidence"), "'hits' of struct counters");
    assert_contains(string_at(finding, "change"), "shard");
}

Test(advice, counters_on_lines_of_their_own_need_nothing)
{
    assert_no_advice(record_counters("false-sharing fixed"), "", WAITS_LITTLE);
    assert_no_advice(record_counters("contended-atomic fixed"), "", WAITS_LITTLE);
}

Test(advice, sparse_struct_is_to_be_split)
{
    assert_fixed("sparse-struct", "sparse struct");
    json_t *finding = first_finding(record_large("sparse-struct"), "sparse struct", "sparse_struct",
                                    "total_orders");
    assert_contains(string_at(finding, "evidence"), "of the 256 B of struct order");
    assert_contains(string_at(finding, "change"), "split");
}

Test(advice, scattered_nodes_are_to_be_pooled)
{
    assert_fixed("pointer-chasing", "pointer chasing");
    json_t *finding = first_finding(record_large("pointer-chasing"), "pointer chasing",
                                    "pointer_chasing", "walk");
    assert_contains(string_at(finding, "evidence"), "2,097,152 separate blocks of about 96 B");
}

Test(advice, random_access_wants_huge_pages_and_says_if_their_size_is_unknown)
{
    const char *capture = record_large("random-access");
    json_t *known = first_finding(capture, "random access", "random_access", "probe");
    assert_contains(string_at(known, "evidence"), "; 0% of it was on huge pages");
    cr_assert(g_str_has_prefix(string_at(known, "change"), "put it on huge pages"));

    run_ok("sqlite3 %s 'DELETE FROM page_size'", capture);
    json_t *unknown = first_finding(capture, "random access", "random_access", "probe");
    assert_contains(string_at(unknown, "evidence"), "not recorded");
    cr_assert(g_str_has_prefix(string_at(unknown, "change"), "if "));
}

Test(advice, random_access_on_huge_pages_needs_nothing)
{
    const char *capture = record_large("random-access fixed");
    cr_assert_gt(query_number(capture, "SELECT count(*) FROM page_size"), 0);
    if (!query_number(capture, "SELECT max(2 * huge_bytes > resident_bytes) FROM page_size"))
        cr_skip_test("the kernel gave few or no transparent huge pages");
    assert_no_advice(capture, "--relative --function probe",
                     NO_KNOWN_FIX ".*on huge pages already");
}

Test(advice, struct_that_is_used_whole_is_not_sparse)
{
    const char *capture = record("", "needs-no-advice whole");
    assert_sampled(view(capture, "fields"), "type", "struct record", 200);
    assert_lacks(capture, "sparse struct");
}

Test(advice, long_work_on_each_block_is_not_chasing)
{
    assert_no_advice(record("", "needs-no-advice dwell"), "", WAITS_LITTLE "|" NO_KNOWN_FIX);
}

Test(advice, long_rows_chosen_at_random_are_not_random_access)
{
    const char *capture = record("--frequency 4000", "needs-no-advice rows");
    assert_lacks(capture, "random access");
}

Test(advice, strides_that_do_not_wait_need_nothing)
{
    assert_no_advice(record("", "needs-no-advice small-columns"), "", WAITS_LITTLE);
    assert_no_advice(record("", "needs-no-advice worked-columns"), "", WAITS_LITTLE);
}

Test(advice, a_fill_that_is_all_used_is_needed)
{
    assert_no_advice(record("", "needs-no-advice used-fill"), "", WAITS_LITTLE);
    assert_lacks(record("", "needs-no-advice computed-fill"), "needless fill");
}

Test(advice, a_sieve_is_no_fill)
{
    assert_lacks(record("", "needs-no-advice sieve"), "needless fill");
}

Test(advice, a_gauge_is_no_reference_count)
{
    assert_no_advice(record("", "needs-no-advice gauge"), "", WAITS_LITTLE);
}

Test(advice, says_why_there_is_none)
{
    assert_no_advice(record("--frequency 50", "needs-no-advice cached"), "", "too few samples");
    assert_no_advice(record("", "needs-no-advice cached"), "", WAITS_LITTLE);
    assert_no_advice(record("", "needs-no-advice compute"), "", WAITS_LITTLE);
    assert_no_advice(record("--frequency 10000", "needs-no-advice kernel"), "",
                     ".*; \\d+% of the CPU time goes to the kernel");
    assert_no_advice(record("--source faults", "needs-no-advice whole"), "", "page faults");
}

Test(advice, ends_the_summary)
{
    need_timer_and_two_cpus();
    assert_contains(run_ok("memprof-run shares-lines unoptimised").err,
                    "\nadvice: false sharing (");
    const char *summary = run_ok("memprof-run needs-no-advice compute").err;
    cr_assert(g_regex_match_simple("\nno advice: " WAITS_LITTLE, summary, 0, 0), "%s", summary);
}

/* On one node this program gets a NUMA prediction, which is no advice. */
Test(advice, openmp_fortran_has_its_own_names_and_no_numa_advice)
{
    need_program("gfortran");
    run_ok("gfortran -O2 -g -fopenmp -o grid %s",
           checkout_path("tests/targets/relaxes-a-grid.f90"));
    const char *capture = record("", "env OMP_NUM_THREADS=2 ./grid");
    assert_sampled(view(capture, "objects"), "name", "make_grids (relaxes-a-grid.f90:7)", 20);
    assert_sampled(view(capture, "functions"), "name", "relax", 20);
    if (query_number(capture, "SELECT count(DISTINCT node) FROM cpu") > 1)
        cr_skip_test("on several nodes the serial set-up is a real fault");
    assert_lacks(capture, "remote placement");
    assert_lacks(capture, "across nodes");
}
