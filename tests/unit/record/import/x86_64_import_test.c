/* Built perf.data files, through the router and the tracker to a capture. */
#include "../../binary/tracee.h"
#include "../perf_builder.h"
#include "record/import/import.h"

#include <criterion/criterion.h>
#include <sqlite3.h>
#include <unistd.h>

enum { DATA = 0x10000000, PAGE = 4096, MS = 1000000 };
#define LOAD_FROM_DRAM UINT64_C(0x1a29081042)

static struct perf_event_attr events[2];
static size_t event_count = 1;
static GByteArray *records;
static char *folder, *capture;

static void set_up(void)
{
    events[0] = built_memory_event(BUILT_IBS_TYPE, 0);
    records = g_byte_array_new();
    folder = g_dir_make_tmp("memprof-import-XXXXXX", NULL);
    capture = g_build_filename(folder, "capture", NULL);
}

static void tear_down(void)
{
    unlink(capture);
    rmdir(folder);
    g_free(capture);
    g_free(folder);
    g_byte_array_unref(records);
}

TestSuite(import, .init = set_up, .fini = tear_down);

static struct built_origin at(uint64_t time_ms, int32_t pid, int32_t tid)
{
    return (struct built_origin){events, 1, time_ms * MS, pid, tid};
}

static void add_load(struct built_origin origin)
{
    struct built_sample sample = {
        .ip = 0x401000, .address = DATA + 8, .weight = 300, .data_source = LOAD_FROM_DRAM};
    build_sample(records, origin, sample);
}

static bool try_import(struct mp_import_result *result, struct mp_error *err)
{
    g_autoptr(GByteArray) file = build_perf_data(BUILT_FILE, events, event_count, records);
    struct mp_import_request request = {
        .name = "built", .bytes = file->data, .size = file->len, .output = capture};
    return mp_import(&request, result, err);
}

static struct mp_import_result import_records(void)
{
    struct mp_import_result result;
    struct mp_error err;
    cr_assert(try_import(&result, &err), "%s", err.message);
    return result;
}

static int append_row(void *text, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%s%s", values[i] ? values[i] : "-",
                               i + 1 < count ? " " : ";");
    return 0;
}

