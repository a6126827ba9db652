/* Checks the captures that tests/numa/init recorded on a kernel with two nodes. */
#include "../system/try_report.h"

SYSTEM_SUITE(two_nodes);

enum { TOLERANCE_PERCENT = 5 };
/* A cell of the matrix is empty, or not: the emulator does not share its time out evenly. */
enum { EMPTY, USED };

struct expectation {
    const char *pattern;
    int matrix[2][2]; /* by CPU node, then memory node */
};

static const char *capture_of(const char *name)
{
    return checkout_path(text("build/numa/out/%s.memprof", name));
}

static const char *guest_file(const char *name)
{
    return run_ok("cat '%s'", checkout_path(text("build/numa/out/%s", name))).out;
}

static json_t *table_view(const char *name, const char *options)
{
    return view(capture_of(name), text("%s --object make_table", options));
}

static json_t *table_row(const char *name)
{
    return row_with(table_view(name, "numa"), "name", "make_table");
}

static void expect_matrix(const char *name, const int expected[2][2])
{
    json_t *report = table_view(name, "numa --by matrix"), *row;
    double samples[2][2] = {0}, total = 0;
    size_t index;
    json_array_foreach(rows_of(report), index, row)
    {
        if (json_is_null(json_object_get(row, "memory_node")))
            continue;
        int cpu = (int)number_at(row, "cpu_node"), memory = (int)number_at(row, "memory_node");
        cr_assert(cpu >= 0 && cpu < 2 && memory >= 0 && memory < 2, "%s", describe(report));
        samples[cpu][memory] = number_at(row, "samples");
        total += samples[cpu][memory];
    }
    cr_assert_geq(total, 60, "%s", describe(report));
    for (int cell = 0; cell < 4; cell++) {
        bool is_used = 100 * samples[cell / 2][cell % 2] / total > TOLERANCE_PERCENT;
        cr_expect_eq(is_used, expected[cell / 2][cell % 2], "%s, CPU node %d, memory node %d: %s",
                     name, cell / 2, cell % 2, describe(report));
    }
}

static void expect_advice(const char *name, const char *pattern)
{
    static const char *const advised[][3] = {
        {"placed elsewhere", "remote placement", "first-touch"},
        {"used in turns", "used in turns", "pin"},
        {"shared, read-mostly", "read across nodes", "replicate"},
        {"shared, written", "written across nodes", "interleave"},
    };
    /* An emulator's latencies mean nothing. The advice is for a typical machine with a small L3. */
    run_ok("cp '%s' typical", capture_of(name));
    run_ok("sqlite3 typical 'DELETE FROM timed_access; DELETE FROM cache;"
           " INSERT INTO cache VALUES (3, 2 << 20, 64, 18000, 1800)'");
    json_t *report = view("typical", "advice");
    /* The patterns sweep and fill their table, so they may get advice of other kinds too. */
    for (size_t i = 0; i < G_N_ELEMENTS(advised); i++) {
        if (!g_str_equal(pattern, advised[i][0])) {
            cr_expect_eq(samples_with(report, "finding", advised[i][1]), 0, "%s: %s", name,
                         describe(report));
            continue;
        }
        json_t *finding = row_with(report, "finding", advised[i][1]);
        cr_expect(row_matches(finding, "object", "make_table") &&
                      row_matches(finding, "change", advised[i][2]),
                  "%s: %s", name, describe(report));
    }
}

/* Everything that must hold for one pattern, or for its fix, is checked here. */
static void check(const char *name, struct expectation expected)
{
    expect_matrix(name, expected.matrix);
    json_t *table = table_row(name);
    cr_expect_str_eq(string_at(table, "pattern"), expected.pattern, "%s: %s", name,
                     json_dumps(table, 0));
    cr_expect(json_is_false(json_object_get(table, "predicted")));
    expect_advice(name, expected.pattern);
}

Test(two_nodes, table_touched_first_by_one_thread_is_placed_elsewhere)
{
    check("remote", (struct expectation){"placed elsewhere", {{USED, EMPTY}, {USED, EMPTY}}});
    check("remote-fixed", (struct expectation){"local", {{USED, EMPTY}, {EMPTY, USED}}});
}

Test(two_nodes, table_beyond_l3_gets_advice_though_it_waits_little)
{
    run_ok("cp '%s' quick", capture_of("remote"));
    run_ok("sqlite3 quick 'DELETE FROM timed_access; DELETE FROM cache; INSERT INTO cache VALUES"
           " (1, 32768, 64, 1500, 300), (2, 524288, 64, 1600, 310), (3, 2 << 20, 64, 1700, 320),"
           " (4, 0, 64, 1800, 330)'");
    json_t *report = view("quick", "advice");
    cr_expect_lt(number_at(meta_of(report), "waiting_percent"), 40);
    cr_expect_gt(samples_with(report, "finding", "remote placement"), 0, "%s", describe(report));
}

