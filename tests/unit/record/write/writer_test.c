/* What the writer puts into a capture. db_writer_test.c is about the file itself. */
#include "../../scratch_dir.h"
#include "record/write/host_info.h"

TestSuite(writer, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

static uint32_t build_app(struct mp_writer *writer, const char *flags)
{
    scratch_write("app.c", "long table[100];\nvoid make(void) {}\nint main(void) { make(); }\n");
    scratch_shell("gcc -g -o full app.c; objcopy %s full app", flags);
    return scratch_module(writer, "app");
}

static uint32_t stack_in_make(struct mp_writer *writer, uint32_t module)
{
    const struct mp_place places[] = {{module, scratch_address("full", "make")},
                                      {module, scratch_address("full", "main")}};
    return mp_writer_stack(writer, places, 2, true);
}

Test(writer, views_show_a_sample_with_all_its_names)
{
    struct mp_writer *writer = scratch_writer("out");
    uint32_t module = build_app(writer, "");
    struct mp_sample_row row = scratch_sample(stack_in_make(writer, module));
    row.region_id = mp_writer_region(writer, MP_MEMORY_HEAP, "[heap]", 4096);
    row.object_id = mp_writer_object(writer, MP_MEMORY_HEAP, NULL, row.stack_id, 0);
    row.block_id = mp_writer_block(writer, &(struct mp_block_row){row.object_id, 1, 4096, 64, 5});
    row.offset = 8;
    row.access.level = MP_LEVEL_REMOTE_DRAM;
    row.access.direction = MP_DIRECTION_STORE;
    mp_writer_sample(writer, &row);
    row.first_touch = true;
    mp_writer_sample(writer, &row);
    mp_writer_end_block(writer, row.block_id, 9);
    mp_writer_totals(writer, row.object_id, 1, &(struct mp_totals){.calls = 1});
    mp_writer_totals(writer, row.object_id, 1, &(struct mp_totals){.calls = 2, .bytes = 128});
    mp_writer_mark(writer, 7, 1, "load");
    mp_writer_release_module(writer, module);
    scratch_finish(writer);

    assert_query(
        "out",
        "SELECT pid, tid, thread, function, line, resolution, region, kind, object, offset,"
        " direction, level, latency, cpu FROM samples",
        "70|71|worker|make|2|exact|[heap]|heap|make|8|store|remote DRAM||");
    assert_query("out", "SELECT function, line FROM frames ORDER BY call, depth", "make|2;main|3");
    assert_query("out", "SELECT object, bytes, start_ns, end_ns FROM blocks", "make|64|5|9");
    assert_query("out", "SELECT name, pid, calls, bytes FROM allocations", "make|70|2|128");
    assert_query("out", "SELECT tid, object FROM first_touches", "71|make");
    assert_query("out", "SELECT * FROM marks", "7|70|71|load");
    assert_query("out", "SELECT has_symbols, has_lines FROM module", "1|1");
}

Test(writer, globals_are_found_by_address)
{
    struct mp_writer *writer = scratch_writer("out");
    uint32_t module = build_app(writer, "");
    struct mp_sample_row row = scratch_sample(stack_in_make(writer, module));
    row.object_id = mp_writer_object(writer, MP_MEMORY_FILE, "fallback", 0, 0);
    row.global = (struct mp_place){module, scratch_address("app", "table") + 24};
    mp_writer_sample(writer, &row);
    row.access.resolution = MP_RESOLUTION_OBJECT;
    mp_writer_sample(writer, &row);
    struct mp_credentials self = mp_credentials_self();
    row.global.module_id = mp_writer_module(writer, "/gone", NULL, -1, &self);
    mp_writer_sample(writer, &row);
    scratch_finish(writer);
    assert_query("out", "SELECT kind, object, offset FROM samples",
                 "global|table|24;global|table|;file|fallback|");
}

Test(writer, equal_stacks_share_an_id_and_others_never_do)
{
    struct mp_writer *writer = scratch_writer("out");
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) keys = g_hash_table_new(NULL, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 50000; round++) {
        struct mp_place places[8] = {0};
        size_t count = g_rand_int_range(random, 1, 9);
        bool complete = g_rand_boolean(random);
        size_t key = 1 + complete;
        for (size_t i = 0; i < count; i++) {
            places[i].address = g_rand_int_range(random, 1, 4);
            key = key * 4 + places[i].address;
        }
        void *id = GUINT_TO_POINTER(mp_writer_stack(writer, places, count, complete));
        bool new_key = g_hash_table_insert(keys, GSIZE_TO_POINTER(key), id);
        void *earlier = g_hash_table_lookup(ids, id);
        if (earlier != (new_key ? NULL : GSIZE_TO_POINTER(key)))
            cr_assert_fail("round %d got a wrong id", round);
        g_hash_table_insert(ids, id, GSIZE_TO_POINTER(key));
    }
    scratch_finish(writer);
    assert_query("out", "SELECT count(*) FROM stack WHERE caller_id IS NULL", "3");
    assert_query("out", "SELECT count(*) FROM stack WHERE caller_id = 0", "3");
}

