#include "../report_fixture.h"

static struct mp_criteria criteria;

/* Samples 1-6 are the main thread's loads from the table, on CPU 0. Samples 7-10 are another
 * process's stores to the list, inside memcpy, on CPU 1. Sample n comes n seconds in. */
static void set_up(void)
{
    capture_set_up();
    capture_samples(capture_site("make_table @a.c:2", 4096), 6);
    capture_samples(capture_site("make_list @a.c:1", 64), 4);
    capture_sql("INSERT INTO process (id, pid, generation, name) VALUES (2, 200, 0, 'helper');"
                "INSERT INTO thread (id, process_id, tid, name) VALUES (2, 2, 201, 'io\x1b[2J');"
                "INSERT INTO cpu VALUES (0, 0), (1, 1); REPLACE INTO meta VALUES ('start_ns', 0);"
                "UPDATE sample SET cpu = 0, direction = 1, address = 0x7000 + 16 * time_ns;"
                "UPDATE sample SET thread_id = 2, cpu = 1, direction = 2, stack_id = %d"
                " WHERE time_ns > 6; UPDATE sample SET time_ns = time_ns * 1000000000",
                capture_stack("memcpy #libc.so.6 | fill | serve | main"));
    capture.query.criteria = &criteria;
}

static void tear_down(void)
{
    mp_criteria_clear(&criteria);
    capture_tear_down();
}

TestSuite(filters, .init = set_up, .fini = tear_down);

static void add(enum mp_criterion criterion, const char *value)
{
    struct mp_error err;
    cr_assert(mp_criteria_add(&criteria, criterion, value, &err), "%s", err.message);
}

static size_t count_with(enum mp_criterion criterion, const char *value)
{
    mp_criteria_clear(&criteria);
    add(criterion, value);
    return json_array_size(report_rows("samples"));
}

static const char *error_with(enum mp_criterion criterion, const char *value)
{
    static struct mp_error err;
    mp_criteria_clear(&criteria);
    add(criterion, value);
    cr_assert_null(mp_query_open(capture.path, &capture.query, &err));
    return err.message;
}

Test(filters, each_selects_its_samples)
{
    static const struct {
        enum mp_criterion criterion;
        const char *value;
        size_t samples;
    } cases[] = {
        {MP_BY_PID, "200", 4},         {MP_BY_PID, "100,200", 10},
        {MP_BY_COMM, "app", 6},        {MP_BY_THREAD, "201", 4},
        {MP_BY_THREAD, "ma*", 6},      {MP_BY_CPU, "1", 4},
        {MP_BY_CPU, "0-1", 10},        {MP_BY_NODE, "0", 6},
        {MP_BY_LOADS, NULL, 6},        {MP_BY_STORES, NULL, 4},
        {MP_BY_FUNCTION, "memcpy", 4}, {MP_BY_FUNCTION, "fill", 4},
        {MP_BY_FUNCTION, "serve", 0},  {MP_BY_CALLER, "serve", 4},
        {MP_BY_CALLER, "main", 10},    {MP_BY_OBJECT, "make_list", 4},
        {MP_BY_OBJECT, "a.c:2", 6},    {MP_BY_OBJECT, "make_list (a.c:1)", 4},
        {MP_BY_ADDRESS, "7010", 1},    {MP_BY_ADDRESS, "0x7010-0x7040", 3},
        {MP_BY_TIME, "2-4", 2},        {MP_BY_TIME, "-1500ms,9-", 3},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_expect_eq(count_with(cases[i].criterion, cases[i].value), cases[i].samples, "--%s %s",
                     mp_criterion_spellings[cases[i].criterion].option, cases[i].value);
}

Test(filters, all_must_be_met_and_every_view_obeys)
{
    add(MP_BY_LOADS, NULL);
    add(MP_BY_TIME, "5-");
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        assert_value(report_meta((*view)->name), -1, "selected_samples", "2");
        assert_contains(report_as("text", (*view)->name), "--time 5- --loads selects 2 samples");
    }
    assert_value(report_rows("stacks"), 0, "samples", "2");
}

Test(filters, shares_are_of_all_samples_unless_relative)
{
    add(MP_BY_PID, "200");
    assert_value(report_rows("objects"), 0, "percent", "40.0");
    assert_contains(report_as("text", "objects"), "shares are of all samples");
    criteria.relative = true;
    assert_value(report_rows("objects"), 0, "percent", "100.0");
    assert_value(report_meta("objects"), -1, "percent_of", "selected");
    assert_value(report_meta("objects"), -1, "recorded_samples", "10");
}

Test(filters, a_phase_lasts_until_the_next_mark_of_its_own_process)
{
    capture_sql("INSERT INTO mark VALUES (2e9, 1, 'load'), (5e9, 1, 'solve'), (9e9, 2, 'load')");
    cr_assert_eq(count_with(MP_BY_PHASE, "load"), 3 + 2);
    cr_assert_eq(count_with(MP_BY_PHASE, "solve"), 2);
    assert_contains(error_with(MP_BY_PHASE, "slove"), "the nearest is 'solve'");
}

Test(filters, an_access_to_an_unknown_node_is_neither_local_nor_remote)
{
    capture_sql("UPDATE sample SET page_node = 0 WHERE time_ns > 1e9");
    cr_assert_eq(count_with(MP_BY_MEMORY_NODE, "0"), 9);
    cr_assert_eq(count_with(MP_BY_LOCAL, NULL), 5);
    cr_assert_eq(count_with(MP_BY_REMOTE, NULL), 4);
    assert_contains(report_as("text", "objects"), "their node is not known: 1");
}

