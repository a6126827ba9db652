/* The numa, flow, pages, footprint and arenas views, on made-up samples. */
#include "../report_fixture.h"

CAPTURE_SUITE(placement);

enum { MIB = 1 << 20, BASE = 1 << 28, TABLE_BYTES = 256 * MIB, SAMPLES = 400, LOAD = 1, STORE = 2 };
enum { MATRIX = 1, BY_THREAD = 2, BY_RANGE = 1, BY_TIME = 2, BY_TYPE = 2 };
#define MS(count) ((long long)(count)*1000000)

static int object, stack;
static long long now_ns;

/* Threads 1 and 2 (tids 100 and 101) run on CPUs 1 and 2. Thread 1 allocated the one block. */
static void make_table(const char *maker, int node_count)
{
    g_random_set_seed(1);
    object = capture_site(maker, TABLE_BYTES);
    stack = capture_stack("scan | main");
    now_ns = MS(1000);
    capture_sql("INSERT INTO thread (id, process_id, tid, name) VALUES (2, 1, 101, 'worker');"
                "INSERT INTO cpu VALUES (1, 0), (2, %d);"
                "INSERT INTO cache VALUES (1, 32768, 64, 1500, 300), (2, 1048576, 64, 4500, 700),"
                " (3, 33554432, 64, 15000, 1500), (4, 0, 64, 100000, 4000);"
                "INSERT INTO block VALUES (1, %d, 1, %d, %d, 1, NULL)",
                node_count - 1, object, BASE, TABLE_BYTES);
}

static void add_to(const char *table, int thread, int offset, int node, int direction)
{
    capture_sql("INSERT INTO %s (time_ns, thread_id, cpu, ip, stack_id, resolution, address, "
                "region_id, object_id, block_id, offset, direction, page_node) "
                "VALUES (%lld, %d, %d, 1, %d, 0, %d, 1, %d, 1, %d, %d, nullif(%d, -1))",
                table, now_ns += MS(1), thread, thread, stack, BASE + offset, object, offset,
                direction, node);
}

static void add(int thread, int offset, int node, int direction)
{
    add_to("sample", thread, offset, node, direction);
}

static int anywhere(void)
{
    return g_random_int_range(0, TABLE_BYTES);
}

/* Few enough pages for two samples to meet on one now and then. */
static int anywhere_near(void)
{
    return anywhere() / 32;
}

static void use_halves(void)
{
    for (int i = 0; i < SAMPLES; i++)
        add(1 + i % 2, i % 2 * (TABLE_BYTES / 2) + anywhere() / 2, 0, LOAD);
}

static void use_in_turns(int length, int direction)
{
    for (int i = 0; i < SAMPLES; i++)
        add(1 + i / length % 2, anywhere_near(), 0, direction);
}

#define assert_pattern(expected) assert_value(report_rows("numa"), 0, "pattern", expected)

Test(placement, halves_on_one_node_are_placed_elsewhere)
{
    make_table("make | main", 2);
    use_halves();
    assert_pattern("placed elsewhere");
    assert_value(report_rows("numa"), 0, "remote_percent", "50.0");
    capture_sql("UPDATE sample SET page_node = thread_id - 1");
    assert_pattern("local");
}

Test(placement, long_runs_of_one_thread_are_turns)
{
    make_table("make | main", 2);
    use_in_turns(SAMPLES / 4, STORE);
    assert_pattern("used in turns");
}

Test(placement, set_up_by_another_thread_is_no_turn)
{
    make_table("make | main", 2);
    for (int i = 0; i < SAMPLES; i++)
        add(i < SAMPLES / 4 ? 1 : 2, anywhere(), 0, LOAD);
    assert_pattern("placed elsewhere");
}

Test(placement, concurrent_use_is_told_apart_by_its_stores)
{
    make_table("make | main", 2);
    use_in_turns(1, LOAD);
    assert_pattern("shared, read-mostly");
    capture_sql("INSERT INTO instruction (location_id, displacement, has_index, spins) "
                "SELECT location_id, 0, 0, 0 FROM stack WHERE id = %d;"
                "INSERT INTO nearby_access SELECT location_id, 0, 8, 2 FROM instruction",
                stack);
    assert_pattern("shared, written");
    capture_sql("UPDATE sample SET page_node = address / 4096 %% 2");
    assert_pattern("interleaved");
}

Test(placement, repeated_samples_of_one_access_do_not_make_pages_private)
{
    make_table("make | main", 2);
    for (int i = 0, offset = 0; i < SAMPLES; i++) {
        offset = i % 2 ? offset : anywhere_near() / 2;
        add(1 + i / 2 % 2, offset, 0, LOAD);
    }
    assert_pattern("shared, read-mostly");
    capture_sql("UPDATE sample SET address = %d + offset * 64", BASE);
    assert_value(report_rows("footprint"), 0, "touched_is_lower_bound", "true");
}

