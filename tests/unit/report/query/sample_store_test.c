#include "../report_fixture.h"

enum { SAMPLES = 2500 };

static void set_up(void)
{
    capture_set_up();
    capture_site("make_list @a.c:1", 64);
    /* Constant, close, missing and far-apart values, and a last chunk that is not full. */
    capture_sql("WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT %d)"
                " INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution, address, cpu)"
                " SELECT i * i, 1, CASE i %% 3 WHEN 0 THEN 1 << 63 ELSE ~(1 << 63) - i END, 1, 0,"
                " CASE WHEN i %% 7 AND i > 200 THEN i << 20 END, 5 FROM n",
                SAMPLES);
}

TestSuite(sample_store, .init = set_up, .fini = capture_tear_down);

static const uint32_t fields = MP_NEED(TIME) | MP_NEED(IP) | MP_NEED(ADDRESS) | MP_NEED(CPU);

static bool check_sample(const struct mp_sample *sample, void *count)
{
    uint64_t i = (*(uint64_t *)count)++;
    cr_assert_eq(sample->time_ns, i * i);
    cr_assert_eq(sample->ip, i % 3 ? INT64_MAX - i : UINT64_C(1) << 63);
    cr_assert_eq(sample->has_address, i % 7 && i > 200);
    cr_assert_eq(sample->access.address, sample->has_address ? i << 20 : 0);
    cr_assert_eq(sample->cpu, 5);
    return true;
}

static uint64_t check_all(struct mp_query *query)
{
    struct mp_error err;
    uint64_t count = 0;
    cr_assert(mp_query_scan(query, fields, check_sample, &count, &err));
    return count;
}

static bool stop_at_once(const struct mp_sample *sample, void *context G_GNUC_UNUSED)
{
    cr_assert_eq(sample->cpu, -1, "a field that was not asked for is not known");
    return false;
}

Test(sample_store, later_scans_give_the_same_samples_without_the_capture)
{
    struct mp_error err;
    struct mp_query *query = mp_query_open(capture.path, &capture.query, &err);
    mp_query_keep(query, fields);
    cr_assert(mp_query_count(query, &err));
    struct mp_reader *reader = g_steal_pointer(&query->profile->reader);
    cr_assert_eq(check_all(query), SAMPLES);
    cr_assert(mp_query_scan(query, MP_NEED(TIME), stop_at_once, NULL, &err));
    query->profile->reader = reader;
    mp_query_close(query);
}

Test(sample_store, a_scan_that_ends_early_or_reads_less_leaves_no_gaps)
{
    struct mp_error err;
    struct mp_query *query = mp_query_open(capture.path, &capture.query, &err);
    mp_query_keep(query, MP_NEED(TIME));
    cr_assert(mp_query_count(query, &err));
    cr_assert(mp_query_scan(query, MP_NEED(IP) | MP_NEED(ADDRESS), stop_at_once, NULL, &err));
    cr_assert_eq(check_all(query), SAMPLES);
    cr_assert_eq(check_all(query), SAMPLES);
    mp_query_close(query);
}

Test(sample_store, samples_can_be_read_in_any_order_after_more_fields_are_loaded)
{
    struct mp_error err;
    struct mp_query *query = mp_query_open(capture.path, &capture.query, &err);
    cr_assert(mp_query_load(query, MP_NEED(TIME), &err));
    cr_assert(mp_query_load(query, fields & ~MP_NEED(TIME), &err));
    for (uint64_t i = SAMPLES; i-- > 0;) {
        struct mp_sample sample = mp_query_sample(query, i, fields);
        check_sample(&sample, &(uint64_t){i});
    }
    mp_query_close(query);
}

Test(sample_store, only_the_selected_samples_are_stored)
{
    struct mp_error err;
    struct mp_criteria first_ten = {.values[MP_BY_TIME] = (char *[]){(char *)"1ns-101ns", NULL}};
    capture.query.criteria = &first_ten;
    struct mp_query *query = mp_query_open(capture.path, &capture.query, &err);
    cr_assert(mp_query_load(query, fields, &err));
    cr_assert_eq(mp_sample_store_count(query->store), 10);
    cr_assert_eq(mp_query_sample(query, 9, fields).time_ns, 100);
    mp_query_close(query);
}
