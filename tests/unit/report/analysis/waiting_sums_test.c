/* From rows of traces, latencies and faults to the figures in reports. */
#include "../report_fixture.h"

CAPTURE_SUITE(waiting_sums);

enum { BUSY_NS = 1000000 };

/* By the instruction of capture_samples. */
static void add_timing(int object, int traces, int level, int waiting_percent, int queued_percent)
{
    capture_sql(
        "INSERT INTO timed_access SELECT 1, 1, location_id, %d, 0x7000, 0, %d, %d, %d, %d, %d,"
        " %d, %d, %d, NULL, 0, 0, NULL FROM stack WHERE id = (SELECT max(stack_id) FROM sample)",
        object, traces, 100 * traces, level, level == MP_LEVEL_DRAM ? 400 : 5, BUSY_NS,
        BUSY_NS / 100 * waiting_percent, BUSY_NS / 100 * queued_percent, MP_ACCESS_CHAIN);
}

static void add_cached_and_missing(void)
{
    int cached = capture_site("make_cached", 1 << 30), missing = capture_site("make_missing", 64);
    capture_samples(cached, 60);
    capture_samples(missing, 40);
    add_timing(cached, 50, MP_LEVEL_L1, 0, 0);
    add_timing(missing, 50, MP_LEVEL_DRAM, 90, 0);
}

Test(waiting_sums, objects_are_ordered_by_waiting_unless_sorted_by_time)
{
    add_cached_and_missing();
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "make_missing (app+0x1234)");
    assert_value(rows, 0, "percent", "40.0");
    assert_value(rows, 0, "waiting_percent", "36.0");
    assert_value(rows, 0, "miss_percent", "100.0");
    assert_value(rows, 0, "miss_latency", "400.0");
    assert_value(rows, 0, "pattern", "chain");
    assert_value(rows, 1, "waiting_percent", "0.0");
    capture.rows.order = 1;
    assert_value(report_rows("objects"), 0, "percent", "60.0");
}

Test(waiting_sums, every_view_agrees_on_the_total)
{
    add_cached_and_missing();
    cr_assert(
        g_str_has_prefix(report_as("text", "objects"), "36% of user time waits for memory\n"));
    assert_value(report_rows("functions"), 0, "waiting_percent", "36.0");
    assert_value(report_rows("lines"), 0, "waiting_percent", "36.0");
    assert_value(report_rows("fields"), 1, "waiting_percent", "36.0");
    assert_value(report_meta("threads"), -1, "waiting_percent", "36.0");
    assert_value(report_meta("threads"), -1, "waiting_method", "timed");
    assert_value(report_rows("levels"), 1, "name", "DRAM");
    assert_value(report_rows("levels"), 1, "percent", "40.0");
    assert_value(report_rows("latency"), 1, "name", "256-511");
}

Test(waiting_sums, thin_evidence_gives_a_range_and_none_a_blank)
{
    int traced_once = capture_site("make_table", 1 << 30);
    capture_samples(traced_once, 90);
    capture_samples(capture_site("make_rare", 1 << 30), 10);
    add_timing(traced_once, 1, MP_LEVEL_DRAM, 50, 0);
    assert_contains(report_as("text", "objects"), " 90.0%    2-88% ");
    assert_value(report_rows("objects"), 1, "waiting_percent", "null");
}

Test(waiting_sums, one_miss_among_the_hits_of_a_small_object_is_noise)
{
    for (int i = 0; i < 2; i++) {
        int object = i ? capture_site("make_large", 1 << 30) : capture_site("make_small", 1 << 10);
        capture_samples(object, 50);
        add_timing(object, 100, MP_LEVEL_L1, 0, 0);
        add_timing(object, 1, MP_LEVEL_DRAM, 90, 0);
    }
    capture_sql("UPDATE timed_access SET accesses = traces");
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "waiting_percent", "22.5");
    assert_value(rows, 1, "name", "make_small (app+0x1234)");
    assert_value(rows, 1, "waiting_percent", "0.0");
}

Test(waiting_sums, objects_that_were_hardly_traced_still_count_for_the_run)
{
    int known = capture_site("make_known", 1 << 30);
    capture_samples(known, 60);
    add_timing(known, 50, MP_LEVEL_L1, 0, 0);
    for (int i = 0; i < 10; i++) {
        g_autofree char *name = g_strdup_printf("make_%d", i);
        int rare = capture_site(name, 1 << 30);
        capture_samples(rare, 4);
        add_timing(rare, 1, MP_LEVEL_DRAM, 50, 0);
    }
    capture_sql("UPDATE timed_access SET accesses = traces, location_id = NULL");
    assert_value(report_rows("objects"), 1, "waiting_percent", "null");
    assert_value(report_meta("objects"), -1, "waiting_percent", "20.0");
}

