/* What the views conclude from uncertain samples, and what they admit to having left out. */
#include "../report_fixture.h"

CAPTURE_SUITE(uncertainty);

enum { BASE = 1 << 28, TICKS = 1000 };

static int object, stack;

static void make_threads(void)
{
    object = capture_site("make_state | main", 4096);
    stack = capture_stack("work | main");
    capture_sql("INSERT INTO thread (id, process_id, tid, name) VALUES (2, 1, 101, 'reader');"
                "INSERT INTO meta VALUES ('frequency_hz', 1000);"
                "INSERT INTO cpu VALUES (1, 0), (2, 0);"
                "INSERT INTO block VALUES (1, %d, 1, %d, 4096, 1, NULL)",
                object, BASE);
}

/* Each millisecond, thread 1 writes and thread 2 reads. The offsets are SQL, and may use `ms`. */
static void sample_both(const char *written, const char *read, enum mp_resolution of_reads)
{
    make_threads();
    capture_sql("WITH RECURSIVE tick (ms) AS (SELECT 0 UNION SELECT ms + 1 FROM tick LIMIT %d),"
                " access (ms, thread, resolution, offset) AS (SELECT ms, 1, 0, %s FROM tick"
                "  UNION SELECT ms, 2, %d, %s FROM tick)"
                "INSERT INTO sample (time_ns, thread_id, cpu, ip, stack_id, resolution, address,"
                " region_id, object_id, block_id, offset, size, direction)"
                " SELECT (ms + 1) * 1000000 + thread * 300000, thread, thread, 1, %d, resolution,"
                " %d + offset, 1, %d, 1, offset, 8, 3 - thread FROM access ORDER BY 1",
                TICKS, written, of_reads, read, stack, BASE, object);
}

static const char *note_of(const char *view)
{
    return value_of(report_meta(view), -1, "note");
}

static void assert_no_verdict(void)
{
    cr_assert_eq(json_array_size(report_rows("sharing")), 0);
    assert_contains(note_of("sharing"), "not ruled out");
}

Test(uncertainty, steady_estimates_show_false_sharing)
{
    sample_both("0", "8", MP_RESOLUTION_ESTIMATED);
    assert_value(report_rows("sharing"), 0, "verdict", "false");
    assert_value(report_rows("advice"), 0, "finding", "false sharing");
}

/* The threads take turns, but the reader's pointer was read at unrelated times. */
Test(uncertainty, estimates_that_keep_changing_show_nothing)
{
    sample_both("ms / 7 % 2 * 512", "8 + ms / 20 % 2 * 256", MP_RESOLUTION_ESTIMATED);
    assert_no_verdict();
    assert_contains(note_of("sharing"), "1,000 of 2,000 samples");
    assert_contains(note_of("advice"), "1,000 of 2,000 samples left out");
}

/* The reader takes the line over at 500 ms, which a late look at its pointer shows too early. */
Test(uncertainty, an_estimate_that_runs_ahead_of_a_hand_over_shows_nothing)
{
    sample_both("(ms >= 500) * 512", "8 + (ms < 460) * 256", MP_RESOLUTION_ESTIMATED);
    assert_no_verdict();
}

Test(uncertainty, a_written_line_without_a_verdict_is_no_all_clear)
{
    sample_both("0", "8", MP_RESOLUTION_EXACT);
    capture_sql("UPDATE sample SET cpu = 1");
    assert_no_verdict();
    assert_contains(note_of("advice"), "not ruled out");
}

Test(uncertainty, views_say_what_they_left_out)
{
    static const char *const views[] = {"sharing", "advice",    "numa",
                                        "pages",   "footprint", "arenas"};
    sample_both("0", "256", MP_RESOLUTION_EXACT);
    assert_contains(note_of("sharing"), "No cache line was sampled");
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
        cr_expect_null(strstr(note_of(views[i]), "certain address"), "%s", views[i]);
    capture_sql("UPDATE sample SET resolution = %d, address = NULL, object_id = NULL,"
                " block_id = NULL WHERE rowid <= 300",
                MP_RESOLUTION_UNKNOWN);
    assert_no_verdict();
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
        assert_contains(note_of(views[i]), "300 of 2,000 samples");
}

Test(uncertainty, lost_samples_leave_no_all_clear)
{
    sample_both("0", "256", MP_RESOLUTION_EXACT);
    capture_sql("REPLACE INTO loss VALUES ('samples', 500)");
    assert_no_verdict();
}

Test(uncertainty, a_buffer_that_may_be_used_unseen_is_not_hardly_touched)
{
    capture_site("make_buffer", 64 << 20);
    capture_samples(capture_site("make_table", 32 << 20), 200);
    capture_sql("INSERT INTO meta VALUES ('user_ns', 200000000), ('system_ns', 1000000)");
    assert_value(report_rows("allocations"), 0, "hardly_touched", "true");
    capture_sql("UPDATE meta SET value = 100000000 WHERE key = 'system_ns'");
    assert_value(report_rows("allocations"), 0, "hardly_touched", "null");
    assert_value(report_rows("allocations"), 1, "hardly_touched", "false");
    capture_sql("UPDATE meta SET value = 0 WHERE key = 'system_ns';"
                "UPDATE sample SET resolution = %d, object_id = NULL WHERE rowid %% 2",
                MP_RESOLUTION_UNKNOWN);
    assert_value(report_rows("allocations"), 0, "hardly_touched", "null");
}
