/* diff on real rebuilds of a program that spends known amounts of CPU time. */
#include "harness.h"

static void enter(void)
{
    scratch_enter_unprivileged();
    need_source("timer");
}

TestSuite(diff, .init = enter);

enum { FAILURE = 1, MISUSE = 2, REGRESSION = 3, MS = 1000000 };

/* The later build has another name, another source file, other lines and other addresses. */
static void build(const char *name, bool moved, const char *flags)
{
    const char *source = run_ok("cat '%s'", checkout_path("tests/targets/gets-rebuilt.c")).out;
    const char *padding = "char pad[9999] = {1};\nint spare(int i) { return pad[i]; }\n\n\n\n\n\n";
    write_file(text("%s.c", name), text("%s%s", moved ? padding : "", source));
    run_ok("cc -O2 -g %s -o %s %s.c", flags, name, name);
}

/* Returns the captures' names. */
static const char *record(const char *program, int runs, const char *options)
{
    const char *captures = "";
    while (runs-- > 0) {
        struct profile made = profile(text("--source timer %s", options), program);
        assert_status(made.outcome, 0);
        captures = text("%s %s", captures, made.capture);
    }
    return captures;
}

static json_t *compare(const char *before, const char *after, const char *options)
{
    const char *out =
        run_ok("memprof diff %s --vs %s --format json %s", before, after, options).out;
    json_t *parsed = json_loads(out, JSON_REJECT_DUPLICATES, NULL);
    cr_assert(parsed, "not JSON:\n%s", out);
    return parsed;
}

static json_t *total_of(const json_t *report, const char *metric)
{
    return json_object_get(json_object_get(meta_of(report), "totals"), metric);
}

static const char *site_of(const char *program, const char *variable)
{
    const char *found = run_ok("grep -n '%s = calloc' %s.c", variable, program).out;
    return text("main (%s.c:%ld)", program, strtol(found, NULL, 10));
}

static void assert_change(const json_t *row, double before_ms, double after_ms)
{
    const char *shown = json_dumps(row, 0);
    cr_assert_float_eq(number_at(row, "before") / MS, before_ms, 0.3 * before_ms, "%s", shown);
    cr_assert_float_eq(number_at(row, "after") / MS, after_ms, 0.3 * after_ms, "%s", shown);
    cr_assert_eq(json_is_true(json_object_get(row, "significant")), before_ms != after_ms, "%s",
                 shown);
}

static void assert_no_change(const json_t *report)
{
    cr_assert_geq(json_array_size(rows_of(report)), 3);
    for (size_t i = 0; i < json_array_size(rows_of(report)); i++) {
        const json_t *row = json_array_get(rows_of(report), i);
        cr_assert(json_is_false(json_object_get(row, "significant")), "%s", json_dumps(row, 0));
    }
}

Test(diff, finds_the_one_object_and_function_that_grew_in_a_rebuild)
{
    build("old", false, "");
    build("new", true, "-DGROWING_MS=300 -DNEW_SITE");
    const char *before = record("./old", 1, ""), *after = record("./new", 1, "--frequency 2000");
    json_t *report = compare(before, after, "");
    json_t *grown = json_array_get(rows_of(report), 0);
    cr_assert_str_eq(string_at(grown, "name"), site_of("new", "growing"));
    cr_assert_str_eq(string_at(grown, "before_name"), site_of("old", "growing"));
    assert_change(grown, 50, 300);
    assert_change(row_with(report, "name", site_of("new", "steady")), 100, 100);
    assert_change(row_with(report, "name", "tally"), 100, 100);
    assert_change(row_with(report, "name", "work_more"), 50, 300);
    assert_change(row_with(report, "name", "work_steadily"), 200, 200);
    assert_change(total_of(report, "time"), 250, 500);

    struct outcome gate = run("memprof diff %s %s --fail-above 20", before, after);
    assert_status(gate, REGRESSION);
    assert_contains(gate.err, "regression");
    cr_assert(g_regex_match_simple("\\+\\d+ ms .* more +work_more", gate.out, 0, 0), "%s",
              gate.out);
    assert_contains(run_ok("memprof diff %s %s --format csv", before, after).out,
                    "\n\"functions\",\"time\",\"ns\",\"work_more\",\"work_more\",,,");
    run_ok("memprof diff %s %s --fail-above 300%%", before, after);
    run_ok("memprof diff %s %s --fail-above 0", after, before);
    run_ok("memprof diff %s %s --fail-above 20 --function work_steadily", before, after);
}

Test(diff, raises_no_alarm_where_only_lines_and_addresses_moved)
{
    build("old", false, "");
    build("new", true, "");
    const char *before = record("./old", 3, ""), *after = record("./new", 3, "");
    assert_no_change(compare(before, after, ""));
    assert_no_change(compare(before, after, "--metric bytes"));
    run_ok("memprof diff %s --vs %s --fail-above 0", before, after);
    run_ok("memprof diff %s --vs %s --fail-above 0 --metric allocations", before, after);
}

Test(diff, does_not_take_the_moved_code_of_a_stripped_program_for_new_code)
{
    build("old", false, "-s");
    build("new", true, "-s -no-pie");
    json_t *report = compare(record("./old", 1, ""), record("./new", 1, ""), "");
    assert_no_change(report);
    assert_change(row_with(compare("capture-1.memprof", "capture-2.memprof", "--view functions"),
                           "name", "[unnamed code in the program]"),
                  250, 250);
}

