/* kept_capture_test.c: captures written by earlier versions must open whole. The files in
 * tests/captures are never recorded again; a new format adds one. */
#include "capture/format.h"
#include "harness.h"
#include "report/view/view.h"

SYSTEM_SUITE(kept_capture);

/* Of tests/workloads/counters.c, with false sharing. */
static const char *format_1(void)
{
    return checkout_path("tests/captures/format-1.memprof");
}

Test(kept_capture, format_1_gives_the_answers_that_it_gave)
{
    json_t *objects = view(format_1(), "objects");
    cr_assert_eq(number_at(meta_of(objects), "samples"), 1132);
    cr_assert(json_is_true(json_object_get(meta_of(objects), "complete")));
    cr_assert_eq(number_at(row_with(objects, "name", "make_stats (counters.c:18)"), "bytes"), 256);
    cr_assert_eq(samples_with(view(format_1(), "fields"), "field", "hits"), 592);
    cr_assert_str_eq(
        string_at(row_with(view(format_1(), "sharing"), "object", "make_stats"), "verdict"),
        "false");
    cr_assert_eq(
        query_number(format_1(), "SELECT count(*) FROM samples WHERE function = 'count_misses'"),
        540);
}

Test(kept_capture, format_1_opens_in_every_view)
{
    for (const struct mp_view *const *each = mp_views; *each; each++)
        cr_assert_str_eq(string_at(meta_of(view(format_1(), (*each)->name)), "source"), "timer");
}

static const char *columns_of(const char *capture)
{
    return run_ok("sqlite3 -readonly '%s' \"SELECT m.name, c.name FROM sqlite_schema m, "
                  "pragma_table_info(m.name) c ORDER BY 1, 2\"",
                  capture)
        .out;
}

Test(kept_capture, losing_a_column_needs_a_new_format_and_a_new_kept_capture)
{
    need_program("sqlite3");
    const char *kept =
        columns_of(checkout_path(text("tests/captures/format-%d.memprof", MP_CAPTURE_FORMAT)));
    const char *fresh = text("\n%s", columns_of(profile("", "true").capture));
    assert_contains(kept, "sample|time_ns");
    for (char **column = g_strsplit(kept, "\n", 0); **column; column++)
        assert_contains(fresh, text("\n%s\n", *column));
}

Test(kept_capture, symbolize_gives_format_1_the_views_of_today)
{
    need_program("sqlite3");
    run_ok("install -m 600 '%s' old", format_1());
    run_ok("memprof symbolize old");
    const char *views = "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name IN ('objects', "
                        "'samples', 'first_touches') ORDER BY name";
    cr_assert_str_eq(run_ok("sqlite3 old \"%s\"", views).out,
                     run_ok("sqlite3 %s \"%s\"", profile("", "true").capture, views).out);
    cr_assert_eq(query_number("old", "SELECT count(*) FROM samples JOIN objects USING (object_id)"
                                     " WHERE object = 'make_stats' AND objects.line = 18"),
                 samples_with(view(format_1(), "objects"), "name", "make_stats (counters.c:18)"));
}

Test(kept_capture, format_1_merges_with_a_new_capture)
{
    need_source("timer");
    const char *fresh = profile("--source timer", "one-witness").capture;
    const char *orders[] = {text("objects '%s'", format_1()), text("objects %s", fresh)};
    for (int i = 0; i < 2; i++) {
        json_t *merged = view(i ? format_1() : fresh, orders[i]);
        cr_assert_eq(number_at(meta_of(merged), "samples"),
                     1132 + query_number(fresh, "SELECT count(*) FROM sample"));
        assert_sampled(merged, "name", "make_stats (counters.c:18)", 1000);
        assert_sampled(merged, "name", "make_witness", 1);
    }
}