static const char *warnings_with_share(const char *capture, int stripped_samples)
{
    struct mp_writer *writer = scratch_writer(capture);
    uint32_t stripped = stack_in_make(writer, build_app(writer, "--strip-all"));
    uint32_t named = stack_in_make(writer, scratch_module(writer, "full"));
    for (int i = 0; i < 1000; i++) {
        struct mp_sample_row row = scratch_sample(i >= 1000 - stripped_samples ? stripped : named);
        mp_writer_sample(writer, &row);
    }
    scratch_finish(writer);
    return scratch_query(capture,
                         "SELECT text LIKE '%/app has no symbols%symbolize%' FROM warning");
}

Test(writer, missing_symbols_are_mentioned_only_where_they_matter)
{
    cr_expect_str_eq(warnings_with_share("minor", 40), "");
    cr_expect_str_eq(warnings_with_share("major", 300), "1");
}

Test(writer, a_warning_about_start_up_code_is_taken_back)
{
    struct mp_writer *writer = scratch_writer("early");
    struct mp_error err;
    struct mp_sample_row stripped =
        scratch_sample(stack_in_make(writer, build_app(writer, "--strip-all")));
    struct mp_sample_row named =
        scratch_sample(stack_in_make(writer, scratch_module(writer, "full")));
    for (int i = 0; i < 600; i++)
        mp_writer_sample(writer, &stripped);
    cr_assert(mp_writer_rotate(writer, "late", &err));
    for (int i = 0; i < 15000; i++)
        mp_writer_sample(writer, &named);
    scratch_finish(writer);
    assert_query("early", "SELECT count(*) FROM warning", "1");
    assert_query("late", "SELECT count(*) FROM warning", "0");
}

Test(writer, an_unreadable_module_is_mentioned_only_where_it_matters)
{
    struct mp_writer *writer = scratch_writer("out");
    struct mp_credentials self = mp_credentials_self();
    for (int busy = 0; busy <= 1; busy++) {
        struct mp_place place = {
            mp_writer_module(writer, busy ? "/busy" : "/idle", NULL, -1, &self), 64};
        struct mp_sample_row row = scratch_sample(mp_writer_stack(writer, &place, 1, true));
        for (int i = 0; i < (busy ? 990 : 10); i++)
            mp_writer_sample(writer, &row);
    }
    scratch_finish(writer);
    assert_query("out", "SELECT substr(text, 1, 23) FROM warning", "/busy could not be read");
}