Test(diff, counts_allocations_and_their_bytes_exactly)
{
    build("old", false, "");
    build("new", true, "-DSCRAPS=1100");
    const char *before = record("./old", 1, ""), *after = record("./new", 1, "");
    json_t *report = compare(before, after, "--metric allocations");
    json_t *scraps = row_with(report, "name", "make_scraps");
    cr_assert(number_at(scraps, "before") == 1000 && number_at(scraps, "after") == 1100);
    cr_assert_eq(number_at(total_of(report, "bytes"), "change"), 100 * 100);
    const char *gate = text("memprof diff %s %s --metric", before, after);
    cr_assert_eq(run("%s allocations --fail-above 9", gate).status, REGRESSION);
    cr_assert_eq(run("%s allocations --fail-above 11", gate).status, 0);
    cr_assert_eq(run("%s bytes --fail-above 1", gate).status, REGRESSION);
}

/* A copy of the capture, changed by SQL. */
static const char *altered(const char *capture, const char *name, const char *sql)
{
    need_program("sqlite3");
    run_ok("cp %s %s", capture, name);
    run_ok("sqlite3 %s \"%s\"", name, sql);
    return name;
}

Test(diff, weighs_hardware_samples_by_latency_and_period)
{
    const char *quick =
        altered(record("gets-rebuilt", 1, ""), "quick",
                "REPLACE INTO meta VALUES ('source', 'ibs'), ('sample_kind', 'accesses'),"
                " ('period', 1000); UPDATE sample SET latency = 10");
    json_t *report = compare(quick, altered(quick, "slow", "UPDATE sample SET latency = 30"), "");
    json_t *total = total_of(report, "latency");
    cr_assert_eq(number_at(total, "before"),
                 query_number(quick, "SELECT count(*) * 10 * 1000 FROM sample"));
    cr_assert_float_eq(number_at(total, "percent"), 200, 1e-6);
}

/* A copy in which one in so many of these functions' samples counts twice. */
static const char *slowed(const char *capture, const char *name, int one_in, const char *function)
{
    return altered(capture, name,
                   text("INSERT INTO sample SELECT * FROM sample WHERE rowid %% %d = 0 AND stack_id"
                        " IN (SELECT stack_id FROM samples WHERE function LIKE '%s')",
                        one_in, function));
}

Test(diff, one_run_a_side_tells_a_regression_from_a_slower_machine)
{
    const char *base = altered(record("gets-rebuilt", 1, ""), "base",
                               "INSERT INTO sample SELECT sample.* FROM sample,"
                               " (SELECT 1 FROM term LIMIT 20) ORDER BY stack_id, object_id");
    const char *busy = slowed(base, "busy", 4, "%");
    assert_no_change(compare(base, busy, ""));
    assert_no_change(compare(busy, base, ""));
    assert_contains(run_ok("memprof diff base busy --fail-above 5").err, "several runs a side");

    json_t *all = compare(base, slowed(base, "all", 2, "%"), "");
    cr_assert_str_eq(string_at(total_of(all, "time"), "verdict"), "more");
    cr_assert_str_eq(string_at(row_with(all, "name", "work_steadily"), "verdict"), "more");
    cr_assert_eq(run("memprof diff base all --fail-above 45").status, REGRESSION);

    json_t *one = compare(base, slowed(base, "one", 2, "work_more"), "");
    cr_assert_str_eq(string_at(total_of(one, "time"), "verdict"), "more");
    cr_assert_str_eq(string_at(row_with(one, "name", "work_more"), "verdict"), "more");
    cr_assert_eq(run("memprof diff base one --fail-above 5").status, REGRESSION);
}

static void assert_refused(const char *arguments, int status, const char *cause)
{
    struct outcome outcome = run("memprof diff %s", arguments);
    assert_status(outcome, status);
    assert_contains(outcome.err, cause);
    cr_assert_str_empty(outcome.out);
}

Test(diff, refuses_what_cannot_be_compared)
{
    run_ok("memprof-run -q --source timer -o good gets-rebuilt");
    run_ok("memprof-run -q --source signal -o other gets-rebuilt");
    altered("good", "blank", "DELETE FROM sample");
    altered("good", "cut", "UPDATE meta SET value = 0 WHERE key = 'complete'");
    altered("good", "lossy", "REPLACE INTO loss VALUES ('samples', 100)");
    altered("good", "unhooked", "DELETE FROM allocation");
    assert_refused("good other", FAILURE, "sources differ");
    assert_refused("good blank", FAILURE, "blank is empty");
    assert_refused("good cut --vs good", FAILURE, "cut is incomplete");
    assert_refused("good lossy --fail-above 5", FAILURE, "samples lost");
    assert_contains(run_ok("memprof diff good lossy").out, "warning: lossy: samples lost");
    assert_refused("good unhooked --metric bytes", FAILURE, "unhooked has no record");
    assert_refused("good good --function absent --fail-above 5", FAILURE, "good: ");
    assert_refused("good", MISUSE, "two captures");
    assert_refused("good good good", MISUSE, "--vs");
    assert_refused("good good --vs", MISUSE, "--vs");
    assert_refused("good good --fail-above lots", MISUSE, "lots");
    assert_refused("good good --fail-above nan", MISUSE, "nan");
    assert_refused("good good --metric joy", MISUSE, "joy");
}
