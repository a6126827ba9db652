#include "../report_fixture.h"

#include "report/query/merged_capture.h"

#include <unistd.h>

/* The other capture has 3 samples on the table. This one has those too, 5 on a list, and other ids
 * for its objects and stacks. */
static void set_up(void)
{
    capture_set_up();
    capture_samples(capture_site("make_table @a.c:2 | main", 4096), 3);
    capture_sql("REPLACE INTO meta VALUES ('host', 'north'), ('start_ns', 1), ('end_ns', 50),"
                " ('user_ns', 40), ('frequency_hz', 1000); REPLACE INTO loss VALUES ('samples', 2);"
                "INSERT INTO warning VALUES ('common'); INSERT INTO cpu VALUES (0, 0), (1, 1);"
                "INSERT INTO block VALUES (1, 1, 1, 0x7000, 4096, 1, NULL);"
                "INSERT INTO mark VALUES (2, 1, 'solve'); UPDATE sample SET block_id = 1, cpu = 1");
    capture_sql("UPDATE location SET address = id");
    capture.other_path = g_build_filename(capture.directory, "other", NULL);
    capture_sql("VACUUM INTO %Q", capture.other_path);
    capture_sql("UPDATE object SET id = 9, stack_id = stack_id + 50;"
                "UPDATE stack SET id = id + 50, caller_id = caller_id + 50;"
                "UPDATE sample SET object_id = 9, stack_id = stack_id + 50;"
                "UPDATE allocation SET object_id = 9; UPDATE block SET object_id = 9");
    capture_samples(capture_site("make_list @a.c:1 | main", 64), 5);
    capture_sql("UPDATE location SET address = id");
}

TestSuite(merged, .init = set_up, .fini = capture_tear_down);

static const char *error_of(const char *other_path)
{
    static struct mp_error err;
    cr_assert_null(mp_query_open_all((const char *const[]){capture.path, other_path, NULL},
                                     &capture.query, &err));
    return err.message;
}

Test(merged, sites_and_stacks_join_while_blocks_and_threads_stay_apart)
{
    json_t *rows = report_rows("objects");
    cr_assert_eq(json_array_size(rows), 2);
    assert_value(rows, 0, "name", "make_table (a.c:2)");
    assert_value(rows, 0, "samples", "6");
    assert_value(rows, 0, "bytes", "8192");
    assert_value(rows, 0, "stacks", "1");
    assert_value(report_rows("stacks"), 0, "samples", "11");
    assert_value(report_rows("regions"), 0, "samples", "11");
    cr_assert_eq(json_array_size(report_rows("threads")), 2);
    capture.rows.by_block = true;
    cr_assert_eq(json_array_size(report_rows("objects")), 3);
}

Test(merged, losses_times_and_warnings_add_up_in_every_view)
{
    capture_sql("INSERT INTO warning VALUES ('own'); REPLACE INTO meta VALUES ('complete', 0)");
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        json_t *meta = report_meta((*view)->name);
        assert_value(meta, -1, "captures", "2");
        assert_value(meta, -1, "samples", "11");
        assert_value(meta, -1, "lost", "4");
        assert_value(meta, -1, "user_ns", "80");
        assert_value(meta, -1, "complete", "false");
        assert_contains(value_of(meta, -1, "warnings"), "going on\",\"common\",\"own\",\"samples");
    }
}

Test(merged, hosts_keep_their_processes_and_start_together)
{
    capture_sql("REPLACE INTO meta VALUES ('host', 'south'), ('start_ns', 9001), ('end_ns', 9060);"
                "UPDATE sample SET time_ns = time_ns + 9000; UPDATE mark SET time_ns = 9008");
    assert_value(report_rows("threads"), 0, "host", "south");
    assert_value(report_rows("threads"), 1, "host", "north");
    assert_value(report_meta("threads"), -1, "end_ns", "9060");
    assert_value(report_rows("samples"), 1, "time_ns", "9001");
    cr_assert_null(json_object_get(report_meta("threads"), "host"));
    struct mp_criteria criteria = {.values[MP_BY_PHASE] = (char *[]){(char *)"solve", NULL}};
    capture.query.criteria = &criteria;
    cr_assert_eq(json_array_size(report_rows("samples")), 1 + 2);
    criteria.values[MP_BY_HOST] = (char *[]){(char *)"north", NULL};
    cr_assert_eq(json_array_size(report_rows("samples")), 2);
}

Test(merged, types_join_and_the_shared_memory_of_two_hosts_does_not)
{
    capture_sql("INSERT INTO shared_mapping VALUES (1, 1, 1, 0x7000, 0x8000, 77, 0);"
                "INSERT INTO type VALUES (3, 0, 'int', 4, NULL, 'i'), (4, 4, 'int[2]', 8, 3, 'a'),"
                " (5, 2, 'struct s', 8, NULL, 's');"
                "INSERT INTO member VALUES (5, 0, 'pair', 4, 0, 8, NULL, 0)");
    unlink(capture.other_path);
    capture_sql("VACUUM INTO %Q; REPLACE INTO meta VALUES ('host', 'south')", capture.other_path);
    struct mp_error err;
    struct mp_reader *merged =
        mp_merged_capture_open((const char *const[]){capture.path, capture.other_path, NULL}, &err);
    cr_assert(merged, "%s", err.message);
    sqlite3_stmt *row = mp_reader_prepare(
        merged,
        "SELECT group_concat(s.name || ' ' || e.name), (SELECT count(DISTINCT memory) FROM"
        " shared_mapping) FROM member JOIN type s ON s.id = owner_type_id"
        " JOIN type a ON a.id = type_id JOIN type e ON e.id = a.element_type_id",
        &err);
    cr_assert_eq(sqlite3_step(row), SQLITE_ROW);
    cr_assert_str_eq((const char *)sqlite3_column_text(row, 0), "struct s int");
    cr_assert_eq(sqlite3_column_int(row, 1), 2);
    sqlite3_finalize(row);
    mp_reader_close(merged);
}

