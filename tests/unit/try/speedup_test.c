#include <criterion/criterion.h>

#include "try/speedup.h"

#include <glib.h>
#include <math.h>

enum { TRIALS = 2000, MOST_ROUNDS = 40 };

/* A few percent of noise, and one run in ten takes up to twice as long. */
static double noisy_seconds(GRand *random)
{
    double noise = 0;
    for (int i = 0; i < 3; i++)
        noise += g_rand_double_range(random, -0.05, 0.05);
    return exp(noise) * (g_rand_int_range(random, 0, 10) ? 1 : g_rand_double_range(random, 1, 2));
}

static struct mp_speedup simulate(GRand *random, double truth, size_t rounds)
{
    double ratios[MOST_ROUNDS];
    for (size_t i = 0; i < rounds; i++)
        ratios[i] = truth * noisy_seconds(random) / noisy_seconds(random);
    return mp_speedup_of(ratios, rounds);
}

Test(speedup, interval_is_students_for_a_few_rounds)
{
    const double ratios[] = {exp(0.1), exp(0.2), exp(0.3)};
    struct mp_speedup speedup = mp_speedup_of(ratios, 3);
    cr_assert_float_eq(log(mp_speedup_low(&speedup, 0.95)), 0.2 - 4.303 * 0.1 / sqrt(3), 1e-3);
    cr_assert_float_eq(log(mp_speedup_high(&speedup, 0.95)), 0.2 + 4.303 * 0.1 / sqrt(3), 1e-3);
}

Test(speedup, interval_holds_the_truth_and_chance_seldom_wins)
{
    static const size_t rounds[] = {4, 5, 6, 8, 12, 16, MOST_ROUNDS};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(rounds); i++) {
        int covered = 0, faster = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            struct mp_speedup speedup = simulate(random, 1, rounds[i]);
            covered += mp_speedup_low(&speedup, 0.95) < 1 && mp_speedup_high(&speedup, 0.95) > 1;
            faster += mp_speedup_verdict(&speedup) == MP_TRIAL_FASTER;
        }
        cr_expect_geq(covered, 0.935 * TRIALS, "%zu rounds: %d", rounds[i], covered);
        cr_expect_leq(faster, 0.035 * TRIALS, "%zu rounds: %d", rounds[i], faster);
    }
}

Test(speedup, small_gain_shows_through_slow_runs)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int faster = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct mp_speedup speedup = simulate(random, 1.15, 24);
        faster += mp_speedup_verdict(&speedup) == MP_TRIAL_FASTER;
    }
    cr_assert_geq(faster, 0.9 * TRIALS, "%d", faster);
}

Test(speedup, one_round_or_half_a_percent_is_no_difference)
{
    const double ratios[] = {1.005, 1.005, 1.005};
    struct mp_speedup steady = mp_speedup_of(ratios, 3), single = mp_speedup_of(&(double){9}, 1);
    cr_assert_eq(mp_speedup_verdict(&steady), MP_TRIAL_NO_DIFFERENCE);
    cr_assert_eq(mp_speedup_verdict(&single), MP_TRIAL_NO_DIFFERENCE);
}