Test(placement, owners_of_alternate_pages_do_not_pass_for_sharing)
{
    make_table("make | main", 2);
    for (int i = 0; i < SAMPLES; i++)
        add(1 + i % 2, (anywhere() & ~4096) | i % 2 * 4096, 0, LOAD);
    assert_pattern("null");
    capture_sql("UPDATE sample SET address = %d + offset %% %d", BASE, 4 * MIB);
    assert_pattern("placed elsewhere");
}

Test(placement, memory_that_processes_have_in_common_is_not_private)
{
    make_table("make | main", 2);
    capture_sql("INSERT INTO process (id, pid, generation, name) VALUES (2, 101, 0, 'app');"
                "UPDATE thread SET process_id = 2 WHERE id = 2");
    for (int i = 0; i < SAMPLES; i++)
        add(1 + i % 2, anywhere() % 4096, 0, STORE);
    assert_pattern("placed elsewhere");
    assert_value(report_rows("pages"), 0, "use", "private");
    capture_sql("UPDATE region SET kind = 'shared'");
    assert_pattern("null");
    assert_value(report_rows("pages"), 0, "use", "null");
}

Test(placement, few_samples_give_no_pattern)
{
    make_table("make | main", 2);
    for (int i = 0; i < 20; i++)
        add(2, anywhere(), 0, LOAD);
    assert_pattern("null");
}

Test(placement, one_node_gives_a_labelled_prediction_from_the_first_touches)
{
    make_table("make | main", 1);
    capture_sql("INSERT INTO meta VALUES ('fault_period', 127)");
    use_halves();
    assert_pattern("null");
    for (int i = 0; i < 8; i++)
        add_to("first_touch", 1, i * (TABLE_BYTES / 8), 0, STORE);
    assert_pattern("placed elsewhere");
    assert_value(report_rows("numa"), 0, "predicted", "true");
    assert_contains(report_as("text", "numa"), "prediction");
    capture_sql("UPDATE first_touch SET thread_id = 2 WHERE offset >= %d", TABLE_BYTES / 2);
    assert_pattern("local");
}

Test(placement, node_of_a_page_that_may_have_been_reused_is_discarded)
{
    make_table("make | main", 2);
    use_halves();
    capture_sql(
        "INSERT INTO meta VALUES ('page_node_lag_ns', %lld); UPDATE block SET end_ns = %lld",
        MS(30), now_ns + 1);
    assert_value(report_rows("numa"), 0, "placed_samples", "370");
}

Test(placement, unknown_nodes_are_said_to_be_until_physical_addresses_tell)
{
    make_table("make | main", 2);
    for (int i = 0; i < SAMPLES; i++)
        add(1, anywhere(), -1, LOAD);
    assert_value(report_rows("numa"), 0, "remote_percent", "null");
    assert_contains(report_as("text", "numa"), "nodes are unknown");
    capture_sql("REPLACE INTO meta VALUES ('sample_kind', 'accesses');"
                "INSERT INTO node_memory VALUES (0, 0, 4096), (1, 4096, 8192);"
                "UPDATE sample SET physical_address = 8 + rowid %% 2 * 4096, "
                "latency = 100 + rowid %% 2 * 200");
    assert_value(report_rows("numa"), 0, "remote_percent", "75.0");
}

Test(placement, matrix_counts_each_pair_of_nodes)
{
    make_table("make | main", 2);
    for (int i = 0; i < 10; i++)
        add(i < 3 ? 1 : 2, 0, i == 9, LOAD);
    capture.rows.unit = MATRIX;
    json_t *rows = report_rows("numa");
    cr_assert_eq(json_array_size(rows), 3);
    assert_value(rows, 0, "cpu_node", "1");
    assert_value(rows, 0, "memory_node", "0");
    assert_value(rows, 0, "samples", "6");
    assert_value(report_meta("numa"), -1, "note",
                 "Remote: 60.0% of the time at memory accesses. "
                 "Seen: 0 changes of a thread's node, 1 page move.");
    capture.rows.unit = BY_THREAD;
    capture_sql("UPDATE sample SET thread_id = 1");
    assert_value(report_rows("numa"), 0, "node_changes", "1");
}

