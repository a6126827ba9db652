#include "../report_fixture.h"

enum { SAMPLES = 1000 };

static void set_up(void)
{
    capture_set_up();
    capture_site("make_list @a.c:1", 64);
    /* Constant, close, missing and far-apart values, and a last batch that is not full. */
    capture_sql("WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT %d)"
                " INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution, address, cpu)"
                " SELECT i * i, 1, CASE i %% 3 WHEN 0 THEN 1 << 63 ELSE ~(1 << 63) - i END, 1, 0,"
                " CASE WHEN i %% 7 AND i > 200 THEN i << 20 END, 5 FROM n",
                SAMPLES);
}

TestSuite(shelf, .init = set_up, .fini = capture_tear_down);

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

Test(shelf, later_scans_give_the_same_samples_without_the_capture)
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

Test(shelf, a_scan_that_ends_early_or_reads_less_leaves_no_gaps)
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