/* A hot load all over 1 GiB, on one line with a store that so many traces gave all the time. */
static json_t *line_of_load_without_time(int traces)
{
    int matrix = capture_site("make_matrix", 1 << 30);
    capture_samples(matrix, 10);
    add_timing(matrix, traces, MP_LEVEL_L1, 0, 0);
    capture_samples(matrix, 190);
    capture_sql(
        "UPDATE stack SET location_id = 99999 WHERE id = (SELECT max(stack_id) FROM sample);"
        "INSERT INTO location SELECT 99999, module_id, address FROM location"
        " WHERE id = (SELECT location_id FROM timed_access);"
        "INSERT INTO frame SELECT 99999, depth, function_id, file_id, line FROM frame"
        " WHERE location_id = (SELECT location_id FROM timed_access)");
    add_timing(matrix, traces, MP_LEVEL_L1, 0, 0);
    capture_sql("UPDATE timed_access SET busy_ns = 0 WHERE rowid = 2");
    capture_sql("UPDATE sample SET address = 0x7000 + rowid * rowid * 2654435761 %% (1 << 30)");
    return report_rows("lines");
}

Test(waiting_sums, a_hot_load_that_one_trace_gave_no_time_is_estimated)
{
    json_t *rows = line_of_load_without_time(1);
    assert_value(rows, 0, "percent", "100.0");
    assert_value(rows, 0, "waiting_method", "estimated");
    assert_value(rows, 0, "pattern", "null");
    cr_assert_gt(g_ascii_strtod(value_of(rows, 0, "waiting_percent"), NULL), 50);
}

Test(waiting_sums, a_hot_load_that_many_traces_gave_no_time_does_not_wait)
{
    assert_value(line_of_load_without_time(50), 0, "waiting_percent", "0.0");
}

/* For two seconds, in turns of so many milliseconds, one caller misses and the other hits. */
static void add_callers_in_turns(int turn_ms)
{
    int object = capture_site("make_tables", 1 << 30);
    int cold = capture_stack("walk | cold"), hot = capture_stack("walk | hot");
    capture_sql("UPDATE stack SET location_id = (SELECT location_id FROM stack WHERE id = %d)"
                " WHERE id = %d",
                cold, hot);
    for (int ms = 0; ms < 2000; ms += 5) {
        bool misses = ms / turn_ms % 2;
        capture_sql("INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution, address,"
                    " object_id) VALUES (%d000000, 1, 0, %d, 0, 0x7000, %d)",
                    ms, misses ? cold : hot, object);
        if (ms % 50 == 0)
            capture_sql(
                "INSERT INTO timed_access SELECT %d000000, 1, location_id, %d, 0x7000, 0, 1,"
                " 1000, %d, 5, 50000000, %d, 0, NULL, NULL, 0, 0, NULL FROM stack WHERE id = %d",
                ms, object, MP_LEVEL_L1, misses * 50000000, cold);
    }
}

static double of_hot_caller(const char *key)
{
    struct mp_criteria criteria = {.relative = true};
    cr_assert(mp_criteria_add(&criteria, MP_BY_CALLER, "hot", &(struct mp_error){0}));
    capture.query.criteria = &criteria;
    double value = g_ascii_strtod(value_of(report_meta("objects"), -1, key), NULL);
    capture.query.criteria = NULL;
    mp_criteria_clear(&criteria);
    return value;
}

Test(waiting_sums, one_instruction_may_wait_for_one_caller_only)
{
    add_callers_in_turns(1000);
    cr_assert_lt(of_hot_caller("waiting_percent"), 6);
}

Test(waiting_sums, callers_that_alternate_quickly_get_a_range)
{
    add_callers_in_turns(70);
    cr_assert_lt(of_hot_caller("waiting_low"), 6);
}

Test(waiting_sums, a_stray_sample_does_not_lead_a_run_that_does_not_wait)
{
    int cached = capture_site("make_cached", 1 << 30);
    capture_samples(cached, 99);
    add_timing(cached, 50, MP_LEVEL_L1, 0, 0);
    capture_samples(capture_site("make_rare", 1 << 30), 1);
    assert_value(report_rows("objects"), 0, "percent", "99.0");
}

Test(waiting_sums, waiting_behind_other_stores_counts_for_the_code_alone)
{
    int object = capture_site("make_frame", 64);
    capture_samples(object, 100);
    add_timing(object, 1000000, MP_LEVEL_L1, 80, 80);
    assert_value(report_rows("objects"), 0, "waiting_percent", "0.0");
    cr_assert_float_eq(
        g_ascii_strtod(value_of(report_rows("functions"), 0, "waiting_percent"), NULL), 80, 0.01);
}

Test(waiting_sums, hardware_samples_wait_for_what_exceeds_a_hit)
{
    capture_samples(capture_site("make_table", 64), 2);
    capture_sql("REPLACE INTO meta VALUES ('source', 'pebs'), ('sample_kind', 'accesses');"
                "UPDATE sample SET level = %d, latency = 20;"
                "UPDATE sample SET level = %d, latency = 180 WHERE rowid = 1",
                MP_LEVEL_L1, MP_LEVEL_DRAM);
    assert_value(report_rows("objects"), 0, "waiting_percent", "87.5");
    assert_value(report_meta("objects"), -1, "waiting_method", "hardware");
}

