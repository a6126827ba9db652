#include "memprof_first_period.h"
#include "record/ingest/first_sample.h"

#include <criterion/criterion.h>

static const struct mp_event timer = {
    .attr = {.sample_period = 1000000, .sample_stack_user = 24 << 10}};

Test(first_period, is_uniform_above_what_the_ring_can_hold)
{
    struct mp_first_period_limits limits = {100000, 1 << 20, 64 << 10, false};
    cr_assert_eq(mp_first_period_ns(&timer, limits, 0), 187500);
    cr_assert_eq(mp_first_period_ns(&timer, limits, UINT32_C(1) << 31), 500000);
    cr_assert_eq(mp_first_period_ns(&timer, limits, UINT32_MAX), 999999);
    limits.ring_bytes = 64 << 10;
    cr_assert_eq(mp_first_period_ns(&timer, limits, 0), 1000000);
    limits.is_likely_brief = true;
    cr_assert_eq(mp_first_period_ns(&timer, limits, 0), 125000);
    limits.least_ns = 400000;
    cr_assert_eq(mp_first_period_ns(&timer, limits, 0), 400000);
}

static unsigned count_kept(struct mp_first_sample state, uint64_t life_ns)
{
    unsigned kept = 0;
    for (uint64_t age_ns = state.period_ns; age_ns <= life_ns; age_ns += state.period_ns)
        kept += mp_first_sample_keeps(&state, 0, &(struct mp_perf_record){.sample.count = age_ns});
    return kept;
}

Test(first_period, a_sample_that_stands_for_the_set_up_is_the_only_one_dropped)
{
    struct mp_first_sample state = {.period_ns = 200000, .usual_ns = 1000000};
    cr_assert_eq(count_kept(state, 1000000), 1);
    cr_assert_eq(count_kept(state, 5000000), 5);
    state.drops_first = true;
    cr_assert_eq(count_kept(state, 1000000), 0);
    cr_assert_eq(count_kept(state, 5000000), 4);
}