Test(placement, flow_runs_from_allocation_to_release)
{
    make_table("make | main", 2);
    add_to("first_touch", 1, 0, 0, STORE);
    use_in_turns(SAMPLES / 4, LOAD);
    capture_sql("UPDATE block SET end_ns = %lld", now_ns + 1);
    const char *const expected[][2] = {
        {"allocate", "100"}, {"first touch", "100"}, {"access", "100"},  {"access", "101"},
        {"access", "100"},   {"access", "101"},      {"release", "null"}};
    json_t *rows = report_rows("flow");
    cr_assert_eq(json_array_size(rows), G_N_ELEMENTS(expected));
    for (int i = 0; i < (int)G_N_ELEMENTS(expected); i++) {
        assert_value(rows, i, "event", expected[i][0]);
        assert_value(rows, i, "tid", expected[i][1]);
    }
    capture.rows.top = 5;
    assert_value(report_rows("flow"), 4, "event", "release");
}

Test(placement, page_is_private_only_with_enough_samples)
{
    make_table("make | main", 2);
    for (int i = 0; i < 13; i++)
        add(i == 0 ? 2 : 1, i / 6 * 4096 + i, 0, LOAD);
    json_t *rows = report_rows("pages");
    assert_value(rows, 0, "by_thread", "100:5 101:1");
    assert_value(rows, 0, "by_cpu_node", "0:5 1:1");
    assert_value(rows, 0, "use", "shared");
    assert_value(rows, 1, "use", "private");
    assert_value(rows, 2, "use", "null");
    capture.rows.unit = BY_TIME;
    rows = report_rows("pages");
    json_int_t new_pages = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        new_pages += json_integer_value(json_object_get(json_array_get(rows, i), "new_pages"));
    cr_assert_eq(new_pages, 3);
}

Test(placement, ranges_show_the_slices_that_pages_cannot)
{
    make_table("make | main", 2);
    use_halves();
    capture.rows.unit = BY_RANGE;
    assert_contains(report_as("text", "pages"), "16 private, 0 shared");
}

Test(placement, random_accesses_to_a_large_table_are_scattered)
{
    make_table("make | main", 1);
    for (int i = 0; i < SAMPLES; i++)
        add(1, anywhere(), 0, LOAD);
    json_t *rows = report_rows("footprint");
    assert_value(rows, 0, "order", "scattered");
    assert_value(rows, 0, "fits", "no cache");
}

Test(placement, one_sweep_is_sequential_and_no_larger_than_it_went)
{
    make_table("make | main", 1);
    for (int i = 0; i <= SAMPLES; i++)
        add(1, i * 8192, 0, LOAD);
    json_t *rows = report_rows("footprint");
    assert_value(rows, 0, "order", "sequential");
    assert_value(rows, 0, "touched_bytes", "3280896");
    assert_value(rows, 0, "fits", "null");
}

Test(placement, small_hot_part_fits_in_cache_and_has_no_order)
{
    make_table("make | main", 1);
    for (int i = 0; i < SAMPLES; i++)
        add(1, anywhere() % 2048, 0, LOAD);
    json_t *rows = report_rows("footprint");
    assert_value(rows, 0, "touched_bytes", "2048");
    assert_value(rows, 0, "fits", "L1");
    assert_value(report_rows("objects"), 0, "touched_bytes", "2048");
    assert_contains(report_as("text", "objects"), "2 KiB");
    assert_value(rows, 0, "order", "null");
    capture_sql("UPDATE sample SET resolution = 1 WHERE rowid %% 2");
    assert_value(report_rows("footprint"), 0, "fits", "null");
}

static void use_as(const char *type, int count)
{
    g_autofree char *frames = g_strdup_printf("use_%s | main", type);
    stack = capture_stack(frames);
    int id = capture_sql("INSERT INTO type VALUES (NULL, 2, %Q, 16, NULL, %Q)", type, type);
    capture_sql("INSERT INTO instruction (location_id, displacement, has_index, spins, type_id) "
                "SELECT location_id, 0, 0, 0, %d FROM stack WHERE id = %d",
                id, stack);
    for (int i = 0; i < count; i++)
        add(1, anywhere(), 0, LOAD);
}

Test(placement, block_that_holds_many_types_is_an_arena)
{
    make_table("start_thread_pool | main", 1);
    use_as("edge", 10);
    use_as("vertex", 30);
    cr_assert_eq(json_array_size(report_rows("arenas")), 0);
    assert_value(report_rows("objects"), 0, "arena", "false");
    use_as("label", 10);
    assert_value(report_rows("objects"), 0, "arena", "true");
    json_t *rows = report_rows("arenas");
    assert_value(rows, 0, "function", "use_vertex");
    assert_value(rows, 0, "type", "vertex");
    assert_value(rows, 0, "percent_of_arena", "60.0");
    capture.rows.unit = BY_TYPE;
    assert_value(report_rows("arenas"), 0, "function", "null");
}

Test(placement, name_can_show_an_arena)
{
    make_table("arena_grow | main", 1);
    add(1, 0, 0, LOAD);
    assert_value(report_rows("arenas"), 0, "evidence", "its name says so");
}
