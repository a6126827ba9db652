#include "../report_fixture.h"

#include "report/view/summary.h"

/* Samples 1-6 fall on the table and 7-8 on the list; 9 computes, and 10 is unknown. */
static void set_up(void)
{
    capture_set_up();
    int list = capture_site("make_list @a.c:1", 64),
        table = capture_site("make_table @a.c:2", 4096);
    capture_samples(table, 6);
    capture_samples(list, 4);
    capture_sql("UPDATE sample SET address = NULL, region_id = NULL, object_id = NULL,"
                " resolution = time_ns - 6 WHERE time_ns > 8;"
                "UPDATE sample SET reason = %d WHERE time_ns = 10",
                MP_REASON_SEVERAL_PATHS);
}

TestSuite(views, .init = set_up, .fini = capture_tear_down);

/* The table stays in L1, and one of its samples is a store. The list waits for DRAM. */
static void use_hardware(void)
{
    capture_sql("REPLACE INTO meta VALUES ('source', 'ibs'), ('sample_kind', 'accesses');"
                "DELETE FROM sample WHERE time_ns > 8;"
                "UPDATE sample SET direction = 1, latency = 4, level = %d, tlb = %d;"
                "UPDATE sample SET latency = 190, level = %d, tlb = %d WHERE time_ns > 6;"
                "UPDATE sample SET direction = 2, latency = NULL WHERE time_ns = 1",
                MP_LEVEL_L1, MP_TLB_HIT, MP_LEVEL_DRAM, MP_TLB_MISS);
}

Test(views, shares_are_of_all_samples_heaviest_first)
{
    json_t *rows = report_rows("objects");
    cr_assert_eq(json_array_size(rows), 2);
    assert_value(rows, 0, "name", "make_table (a.c:2)");
    assert_value(rows, 0, "percent", "60.0");
    assert_value(rows, 0, "bytes", "4096");
    assert_value(rows, 0, "blocks", "1");
    assert_value(rows, 0, "mean_latency", "null");
    assert_value(rows, 1, "samples", "2");
    assert_value(report_rows("regions"), 0, "percent", "80.0");
    assert_value(report_rows("functions"), 0, "memory_percent", "80.0");
    assert_value(report_rows("threads"), 0, "process", "app");
    assert_value(report_rows("threads"), 0, "object", "make_table (a.c:2)");
}

Test(views, meta_counts_resolutions_reasons_and_cut_stacks)
{
    int cut = capture_stack("deep | deeper");
    capture_sql("UPDATE stack SET caller_id = 0 WHERE id = %d - 1;"
                "UPDATE sample SET stack_id = %d WHERE time_ns < 4",
                cut, cut);
    json_t *meta = report_meta("objects");
    assert_value(meta, -1, "samples", "10");
    assert_value(meta, -1, "complete", "true");
    assert_value(meta, -1, "resolution",
                 "{\"exact\":8,\"object\":0,\"estimated\":0,\"compute\":1,\"unknown\":1}");
    assert_value(meta, -1, "unknown_reasons", "{\"several paths\":1}");
    assert_value(meta, -1, "stacks", "{\"complete\":7,\"cut\":3}");
}

Test(views, losses_and_an_incomplete_capture_are_warned_of_in_every_format)
{
    capture_sql("REPLACE INTO loss VALUES ('samples', 3), ('hook_records', 4), ('threads', 5);"
                "REPLACE INTO meta VALUES ('complete', 0)");
    assert_value(report_meta("objects"), -1, "lost", "7");
    assert_value(report_meta("objects"), -1, "complete", "false");
    const char *formats[] = {"text", "json", "csv"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        assert_contains(report_as(formats[i], "objects"), "incomplete");
        assert_contains(report_as(formats[i], "objects"), "threads that could not be sampled: 5");
    }
}

Test(views, blocks_of_one_site_can_be_told_apart)
{
    capture_sql(
        "INSERT INTO block VALUES (1, 2, 1, 0x1000, 10, 5, NULL), (2, 2, 1, 0x2000, 20, 5, 9);"
        "UPDATE sample SET block_id = 1 + (time_ns > 1) WHERE object_id = 2");
    capture.rows.by_block = true;
    json_t *rows = report_rows("objects");
    cr_assert_eq(json_array_size(rows), 3);
    assert_value(rows, 0, "address", "0x2000");
    assert_value(rows, 0, "samples", "5");
    assert_value(rows, 0, "bytes", "20");
    assert_value(rows, 2, "end_ns", "null");
}

Test(views, samples_come_in_time_order_across_processes)
{
    capture_sql("UPDATE sample SET time_ns = 0, ip = -1 WHERE time_ns = 9");
    capture.rows.top = 2;
    json_t *rows = report_rows("samples");
    cr_assert_eq(json_array_size(rows), 2);
    assert_value(rows, 0, "ip", "0xffffffffffffffff");
    assert_value(rows, 0, "address", "null");
    assert_value(rows, 1, "address", "0x7000");
    assert_value(rows, 1, "latency", "null");
    assert_value(rows, 1, "level", "null");
    assert_value(report_meta("samples"), -1, "omitted_rows", "8");
}