Test(two_nodes, table_passed_between_nodes_is_used_in_turns)
{
    check("turns", (struct expectation){"used in turns", {{USED, EMPTY}, {USED, EMPTY}}});
    check("turns-fixed", (struct expectation){"local", {{USED, EMPTY}, {EMPTY, EMPTY}}});
}

Test(two_nodes, table_read_from_both_nodes_is_read_mostly)
{
    check("readers", (struct expectation){"shared, read-mostly", {{USED, EMPTY}, {USED, EMPTY}}});
    check("readers-fixed", (struct expectation){"local", {{USED, EMPTY}, {EMPTY, USED}}});
}

Test(two_nodes, table_written_from_both_nodes_is_shared_until_interleaved)
{
    check("writers", (struct expectation){"shared, written", {{USED, EMPTY}, {USED, EMPTY}}});
    check("writers-fixed", (struct expectation){"interleaved", {{USED, USED}, {USED, USED}}});
}

Test(two_nodes, changes_of_node_and_moves_of_pages_are_counted)
{
    check("wanderer", (struct expectation){"used in turns", {{USED, EMPTY}, {USED, EMPTY}}});
    json_t *thread = json_array_get(rows_of(table_view("wanderer", "numa --by thread")), 0);
    cr_expect_eq(number_at(thread, "node_changes"), 1);
    cr_expect_eq(number_at(table_row("wanderer"), "page_moves"), 0);
    cr_expect_gt(number_at(table_row("wanderer-fixed"), "page_moves"), 0);
}

Test(two_nodes, allocating_and_first_touching_threads_are_told_apart)
{
    json_t *before = table_row("remote"), *after = table_row("remote-fixed");
    cr_expect_eq(number_at(before, "first_touched_by"), number_at(before, "allocated_by"));
    cr_expect_eq(number_at(before, "first_touch_node"), 0);
    cr_expect_neq(number_at(after, "first_touched_by"), number_at(after, "allocated_by"));
}

Test(two_nodes, faults_alone_show_placement_but_no_pattern)
{
    json_t *table = table_row("faults");
    cr_expect_geq(number_at(table, "threads"), 2);
    cr_expect(json_is_null(json_object_get(table, "pattern")));
    cr_expect_eq(query_number(capture_of("faults"),
                              "SELECT count(*) FROM samples JOIN cpu ON cpu.id = cpu "
                              "WHERE kind = 'heap' AND function = 'fill' AND page_node != node"),
                 0);
}

Test(two_nodes, ordinary_user_of_a_stock_kernel_gets_a_report)
{
    cr_assert_str_eq(guest_file("user-id"), "1000\n");
    cr_assert_str_eq(guest_file("paranoid"), "3\n");
    cr_expect_str_eq(string_at(meta_of(view(capture_of("user"), "objects")), "source"), "signal");
    assert_contains(guest_file("user-summary"), "make_table");
    assert_contains(guest_file("user-summary"), "advice: remote placement");
    assert_contains(guest_file("user-report"), "placed elsewhere");
    check("user", (struct expectation){"placed elsewhere", {{USED, EMPTY}, {USED, EMPTY}}});
}

/* The figure is one more than the number of pages, out of 4,096, that do not lie as asked. */
static void expect_placed(const char *change, double plain, double most)
{
    json_t *report = parse_try_report(guest_file(text("%s.json", change)));
    json_t *row = row_with(report, "change", change);
    cr_expect(row_matches(row, "object", "make_table") && row_matches(row, "verdict", "faster") &&
                  row_matches(row, "effect", "16 MiB"),
              "%s", describe(report));
    cr_expect_eq(number_at(meta_of(report), "plain"), plain);
    cr_expect_leq(plain / number_at(row, "speedup"), most, "%s", describe(report));
}

/* A part next to the border may have had no sample. */
Test(two_nodes, try_puts_each_part_on_its_users_node)
{
    expect_placed("local", 2049, 2 + 4096.0 / 16);
    assert_contains(guest_file("user-summary"), "memprof try -- numa-patterns remote");
}

Test(two_nodes, try_interleaves_every_page)
{
    expect_placed("interleave", 4096, 1.01);
}

Test(two_nodes, try_sets_no_policy_under_a_seccomp_filter)
{
    json_t *report = parse_try_report(guest_file("filtered.json"));
    cr_expect_gt(number_at(meta_of(report), "runs"), 3);
    assert_none_failed(report);
}