/* Both sites took a second: the table's in the other capture, and the list's in this one. */
static void check_equal_shares(const char *key, int other_rate, int other_samples, int own_rate,
                               int own_samples)
{
    capture_sql("DELETE FROM sample; DELETE FROM meta WHERE key = 'frequency_hz';"
                "REPLACE INTO meta VALUES (%Q, %d), ('own_samples', %d);"
                "REPLACE INTO loss VALUES ('samples', %d)",
                key, other_rate, other_samples / 10, other_samples / 10);
    capture_samples(capture_site("make_table @a.c:2 | main", 4096), other_samples);
    unlink(capture.other_path);
    capture_sql("UPDATE location SET address = id; VACUUM INTO %Q", capture.other_path);
    capture_sql("DELETE FROM sample; REPLACE INTO meta VALUES (%Q, %d), ('own_samples', %d);"
                "REPLACE INTO loss VALUES ('samples', %d)",
                key, own_rate, own_samples / 10, own_samples / 10);
    capture_samples(capture_site("make_list @a.c:1 | main", 64), own_samples);
    capture_sql("UPDATE location SET address = id");
    json_t *rows = report_rows("objects"), *meta = report_meta("objects");
    cr_assert_eq(json_array_size(rows), 2);
    for (int i = 0; i < 2; i++)
        cr_assert_float_eq(g_ascii_strtod(value_of(rows, i, "percent"), NULL), 50, 0.5);
    assert_value(meta, -1, key, "250");
    assert_value(meta, -1, "own_samples", "50");
    assert_value(meta, -1, "lost", "50");
}

Test(merged, a_faster_capture_weighs_no_more_than_a_slower_one)
{
    check_equal_shares("frequency_hz", 250, 250, 1000, 1000);
}

Test(merged, a_faster_capture_may_come_second)
{
    check_equal_shares("frequency_hz", 1000, 1000, 250, 250);
}

Test(merged, a_shorter_period_weighs_no_more_than_a_longer_one)
{
    check_equal_shares("period", 250, 250, 50, 1250);
}

Test(merged, thinning_favours_none_of_the_sites_that_take_turns)
{
    capture_sql("DELETE FROM sample; REPLACE INTO meta VALUES ('frequency_hz', 4000)");
    const char *const sites[] = {"a | main", "b | main", "c | main", "d | main"};
    for (int i = 0; i < 800; i++)
        capture_samples(capture_site(sites[i % 4], 8), 1);
    capture_sql("UPDATE location SET address = id + 100");
    json_t *rows = report_rows("objects");
    for (int i = 0; i < 4; i++)
        cr_assert_float_eq(g_ascii_strtod(value_of(rows, i, "samples"), NULL), 50, 5);
}

Test(merged, time_that_was_not_sampled_adds_up)
{
    capture_sql("REPLACE INTO meta VALUES ('sampling_user_ns', 1000000000), ('tick_ns', 1000000)");
    unlink(capture.other_path);
    capture_sql("VACUUM INTO %Q; REPLACE INTO meta VALUES ('sampling_user_ns', 3000000000),"
                " ('tick_ns', 4000000)",
                capture.other_path);
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "[not sampled]");
    cr_assert_float_eq(g_ascii_strtod(value_of(rows, 0, "percent"), NULL), 100 - 16 / 40.0, 0.1);
}

Test(merged, differing_nodes_are_warned_of)
{
    capture_sql("UPDATE cpu SET node = 0");
    assert_contains(report_as("text", "objects"), "which CPUs are on which node");
}

Test(merged, two_builds_at_one_path_lend_each_other_no_names)
{
    capture_sql("UPDATE module SET build_id = NULL");
    unlink(capture.other_path);
    capture_sql("VACUUM INTO %Q; UPDATE function SET name = 'make_tree' WHERE name = 'make_list'",
                capture.other_path);
    json_t *rows = report_rows("objects");
    cr_assert_eq(json_array_size(rows), 3);
    assert_value(rows, 0, "name", "make_table (a.c:2)");
    assert_value(rows, 0, "samples", "6");
    assert_value(rows, 0, "stacks", "1");
    assert_contains(report_as("text", "objects"), "make_list");
    assert_contains(report_as("text", "objects"), "make_tree");
}

Test(merged, mixed_sources_and_repeats_are_refused)
{
    assert_contains(error_of(capture.path), "counted twice");
    assert_contains(error_of("/missing.memprof"), "cannot open /missing.memprof");
    capture_sql("REPLACE INTO meta VALUES ('source', 'ibs')");
    assert_contains(error_of(capture.other_path), "has ibs samples and");
}

Test(merged, a_damaged_capture_does_not_spoil_the_other)
{
    capture_sql("DELETE FROM thread; DELETE FROM object; UPDATE stack SET caller_id = id");
    assert_value(report_rows("objects"), 0, "samples", "3");
    assert_value(report_rows("objects"), 0, "name", "make_table (a.c:2)");
}