static void expect_rows(const char *sql, const char *expected)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    sqlite3 *database;
    cr_assert_eq(sqlite3_open_v2(capture, &database, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    cr_expect_eq(sqlite3_exec(database, sql, append_row, rows, NULL), SQLITE_OK, "%s", sql);
    sqlite3_close(database);
    cr_expect_str_eq(rows->str, expected, "%s gave %s", sql, rows->str);
}

static const char where_samples_fell[] =
    "SELECT s.pid, process, iif(region LIKE '/%', region, 'nothing') "
    "FROM samples s JOIN threads USING (thread_id) ORDER BY time_ns";

Test(import, keeps_ibs_loads_with_their_latency_and_drops_other_ops)
{
    add_load(at(1, 10, 10));
    build_sample(records, at(2, 10, 10), (struct built_sample){.data_source = 0x1e05080021});
    struct mp_import_result result = import_records();
    cr_expect(result.samples == 1 && strcmp(result.source, "ibs") == 0);
    expect_rows("SELECT latency, direction, cpu FROM samples", "300 load 3;");
    expect_rows("SELECT value FROM meta WHERE key IN ('complete', 'host') ORDER BY key",
                "1;builder;");
}

Test(import, a_fork_keeps_the_mappings_of_its_time_and_an_exec_drops_them)
{
    build_comm(records, at(1, 10, 10), "shell", true);
    build_map(records, at(2, 10, 10), DATA, PAGE, "/before");
    build_task(records, at(3, 20, 20), PERF_RECORD_FORK, 10);
    build_map(records, at(4, 10, 10), DATA, PAGE, "/after");
    add_load(at(8, 20, 20));
    add_load(at(5, 10, 10));
    add_load(at(6, 20, 20));
    build_comm(records, at(7, 20, 20), "tool", true);
    import_records();
    expect_rows(where_samples_fell, "10 shell /after;20 shell /before;20 tool nothing;");
}

Test(import, a_process_that_ran_before_does_not_get_its_parents_mappings)
{
    build_comm(records, at(0, 10, 10), "shell", false);
    build_map(records, at(0, 10, 10), DATA, PAGE, "/shell");
    build_task(records, at(0, 20, 20), PERF_RECORD_FORK, 10);
    build_comm(records, at(0, 20, 20), "daemon", false);
    add_load(at(1, 20, 20));
    import_records();
    expect_rows(where_samples_fell, "20 daemon nothing;");
}

Test(import, a_process_lasts_as_long_as_any_thread_and_its_pid_can_return)
{
    build_comm(records, at(1, 10, 10), "first", true);
    build_map(records, at(2, 10, 10), DATA, PAGE, "/first");
    build_task(records, at(3, 10, 11), PERF_RECORD_FORK, 10);
    build_task(records, at(4, 10, 10), PERF_RECORD_EXIT, 1);
    add_load(at(1000, 10, 11));
    build_task(records, at(1001, 10, 11), PERF_RECORD_EXIT, 1);
    add_load(at(1002, 10, 11)); /* still on its way out */
    build_task(records, at(1003, 10, 10), PERF_RECORD_FORK, 1);
    add_load(at(1004, 10, 10));
    import_records();
    expect_rows(where_samples_fell, "10 first /first;10 first /first;10 [unknown] nothing;");
    expect_rows("SELECT end_ns / 1000000 FROM process ORDER BY id", "1001;1004;");
}

Test(import, counts_a_loss_once_although_perf_reports_it_twice)
{
    const uint64_t id_and_count[] = {1, 70};
    add_load(at(1, 10, 10));
    build_words(records, at(2, 10, 10), (struct perf_event_header){.type = PERF_RECORD_LOST},
                id_and_count, 2);
    build_words(records, at(0, 0, 0), (struct perf_event_header){.type = PERF_RECORD_LOST_SAMPLES},
                id_and_count + 1, 1);
    import_records();
    expect_rows("SELECT count FROM loss WHERE kind = 'samples'", "70;");
}

static void vary_period(struct perf_event_attr *attr)
{
    attr->freq = 1;
    attr->sample_freq = 4000;
    attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void add_with_period(size_t event, uint64_t time_ms, uint64_t address, uint64_t period)
{
    struct built_sample sample = {
        .address = address, .weight = 300, .data_source = LOAD_FROM_DRAM, .period = period};
    build_sample(records, (struct built_origin){&events[event], event + 1, time_ms * MS, 10, 10},
                 sample);
}

Test(import, shares_and_totals_follow_the_periods_that_perf_varied)
{
    vary_period(events);
    for (uint64_t i = 1; i <= 4000; i++) {
        add_with_period(0, i, DATA, 1000);
        add_with_period(0, i, DATA + 8, 3000);
        add_with_period(0, i, DATA + 16, 6000);
    }
    cr_expect_eq(import_records().recorded_samples, 12000);
    /* Millions of events, to the nearest two. */
    expect_rows("SELECT 2 * round(count(*) * (SELECT value FROM meta WHERE key = 'period') / 2e6) "
                "FROM samples GROUP BY address ORDER BY address",
                "4.0;12.0;24.0;");
}

static void record_pebs_loads_and_stores(void)
{
    events[0] = built_memory_event(PERF_TYPE_RAW, 0x1cd);
    events[1] = built_memory_event(10, 0x6d0);
    events[0].precise_ip = events[1].precise_ip = 2;
    event_count = 2;
}

Test(import, the_far_longer_period_of_stores_costs_no_loads)
{
    record_pebs_loads_and_stores();
    vary_period(&events[0]);
    vary_period(&events[1]);
    for (uint64_t i = 1; i <= 100; i++) {
        add_with_period(0, i, DATA, 7);
        add_with_period(1, i, DATA, 900001);
    }
    import_records();
    expect_rows("SELECT direction, count(*) FROM samples GROUP BY 1", "load 100;store 100;");
    expect_rows("SELECT value FROM meta WHERE key = 'rate'",
                "1 in 7 timed loads, 1 in 900001 stores;");
}

Test(import, first_touches_get_one_period_too)
{
    events[1] = built_memory_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    event_count = 2;
    vary_period(&events[1]);
    add_load(at(1, 10, 10));
    add_with_period(1, 2, DATA, 50);
    import_records();
    expect_rows("SELECT value FROM meta WHERE key LIKE '%period' ORDER BY key", "50;1009;");
}

static const char filter_warnings[] =
    "SELECT text FROM warning WHERE text LIKE 'only %' ORDER BY 1";

Test(import, tells_of_the_latency_threshold_of_pebs)
{
    record_pebs_loads_and_stores();
    events[0].config1 = 30;
    add_with_period(0, 1, DATA, 0);
    add_with_period(1, 2, DATA, 0);
    import_records();
    expect_rows(filter_warnings, "only loads slower than 30 cycles were sampled, beside stores;");
}

Test(import, tells_of_the_filters_of_ibs)
{
    events[0].config = 1 << 16;
    events[0].config1 = 256;
    add_load(at(1, 10, 10));
    import_records();
    expect_rows(filter_warnings, "only accesses that missed L3 were sampled;"
                                 "only loads slower than 256 cycles were sampled, and no stores;");
}

Test(import, says_how_to_decode_a_hardware_trace)
{
    struct mp_import_result result;
    struct mp_error err;
    build_trace(records, 2048);
    cr_assert_not(try_import(&result, &err));
    cr_expect(strstr(err.message, "hardware trace") &&
              strstr(err.remedy, "perf inject --itrace=M"));
    add_load(at(1, 10, 10));
    cr_expect_eq(import_records().samples, 1);
    expect_rows(
        "SELECT count(*) FROM warning WHERE text LIKE '2%KiB of hardware trace%perf inject%'",
        "1;");
}

/* Stops known-stacks in `inner`, and records where its code is. Returns the bias. */
static uint64_t map_stopped_program(struct tracee *tracee)
{
    const struct mp_snapshot *snapshot = &tracee->snapshot;
    tracee_run_to_trap(tracee);
    while (!tracee_is_in(tracee, snapshot->registers.value[MP_RIP], "inner"))
        tracee_step(tracee);
    uint64_t bias, offset = target_symbol(tracee->path, "main", NULL) / PAGE * PAGE;
    snapshot->find_image(tracee, snapshot->registers.value[MP_RIP], &bias);
    build_code_map(records, at(1, 10, 10), bias + offset, offset, tracee->path);
    return bias;
}

Test(import, an_ibs_sample_has_the_callers_of_its_access_although_the_thread_went_on)
{
    enum { BP = 6, SP, IP, REGISTER_COUNT = 24 };
    events[0].sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    events[0].sample_regs_user = mp_arch.perf_register_mask;
    struct tracee *tracee = tracee_start("known-stacks", NULL);
    uint64_t access_ip = map_stopped_program(tracee) + target_symbol(tracee->path, "outer", NULL);
    const uint64_t *now = tracee->snapshot.registers.value;
    const uint64_t registers[REGISTER_COUNT] = {
        [BP] = now[MP_RBP], [SP] = now[MP_RSP], [IP] = access_ip};
    build_sample(records, at(2, 10, 10),
                 (struct built_sample){.ip = access_ip,
                                       .interrupt_ip = now[MP_RIP],
                                       .address = DATA,
                                       .data_source = LOAD_FROM_DRAM,
                                       .user_registers = registers,
                                       .stack = tracee->stack,
                                       .stack_bytes = 512});
    tracee_end(tracee);
    import_records();
    expect_rows("SELECT function FROM frames ORDER BY call, depth LIMIT 2", "outer;main;");
}

Test(import, nothing_waits_for_a_prefetch)
{
    struct tracee *tracee = tracee_start("known-stacks", NULL);
    uint64_t bias = map_stopped_program(tracee);
    const char *const labels[] = {"at_prefetch", "compare"};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        build_sample(
            records, at(2 + i, 10, 10),
            (struct built_sample){.ip = bias + target_symbol(tracee->path, labels[i], NULL),
                                  .address = DATA,
                                  .weight = 300,
                                  .data_source = LOAD_FROM_DRAM});
    tracee_end(tracee);
    import_records();
    expect_rows("SELECT latency FROM samples ORDER BY time_ns", "-;300;");
}
