#include "harness.h"

UNPRIVILEGED_SUITE(query);

static const char *record(const char *name)
{
    run_ok("memprof run -q -o %s three-structures 10", name);
    return name;
}

/* The output of the manual's query that follows these words. */
static const char *run_documented(const char *capture, const char *words)
{
    g_autofree char *manual = NULL;
    cr_assert(g_file_get_contents(checkout_path("docs/capture.md"), &manual, NULL, NULL));
    assert_contains(manual, words);
    char *sql = strstr(strstr(manual, words), "```sql") + strlen("```sql");
    *strstr(sql, "```") = '\0';
    write_file("query.sql", sql);
    return run_ok("sqlite3 -readonly -bail %s '.read query.sql'", capture).out;
}

static void assert_in_order(const char *whole, const char *first, const char *second)
{
    assert_contains(whole, first);
    assert_contains(strstr(whole, first), second);
}

Test(query, the_manuals_queries_follow_an_object_and_a_thread)
{
    need_program("sqlite3");
    const char *capture = record("capture");
    assert_in_order(run_documented(capture, "How was one object used"), "allocated in make_table",
                    "probe_table");
    assert_in_order(run_documented(capture, "Which objects did"), "make_node|heap",
                    "histogram|global");
    assert_contains(run_documented(capture, "Which lines touch"), "|");
    assert_contains(run_documented(capture, "Which pages of"), "|");
    assert_in_order(run_documented(capture, "Where was the site"), "make_node", "main");
}

static void assert_sql_agrees_with_report(const char *capture, const char *function)
{
    json_t *row = row_with(view(capture, "objects"), "name", function);
    const char *is_site =
        text("name = '%s' AND '%s' = name || ' (' ||"
             " substr(file, length(rtrim(file, replace(file, '/', ''))) + 1) || ':' || line || ')'",
             function, string_at(row, "name"));
    const char *is_object = text("object = '%s'", function);
    cr_assert_gt(query_number(capture, text("SELECT count(*) FROM objects WHERE %s", is_site)), 0);
    cr_assert_eq(
        query_number(capture, text("SELECT sum(calls) FROM allocations WHERE %s", is_site)), 1);
    cr_assert_eq(query_number(capture, text("SELECT count(*) FROM blocks WHERE %s", is_object)), 1);
    cr_assert_eq(query_number(capture, text("SELECT count(*) FROM samples WHERE %s", is_object)),
                 number_at(row, "samples"));
}

Test(query, sql_names_sites_beyond_operator_new_and_wrappers)
{
    need_source("signal");
    assert_sql_agrees_with_report(profile("", "keeps-a-ledger").capture,
                                  "bank::Ledger::open_accounts");
    assert_sql_agrees_with_report(profile("", "wraps-malloc").capture, "inlined_maker");
}

Test(query, symbolize_renames_the_sites_in_sql)
{
    need_source("signal");
    need_program("strip");
    run_ok("mkdir debug");
    run_ok("cp '%s' debug", checkout_path("build/targets/wraps-malloc"));
    run_ok("strip -o stripped debug/wraps-malloc");
    const char *capture = profile("", "./stripped").capture;
    cr_assert_eq(query_number(capture, "SELECT count(*) FROM objects WHERE name = 'inlined_maker'"),
                 0);
    run_ok("memprof symbolize %s --debug-dir debug", capture);
    assert_sql_agrees_with_report(capture, "inlined_maker");
}

Test(query, two_recordings_merge_by_site_and_can_be_filtered_apart)
{
    double first = samples_with(view(record("first"), "objects"), "name", "make_node");
    json_t *second = view(record("second"), "objects");
    json_t *both = view("first second", "objects");
    cr_assert_eq(number_at(row_with(both, "name", "make_node"), "samples"),
                 first + samples_with(second, "name", "make_node"));

    int pid = (int)query_number("first", "SELECT pid FROM samples");
    json_t *tree =
        view("first second", text("stacks --tree top-down --object make_node --pid %d", pid));
    cr_assert_eq(number_at(meta_of(tree), "selected_samples"), first);
    cr_assert_geq(number_at(row_with(tree, "name", "walk_list"), "self_samples"), first / 2);

    struct outcome slip = run("memprof report first --object make_nod");
    assert_status(slip, 1);
    assert_contains(slip.err, "'make_node (three-structures.c:");
    assert_status(run("memprof report first --time 3-1"), 2);
    assert_status(run("memprof report first --view lines --tree top-down"), 2);
}