static void add_scattered_samples(int object, int count, int lines)
{
    capture_samples(object, 1);
    capture_sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
        " INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution, address, object_id)"
        " SELECT i * 1000000, 1, 0, (SELECT max(stack_id) FROM sample), 0,"
        " 0x100000 + (i * i %% 1000003 * 7919 + i) %% %d * 64, %d FROM n",
        count - 1, lines, object);
}

Test(waiting_sums, an_older_capture_gets_estimates_from_footprints)
{
    capture_sql("DROP VIEW timed_accesses; DROP TABLE timed_access;"
                "ALTER TABLE cache DROP latency_ps;"
                "INSERT INTO cache VALUES (1, 1 << 30, 64, NULL)");
    add_scattered_samples(capture_site("make_small", 1 << 30), 1200, 100);
    add_scattered_samples(capture_site("make_large", 1 << 30), 800, 1 << 24);
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "percent", "40.0");
    assert_value(rows, 0, "waiting_method", "estimated");
    cr_assert_gt(g_ascii_strtod(value_of(rows, 0, "waiting_percent"), NULL), 35);
    assert_value(rows, 1, "waiting_percent", "0.0");
    assert_contains(report_as("text", "objects"), " ~0.0% ");
}

Test(waiting_sums, a_busy_object_without_evidence_is_not_taken_for_cached)
{
    add_scattered_samples(capture_site("make_small", 1 << 30), 700, 100);
    capture_samples(capture_site("make_opaque", 1 << 30), 300);
    capture_sql("UPDATE sample SET resolution = %d WHERE rowid > 700", MP_RESOLUTION_OBJECT);
    assert_value(report_rows("objects"), 0, "waiting_percent", "null");
    assert_contains(report_as("text", "objects"), "waits for memory, and 30% more may");
}

Test(waiting_sums, footprints_stay_in_a_large_capture)
{
    add_scattered_samples(capture_site("make_table", 1 << 30), 300001, 1000);
    cr_assert_float_eq(g_ascii_strtod(value_of(report_rows("objects"), 0, "touched_bytes"), NULL),
                       64000, 200);
}

static void add_faults(int object, int count, long long first_ns, int gap_ns)
{
    for (int i = 0; i < count; i++)
        capture_sql(
            "INSERT INTO first_touch (time_ns, thread_id, ip, stack_id, resolution, address,"
            " object_id) VALUES (%lld, 1, 0, 1, 0, %d, %d)",
            first_ns + (long long)i * gap_ns, 0x100000 + i * 409600, object);
}

Test(waiting_sums, a_burst_of_faults_measures_their_cost)
{
    capture_samples(capture_site("make_used", 64), 10);
    capture_sql("REPLACE INTO meta VALUES ('fault_period', 100), ('fault_ns', 1000),"
                " ('frequency_hz', 1000), ('user_ns', 10000000), ('system_ns', 90000000)");
    add_faults(capture_site("make_filled", 1 << 30), 100, 1000, 500000);
    add_faults(capture_site("make_grown", 1 << 30), 20, 100000000, 50000000);
    json_t *rows = report_rows("objects");
    assert_value(rows, 1, "fault_percent", "50.0");
    assert_value(rows, 1, "samples", "0");
    assert_value(rows, 2, "fault_percent", "2.0");
    assert_contains(report_as("text", "objects"),
                    "52% of CPU time goes to page faults, led by make_filled");

    capture_sql("UPDATE meta SET value = 26000000 WHERE key = 'system_ns'");
    assert_contains(report_as("text", "objects"), "72% of CPU time goes to page faults");
    /* No tick of a short run need fall in user code. */
    capture_sql("UPDATE meta SET value = 0 WHERE key = 'user_ns'");
    assert_contains(report_as("text", "objects"), "100% of CPU time goes to page faults");
    capture_sql("DELETE FROM meta WHERE key = 'fault_period'");
    assert_value(report_rows("objects"), 0, "fault_percent", "null");
}

Test(waiting_sums, a_slow_run_within_a_quick_sweep_is_fault_time)
{
    capture_samples(capture_site("make_used", 64), 10);
    capture_sql("REPLACE INTO meta VALUES ('fault_period', 100), ('fault_ns', 1000),"
                " ('frequency_hz', 1000), ('user_ns', 10000000), ('system_ns', 990000000)");
    add_faults(capture_site("make_filled", 1 << 30), 100, 1000, 3000000);
    assert_value(report_rows("objects"), 1, "fault_percent", "1.0");

    /* Pauses between bursts. */
    capture_sql("UPDATE first_touch SET time_ns = rowid * 200000 + rowid / 10 * 2800000");
    assert_value(report_rows("objects"), 1, "fault_percent", "2.0");

    /* The second half is slow: 50 gaps of 3 ms after its first, and 50 samples of 0.2 ms. */
    capture_sql("UPDATE first_touch SET time_ns = rowid * 200000 + max(rowid - 49, 0) * 2800000");
    assert_value(report_rows("objects"), 1, "fault_percent", "16.0");
}
