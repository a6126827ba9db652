#include "../report_fixture.h"

static void add_samples(const char *frames, int count, enum mp_resolution resolution)
{
    int stack = capture_stack(frames);
    for (int i = 0; i < count; i++)
        capture_sql("INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution)"
                    " VALUES (1, 1, 0, %d, %d)",
                    stack, resolution);
}

static void set_up(void)
{
    capture_set_up();
    add_samples("hash @a.c:1 | find @a.c:10 | main", 4, MP_RESOLUTION_EXACT);
    add_samples("hash @a.c:2 | find @a.c:11 | main", 2, MP_RESOLUTION_COMPUTE);
    add_samples("hash @a.c:1 | sort | sort | main", 2, MP_RESOLUTION_EXACT);
    add_samples("sort | main", 1, MP_RESOLUTION_COMPUTE);
    add_samples("hash @a.c:1 | deep", 1, MP_RESOLUTION_UNKNOWN);
    capture_sql("UPDATE stack SET caller_id = 0 WHERE id = (SELECT max(id) - 1 FROM stack)");
}

TestSuite(stacks, .init = set_up, .fini = capture_tear_down);

/* "depth name total self", for each row. */
static void assert_tree(enum mp_tree tree, const char *expected)
{
    capture.rows.tree = tree;
    json_t *rows = report_rows("stacks");
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < (int)json_array_size(rows); i++)
        g_string_append_printf(text, "%s %s %s %s; ", value_of(rows, i, "depth"),
                               value_of(rows, i, "name"), value_of(rows, i, "samples"),
                               value_of(rows, i, "self_samples"));
    cr_assert_str_eq(text->str, expected, "got %s", text->str);
}

Test(stacks, the_list_joins_lines_and_marks_cut_stacks)
{
    json_t *rows = report_rows("stacks");
    cr_assert_eq(json_array_size(rows), 4);
    assert_value(rows, 0, "stack", "[\"hash\",\"find\",\"main\"]");
    assert_value(rows, 0, "memory_samples", "4");
    assert_value(rows, 0, "compute_samples", "2");
    assert_value(rows, 0, "truncated", "false");
    assert_value(rows, 3, "truncated", "true");
    assert_contains(report_as("text", "stacks"), "cut  hash < deep");
    assert_contains(report_as("text", "stacks"), "1 of 10 samples");
}

Test(stacks, top_down_keeps_cut_stacks_apart)
{
    assert_tree(MP_TREE_TOP_DOWN, "0 main 9 0; 1 find 6 0; 2 hash 6 6; 1 sort 3 1; 2 sort 2 0; "
                                  "3 hash 2 2; 0 (cut) 1 0; 1 deep 1 0; 2 hash 1 1; ");
    assert_value(report_rows("stacks"), 0, "memory_samples", "6");
    assert_value(report_rows("stacks"), 0, "compute_samples", "3");
    assert_contains(report_as("text", "stacks"), "  `- sort\n");
}

Test(stacks, bottom_up_counts_a_recursive_sample_once)
{
    assert_tree(MP_TREE_BOTTOM_UP,
                "0 hash 9 9; 1 find 6 6; 2 main 6 6; 1 sort 2 2; 2 sort 2 2; 3 main 2 2; "
                "1 deep 1 1; 2 (cut) 1 1; 0 sort 3 1; 1 main 3 1; 1 sort 2 0; 2 main 2 0; "
                "0 main 9 0; 0 find 6 0; 1 main 6 0; 0 deep 1 0; 1 (cut) 1 0; ");
}

Test(stacks, top_keeps_the_heaviest_branches_with_their_parents)
{
    capture.rows.top = 4;
    assert_tree(MP_TREE_TOP_DOWN, "0 main 9 0; 1 find 6 0; 2 hash 6 6; 1 sort 3 1; ");
    assert_value(report_meta("stacks"), -1, "omitted_rows", "2");
}

Test(stacks, lines_join_their_callers_and_admit_a_missing_line)
{
    json_t *rows = report_rows("lines");
    assert_value(rows, 0, "name", "a.c:1");
    assert_value(rows, 0, "samples", "7");
    assert_value(rows, 1, "compute_samples", "2");
    assert_value(rows, 2, "function", "sort");
    assert_value(rows, 2, "line", "null");
}

CAPTURE_SUITE(allocations);

Test(allocations, a_large_block_without_samples_stands_out)
{
    capture_site("make_spare", 64 << 20);
    int hot = capture_site("make_table", 32 << 20);
    capture_samples(hot, 5);
    assert_value(report_rows("allocations"), 0, "hardly_touched", "false"); /* too few to tell */
    capture_samples(hot, 95);
    json_t *rows = report_rows("allocations");
    assert_value(rows, 0, "samples", "0");
    assert_value(rows, 0, "hardly_touched", "true");
    assert_value(rows, 1, "hardly_touched", "false");
    assert_value(rows, 1, "percent", "100.0");
}

Test(allocations, totals_follow_the_chosen_processes)
{
    int site = capture_site("make_table", 100);
    capture_sql("INSERT INTO process (id, pid, generation, name) VALUES (2, 200, 0, 'helper');"
                "INSERT INTO allocation VALUES (%d, 2, 7, 700, 300, 3, 0, 0)",
                site);
    assert_value(report_rows("allocations"), 0, "calls", "8");
    assert_value(report_rows("allocations"), 0, "live_bytes", "100");
    assert_value(report_rows("allocations"), 0, "peak_exact", "false");
    capture.query.criteria =
        &(struct mp_criteria){.values[MP_BY_PID] = (char *[]){(char *)"200", NULL}};
    assert_value(report_rows("allocations"), 0, "calls", "7");
    assert_value(report_rows("allocations"), 0, "peak_exact", "true");
}