static void assert_nodes_in_sql(const char *view, const char *expected)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT group_concat(coalesce(page_node, '-'), '') FROM %s", view);
    sqlite3_stmt *row;
    cr_assert_eq(sqlite3_prepare_v2(capture.db, sql, -1, &row, NULL), SQLITE_OK);
    cr_assert_eq(sqlite3_step(row), SQLITE_ROW);
    cr_expect_str_eq((const char *)sqlite3_column_text(row, 0), expected);
    sqlite3_finalize(row);
}

/* The block of samples 1-6 is released within the lag of the last two. */
static void make_two_nodes_stale(void)
{
    capture_sql("INSERT INTO meta VALUES ('page_node_lag_ns', 1500000000);"
                "INSERT INTO block VALUES (1, 1, 1, 0x7000, 4096, 1, 6500000000),"
                " (2, 2, 2, 0x9000, 64, 1, NULL);"
                "UPDATE sample SET page_node = 0, block_id = thread_id");
}

Test(filters, a_stale_node_is_unknown_to_filters_and_to_sql)
{
    make_two_nodes_stale();
    capture_sql("INSERT INTO first_touch SELECT * FROM sample");
    assert_nodes_in_sql("samples", "0000--0000");
    assert_nodes_in_sql("first_touches", "0000--0000");
    /* Older captures have views without the rule. */
    capture_sql("DROP VIEW samples; DROP VIEW first_touches");
    for (int faults = 0; faults < 2; faults++) {
        capture.query.faults = faults;
        cr_assert_eq(count_with(MP_BY_MEMORY_NODE, "0"), 8);
        cr_assert_eq(count_with(MP_BY_LOCAL, NULL), 4);
        assert_contains(report_as("text", "objects"), "their node is not known: 2");
    }
    capture_sql("UPDATE block SET end_ns = 1");
    assert_contains(error_with(MP_BY_MEMORY_NODE, "0"), "cannot answer");
}

Test(filters, a_stale_node_stays_unknown_among_captures_with_other_lags)
{
    make_two_nodes_stale();
    capture.other_path = g_build_filename(capture.directory, "other", NULL);
    capture_sql("VACUUM INTO %Q", capture.other_path);
    capture_sql("UPDATE meta SET value = 1 WHERE key = 'page_node_lag_ns'");
    cr_assert_eq(count_with(MP_BY_MEMORY_NODE, "0"), 8 + 10);
}

Test(filters, a_physical_address_in_one_nodes_range_tells_the_node)
{
    make_two_nodes_stale();
    capture_sql("INSERT INTO node_memory VALUES (0, 0, 200), (1, 100, 300);"
                "UPDATE sample SET physical_address = 150 WHERE rowid = 5;"
                "UPDATE sample SET physical_address = 250 WHERE rowid = 6");
    assert_nodes_in_sql("samples", "0000-10000");
    cr_assert_eq(count_with(MP_BY_MEMORY_NODE, "1"), 1);
}

Test(filters, hardware_samples_are_selected_by_level_and_latency)
{
    capture_sql("REPLACE INTO meta VALUES ('source', 'ibs'), ('sample_kind', 'accesses');"
                "UPDATE sample SET latency = time_ns / 1e8, remote = cpu, level = iif(cpu, %d, %d)",
                MP_LEVEL_REMOTE_DRAM, MP_LEVEL_L1);
    cr_assert_eq(count_with(MP_BY_LEVEL, "L1"), 6);
    cr_assert_eq(count_with(MP_BY_LEVEL, "remote-dram"), 4);
    cr_assert_eq(count_with(MP_BY_LATENCY, "80"), 3);
    cr_assert_eq(count_with(MP_BY_REMOTE, NULL), 4);
    cr_assert_eq(count_with(MP_BY_LOCAL, NULL), 0, "a cache hit does not tell the memory's node");
}

Test(filters, unknown_values_get_near_matches_that_are_safe_to_print)
{
    assert_contains(error_with(MP_BY_OBJECT, "make_tabel"), "'make_table (a.c:2)'");
    assert_contains(error_with(MP_BY_FUNCTION, "Serve"), "the nearest is 'serve'");
    assert_contains(error_with(MP_BY_PID, "209"), "are '200 (helper)', '100 (app)'");
    assert_contains(error_with(MP_BY_THREAD, "io"), "'201 (io?[2J)'");
    assert_contains(error_with(MP_BY_CPU, "2"), "the highest is 1");
}

Test(filters, one_that_the_capture_cannot_answer_says_so)
{
    assert_contains(error_with(MP_BY_LEVEL, "L1"), "cannot answer --level");
    assert_contains(error_with(MP_BY_LATENCY, "9"), "cannot answer --min-latency");
    assert_contains(error_with(MP_BY_REMOTE, NULL), "cannot answer --remote");
    assert_contains(error_with(MP_BY_PHASE, "load"), "cannot answer --phase");
}

Test(filters, malformed_ranges_are_refused)
{
    static const char *const ranges[] = {"", "-", "5-2", "2-2", "0-0", "1-2-3", "1-2,", "x-"};
    struct mp_error err;
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        cr_expect_not(mp_criteria_add(&criteria, MP_BY_TIME, ranges[i], &err), "%s", ranges[i]);
        cr_expect_not(mp_criteria_add(&criteria, MP_BY_ADDRESS, ranges[i], &err), "%s", ranges[i]);
    }
    cr_expect_not(mp_criteria_add(&criteria, MP_BY_CPU, "-1", &err));
}