Test(writer, a_module_used_again_after_its_release_is_still_named)
{
    struct mp_writer *writer = scratch_writer("first");
    struct mp_error err;
    uint32_t module = build_app(writer, "");
    mp_writer_release_module(writer, module);
    cr_assert(mp_writer_rotate(writer, "second", &err));
    cr_assert_eq(scratch_module(writer, "app"), module);
    mp_writer_release_module(writer, module);
    cr_assert_eq(scratch_module(writer, "app"), module);
    cr_assert(mp_writer_rotate(writer, "third", &err));
    scratch_shell("rm app");
    stack_in_make(writer, module);
    scratch_finish(writer);
    assert_query("third", "SELECT name FROM function ORDER BY name", "main;make");
}

Test(writer, rotation_keeps_ids_and_leaves_the_past_behind)
{
    struct mp_writer *writer = scratch_writer("first");
    struct mp_sample_row row = scratch_sample(stack_in_make(writer, build_app(writer, "")));
    row.object_id = mp_writer_object(writer, MP_MEMORY_HEAP, NULL, row.stack_id, 0);
    struct mp_block_row block = {row.object_id, 1, 4096, 64, 5};
    mp_writer_end_block(writer, mp_writer_block(writer, &block), 6);
    row.block_id = mp_writer_block(writer, &block);
    mp_writer_process(writer, &(struct mp_process_row){.pid = 80, .name = "gone", .end_ns = 6});
    mp_writer_meta_text(writer, "source", "timer");
    mp_writer_add_loss(writer, MP_LOSS_SAMPLES, 3);
    mp_writer_sample(writer, &row);
    struct mp_error err;
    cr_assert_not(mp_writer_rotate(writer, "missing/second", &err));
    mp_writer_add_loss(writer, MP_LOSS_SAMPLES, 4);
    mp_writer_sample(writer, &row);
    cr_assert(mp_writer_rotate(writer, "second", &err), "%s", err.message);
    mp_writer_sample(writer, &row);
    cr_assert(mp_writer_close(writer, false, &err));

    const char *summary = "SELECT value FROM meta WHERE key IN ('complete', 'source');"
                          "SELECT sum(count) FROM loss; SELECT count(*) FROM process;"
                          "SELECT id FROM block; SELECT thread, object, block_id FROM samples";
    assert_query("first", summary, "1;timer;7;2;1;2;worker|make|2;worker|make|2");
    assert_query("second", summary, "0;timer;0;1;2;worker|make|2");
}

static uint32_t stack_through_wrapper(struct mp_writer *writer)
{
    const struct mp_place places[] = {mp_writer_label(writer, "[generated]", "operator new", 0),
                                      mp_writer_label(writer, "[generated]", "xmalloc", 0),
                                      mp_writer_label(writer, "[generated]", "make", 0)};
    return mp_writer_stack(writer, places, G_N_ELEMENTS(places), true);
}

Test(writer, sites_have_the_reports_names_while_recording_and_after_rotation)
{
    struct mp_writer *writer = scratch_writer("first");
    uint32_t stack = stack_through_wrapper(writer);
    mp_writer_object(writer, MP_MEMORY_HEAP, NULL, stack, 0);
    mp_writer_object(writer, MP_MEMORY_MMAP, "/data", stack, 0);
    mp_writer_object(writer, MP_MEMORY_NAMED, "pool", stack, 0);
    const char *sql = "SELECT name, mapped_file FROM objects", *names = "make|;make|/data;pool|";
    while (strcmp(scratch_query("first", sql), names) != 0)
        g_usleep(50000);
    struct mp_error err;
    cr_assert(mp_writer_rotate(writer, "second", &err), "%s", err.message);
    assert_query("first", sql, names);
    assert_query("second", sql, names);
    scratch_finish(writer);
}

Test(writer, warnings_are_stored_once_and_are_limited)
{
    struct mp_writer *writer = scratch_writer("out");
    for (int i = 0; i < 1000; i++)
        mp_writer_warn(writer, "warning %d", i / 2);
    scratch_finish(writer);
    assert_query("out", "SELECT count(*), sum(text LIKE '%left out') FROM warning", "101|1");
}

