/* What scripts and terminals may rely on in the report of a real run. */
#include "harness.h"

static const char *capture;

static void record_witness(void)
{
    scratch_enter();
    need_source("signal");
    capture = profile("", "one-witness").capture;
}

TestSuite(interface, .init = record_witness);

static void assert_keys(const json_t *object, const char *keys)
{
    for (char **key = g_strsplit(keys, " ", 0); *key; key++)
        cr_assert(json_object_get(object, *key), "no %s in %s", *key, json_dumps(object, 0));
}

/* Every row has the keys, and the number at order never goes against the sign. */
static json_t *check_rows(const char *name, const char *keys, const char *order, int sign)
{
    json_t *report = view(capture, name), *rows = rows_of(report);
    assert_keys(meta_of(report), "source samples lost complete warnings resolution");
    cr_assert_gt(json_array_size(rows), 0, "%s is empty", name);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *before = json_array_get(rows, i ? i - 1 : 0);
        assert_keys(row, keys);
        cr_assert_geq(sign * (number_at(row, order) - number_at(before, order)), 0);
    }
    return report;
}

Test(interface, json_has_the_promised_keys_with_the_heaviest_row_first)
{
    json_t *objects =
        check_rows("objects --sort time",
                   "name kind stack samples percent bytes blocks waiting_percent fault_percent",
                   "percent", -1);
    assert_keys(meta_of(objects), "waiting_percent waiting_method");
    check_rows("regions", "name samples percent", "percent", -1);
    check_rows("functions", "name samples percent", "percent", -1);
}

Test(interface, samples_are_all_listed_in_time_order)
{
    json_t *report =
        check_rows("samples", "time_ns pid tid ip address latency level", "time_ns", 1);
    cr_assert_eq(json_array_size(rows_of(report)), number_at(meta_of(report), "samples"));
    cr_assert_eq(json_array_size(rows_of(view(capture, "samples --top 3"))), 3);
    cr_assert(g_str_has_prefix(string_at(row_with(report, "ip", ""), "ip"), "0x"));
}

Test(interface, an_objects_stack_begins_at_the_caller_of_the_allocator)
{
    json_t *stack =
        json_object_get(row_with(view(capture, "objects"), "name", "make_witness"), "stack");
    cr_assert_geq(json_array_size(stack), 3);
    cr_assert_str_eq(json_string_value(json_array_get(stack, 0)), "make_witness");
    cr_assert_str_eq(json_string_value(json_array_get(stack, 1)), "witness");
    cr_assert_str_eq(json_string_value(json_array_get(stack, 2)), "main");
}

Test(interface, csv_has_a_header_and_the_rows_of_the_json)
{
    char **lines = g_strsplit(run_ok("memprof report %s --format csv", capture).out, "\n", 0);
    cr_assert_eq(g_strv_length(lines), json_array_size(rows_of(view(capture, "objects"))) + 2);
    assert_contains(lines[0], "samples");
    assert_contains(lines[1], "make_witness");
}

static const char *report_on_terminal(const char *variables)
{
    need_program("script");
    return run_ok("TERM=xterm %s script -qec 'stty cols 70; memprof report %s' /dev/null",
                  variables, capture)
        .out;
}

Test(interface, colour_is_only_for_a_terminal_that_wants_it)
{
    cr_assert_null(strchr(run_ok("TERM=xterm memprof report %s", capture).out, '\033'));
    cr_assert_not_null(strchr(report_on_terminal(""), '\033'));
    cr_assert_null(strchr(report_on_terminal("NO_COLOR=1"), '\033'));
}

Test(interface, text_fits_the_terminal)
{
    const char *report = report_on_terminal("NO_COLOR=1");
    /* How much of the name fits depends on the other rows. */
    assert_contains(report, "  make_");
    for (char **line = g_strsplit(report, "\r\n", 0); *line; line++)
        cr_assert_leq(g_utf8_strlen(*line, -1), 70, "too wide: %s", *line);
}
