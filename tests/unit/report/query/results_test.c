#include "../report_fixture.h"

#include <stdatomic.h>

enum { SAMPLES = 3000 };

static struct mp_query *query;
static atomic_int runs;

static void set_up(void)
{
    struct mp_error err;
    capture_set_up();
    capture_sql("WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d)"
                " INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution)"
                " SELECT i, 1, 2 * i, 1, 3 FROM n",
                SAMPLES);
    query = mp_query_open(capture.path, &capture.query, &err);
}

static void tear_down(void)
{
    mp_query_close(query);
    capture_tear_down();
}

TestSuite(results, .init = set_up, .fini = tear_down, .timeout = 60);

static bool add_time(const struct mp_sample *sample, void *sum)
{
    *(uint64_t *)sum += sample->time_ns;
    return true;
}

static void *sum_times(struct mp_query *own, struct mp_error *err)
{
    runs++;
    uint64_t *sum = MP_QUERY_NEW0(own, uint64_t, 1);
    return mp_query_scan(own, MP_NEED(TIME), add_time, sum, err) ? sum : NULL;
}

static void assert_summed_once(void)
{
    struct mp_error err;
    const uint64_t *sum = mp_query_result(query, sum_times, &err);
    cr_assert_eq(*sum, SAMPLES * (SAMPLES + 1) / 2);
    cr_assert_eq(runs, 1);
}

Test(results, a_started_analysis_waits_for_its_fields_and_then_runs_unasked)
{
    if (g_get_num_processors() == 1)
        cr_skip_test("needs two CPUs");
    struct mp_error err;
    mp_query_start(query, sum_times, MP_NEED(TIME));
    g_usleep(20000);
    cr_assert_eq(runs, 0);
    cr_assert(mp_query_count(query, &err));
    while (runs == 0)
        g_usleep(1000);
    assert_summed_once();
}

Test(results, it_runs_when_needed_even_before_any_scan)
{
    mp_query_start(query, sum_times, MP_NEED(TIME));
    assert_summed_once();
}

Test(results, the_store_may_be_replaced_meanwhile)
{
    struct mp_error err;
    cr_assert(mp_query_load(query, MP_NEED(TIME), &err));
    mp_query_start(query, sum_times, MP_NEED(TIME));
    cr_assert(mp_query_load(query, MP_NEED(IP), &err));
    assert_summed_once();
}

static void *fail(struct mp_query *own G_GNUC_UNUSED, struct mp_error *err)
{
    mp_fail(err, NULL, "it failed");
    return NULL;
}

Test(results, a_failure_reaches_whoever_needs_the_result)
{
    struct mp_error err;
    cr_assert(mp_query_load(query, MP_NEED(TIME), &err));
    mp_query_start(query, fail, MP_NEED(TIME));
    g_usleep(20000);
    cr_assert_null(mp_query_result(query, fail, &err));
    cr_assert_str_eq(err.message, "it failed");
}