/* The worst case: a list so long that each sample meets a new block. */
Test(writer, a_sample_takes_at_most_100_bytes)
{
    enum { SAMPLES = 100000 };
    struct mp_writer *writer = scratch_writer("out");
    struct mp_sample_row row =
        scratch_sample(mp_writer_stack(writer, &(struct mp_place){0}, 1, true));
    row.object_id = mp_writer_object(writer, MP_MEMORY_HEAP, NULL, row.stack_id, 0);
    row.access = (struct mp_access){.size_bytes = 8, .direction = 1, .base_register = 3};
    row.ip = 0x555555554000;
    row.cpu = 5;
    for (uint64_t i = 0; i < SAMPLES; i++) {
        row.time_ns = 86400000000000 + i * 1000000;
        row.access.address = 0x7f0000000000 + i * 64;
        struct mp_block_row block = {row.object_id, 1, row.access.address, 48, row.time_ns};
        row.block_id = mp_writer_block(writer, &block);
        mp_writer_sample(writer, &row);
        mp_writer_end_block(writer, row.block_id, row.time_ns + 1);
    }
    scratch_finish(writer);
    assert_query("out", "SELECT count(*) FROM sample", "100000");
    cr_assert_leq(g_ascii_strtoull(scratch_shell("stat -c %%s out"), NULL, 10), 100 * SAMPLES);
}

Test(writer, the_machine_is_described_from_sysfs)
{
    scratch_shell("mkdir -p proc sys/devices/system; printf 'model name\t: Chip 9\n' >proc/cpuinfo;"
                  "cd sys/devices/system; mkdir -p memory cpu/cpu1 cpu/cpu2 cpu/cpufreq"
                  " node/node0/cpu0 node/node1/cpu1 node/node0/memory0 node/node0/memory1"
                  " node/node1/memory2 node/node0/memory10; echo 10 >memory/block_size_bytes");
    scratch_finish(scratch_writer("out"));
    struct mp_rows rows = mp_rows_empty();
    sqlite3 *db;
    mp_host_info_describe(&rows, ".");
    cr_assert(sqlite3_open("out", &db) == SQLITE_OK && mp_rows_insert(&rows, db));
    sqlite3_close(db);
    mp_rows_free(&rows);
    assert_query("out", "SELECT value FROM meta WHERE key = 'cpu_model'", "Chip 9");
    assert_query("out", "SELECT * FROM cpu", "0|0;1|1;2|");
    assert_query("out", "SELECT * FROM node_memory", "0|0|32;0|160|176;1|32|48");
}

Test(writer, every_code_has_a_word)
{
    scratch_finish(scratch_writer("out"));
    g_autofree char *expected = g_strdup_printf(
        "3;%d;%d;%d;%d;%d;%d;%d", MP_IDIOMS - 1, MP_LEVEL_COUNT - 1, MP_ACCESS_PATTERNS - 1,
        MP_REASON_COUNT - 1, MP_RESOLUTION_COUNT, MP_SNOOP_COUNT - 1, MP_TLB_COUNT - 1);
    assert_query("out", "SELECT count(*) FROM term GROUP BY field ORDER BY field", expected);
}

Test(writer, a_number_that_equals_the_mark_for_null_costs_no_capture)
{
    const uint64_t mark = UINT64_C(1) << 63;
    struct mp_writer *writer = scratch_writer("out");
    struct mp_sample_row row =
        scratch_sample(mp_writer_stack(writer, &(struct mp_place){.address = mark}, 1, true));
    row.ip = mark;
    row.object_id = mp_writer_object(writer, MP_MEMORY_HEAP, NULL, row.stack_id, 0);
    row.block_id = mp_writer_block(writer, &(struct mp_block_row){row.object_id, 1, mark, mark, 5});
    mp_writer_sample(writer, &row);
    mp_writer_totals(writer, row.object_id, 1, &(struct mp_totals){.calls = 1, .bytes = mark});
    scratch_finish(writer);
    assert_query("out", "SELECT ip = 1 << 63 FROM samples", "1");
}
