#include "report/analysis/coverage.h"

#include <criterion/criterion.h>
#include <glib.h>

enum { KIB = 1 << 10, MIB = 1 << 20, TRIALS = 100 };

/* Of the accesses, hot_percent go to the first 1/64 of the bytes. */
static struct mp_coverage draw(guint32 seed, size_t count, double bytes, int hot_percent)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree uint64_t *addresses = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++) {
        bool is_hot = g_rand_int_range(random, 0, 100) < hot_percent;
        addresses[i] = (uint64_t)(g_rand_double(random) * (is_hot ? bytes / 64 : bytes));
    }
    return mp_coverage_estimate(addresses, count);
}

Test(coverage, small_table_is_counted_in_lines)
{
    struct mp_coverage coverage = draw(1, 2000, 16 * KIB, 0);
    cr_expect_eq(coverage.grain_bytes, 64);
    cr_expect_float_eq(coverage.bytes, 16 * KIB, 256);
    cr_expect_not(coverage.lower_bound);
}

Test(coverage, large_table_is_estimated_from_an_eighth_of_its_pages)
{
    int close = 0;
    for (guint32 seed = 0; seed < TRIALS; seed++) {
        struct mp_coverage coverage = draw(seed, 2000, 64 * MIB, 0);
        cr_assert(!coverage.lower_bound && coverage.grain_bytes == 4096);
        close += ABS((double)coverage.bytes / (64 * MIB) - 1) < 0.2;
    }
    cr_expect_geq(close, 90);
}

Test(coverage, too_few_repeats_give_a_bound_that_holds_and_is_of_use)
{
    int holds = 0;
    for (guint32 seed = 0; seed < TRIALS; seed++) {
        struct mp_coverage coverage = draw(seed, 1000, 1024.0 * MIB, 0);
        cr_assert(coverage.lower_bound);
        cr_assert_gt(coverage.bytes, 100 * MIB);
        holds += coverage.bytes <= UINT64_C(1024) * MIB;
    }
    cr_expect_geq(holds, 95);
}

Test(coverage, uneven_use_gives_a_lower_bound)
{
    for (guint32 seed = 0; seed < TRIALS; seed++) {
        struct mp_coverage coverage = draw(seed, 2000, 64 * MIB, 70);
        cr_assert(coverage.lower_bound);
        cr_assert_lt(coverage.bytes, 64 * MIB);
    }
}