static bool follows(const struct mp_sample *sample, void *next_ns)
{
    return sample->time_ns == (*(uint64_t *)next_ns)++;
}

Test(views, time_order_holds_however_far_the_processes_lag)
{
    enum { SAMPLES = 1 << 18 };
    /* Each lag swaps neighbouring runs of that length; the last is too long for any window. */
    static const int lags[] = {1, 1 << 12, SAMPLES / 2};
    for (size_t i = 0; i < G_N_ELEMENTS(lags); i++) {
        capture_sql(
            "DELETE FROM sample; WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT %d)"
            " INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution)"
            " SELECT (i | %d) - (i & %d), 1, 0, 1, 3 FROM n",
            SAMPLES, lags[i], lags[i]);
        struct mp_error err;
        struct mp_query *query = mp_query_open(capture.path, &capture.query, &err);
        uint64_t next_ns = 0;
        cr_assert(mp_query_scan_by_time(query, MP_NEED(TIME), 0, follows, &next_ns, &err));
        cr_assert_eq(next_ns, SAMPLES, "with a lag of %d", lags[i]);
        mp_query_close(query);
    }
}

Test(views, hardware_samples_are_weighed_by_latency)
{
    use_hardware();
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "make_list (a.c:1)");
    assert_value(rows, 0, "percent", "95.0");
    assert_value(rows, 1, "mean_latency", "4.0");
    assert_value(rows, 1, "stores", "1");
    assert_value(report_rows("levels"), 0, "name", "DRAM");
    assert_value(report_rows("levels"), 0, "tlb_misses", "2");
    assert_value(report_rows("latency"), 0, "name", "128-255");
    assert_value(report_rows("latency"), 1, "samples", "5");
    const char *text = report_as("text", "latency");
    cr_assert_lt(strstr(text, "4-7"), strstr(text, "128-255"), "people read a histogram in order");
}

Test(views, levels_and_latency_say_why_they_are_empty)
{
    cr_assert_eq(json_array_size(report_rows("levels")) + json_array_size(report_rows("latency")),
                 0);
    assert_contains(report_as("text", "levels"), "no load was timed");
    assert_contains(value_of(report_meta("latency"), -1, "note"), "no load was timed");
}

Test(views, first_touches_are_never_mixed_with_samples)
{
    capture_sql("INSERT INTO first_touch SELECT * FROM sample WHERE time_ns = 7");
    assert_value(report_meta("objects"), -1, "samples", "10");
    capture.query.faults = true;
    assert_value(report_meta("objects"), -1, "source", "faults");
    assert_value(report_rows("objects"), 0, "name", "make_list (a.c:1)");
    assert_value(report_rows("objects"), 0, "percent", "100.0");
}

Test(views, a_filter_selects_rows_and_leaves_the_total_alone)
{
    struct mp_criteria late = {.values[MP_BY_TIME] = (char *[]){(char *)"5ns-", NULL}};
    capture.query.criteria = &late;
    assert_value(report_rows("objects"), 1, "percent", "10.0");
    capture.rows.top = 3;
    assert_value(report_rows("samples"), 2, "time_ns", "8");
    assert_value(report_meta("samples"), -1, "omitted_rows", "2");
}

Test(views, every_view_survives_references_that_lead_nowhere)
{
    capture_sql(
        "DELETE FROM thread; DELETE FROM function; DELETE FROM region;"
        "DELETE FROM frame WHERE line = 1; UPDATE stack SET caller_id = id;"
        "UPDATE sample SET resolution = 99, stack_id = -4, direction = 9 WHERE time_ns = 1");
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        assert_value(report_meta((*view)->name), -1, "samples", "10");
        assert_contains(report_as("text", (*view)->name), "10 samples");
    }
}

Test(views, every_view_says_when_there_are_no_samples)
{
    capture_sql("DELETE FROM sample");
    for (const struct mp_view *const *view = mp_views; *view; view++)
        assert_contains(report_as("text", (*view)->name), "No samples");
}

Test(views, the_summary_has_the_header_the_objects_and_the_next_command)
{
    capture_sql("REPLACE INTO meta VALUES ('start_ns', 1000000000), ('end_ns', 4600000000),"
                " ('user_ns', 3000000000), ('system_ns', 500000000)");
    g_autofree char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    struct mp_error err;
    cr_assert(mp_summary_print(capture.path, out, &err));
    fclose(out);
    assert_contains(text,
                    "3.6 s wall, 3.0 s user, 0.5 s system; timer source, 10 samples, 0 lost\n"
                    "user time: 80% at memory accesses, 10% computing, 10% unknown\n"
                    " share  waiting   size  blocks  kind  object              mostly accessed by\n"
                    " 60.0%    ~0.0%  4 KiB       1  heap  make_table (a.c:2)  user\n");
    g_autofree char *command = g_strdup_printf("memprof report '%s'\n", capture.path);
    assert_contains(text, command);
}
