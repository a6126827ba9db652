#include "report/diff/drift.h"

#include <criterion/criterion.h>
#include <math.h>

enum { TRIALS = 2000, MOST_RUNS = 10 };

static const double ones[MOST_RUNS] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

static double poisson(GRand *random, double mean)
{
    int count = -1;
    for (double time = 0; time < mean; count++)
        time -= log(1 - g_rand_double(random));
    return count;
}

static double normal(GRand *random)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return radius * cos(2 * G_PI * g_rand_double(random));
}

/* The percentage of simulated comparisons that find a change. Runs vary by the share `spread`. */
static double alarms(struct mp_runs runs, double before, double after, double spread)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct mp_weight_sum sums[MOST_RUNS];
        for (size_t i = 0; i < runs.count[MP_BEFORE] + runs.count[MP_AFTER]; i++) {
            double mean = (i < runs.count[MP_BEFORE] ? before : after) / runs.scales[i];
            double count = poisson(random, mean * (1 + spread * normal(random)));
            sums[i] = (struct mp_weight_sum){count, count};
        }
        struct mp_change change = mp_change_estimate(&runs, sums, 1);
        found += mp_change_is_significant(&change);
    }
    return 100.0 * found / TRIALS;
}

/* 1% of 2,000 trials has a standard error of 0.22 points. */
#define assert_rare(percent) cr_assert_leq(percent, 1.7, "%.2f%% false alarms", percent)

Test(diff_noise, equal_amounts_raise_one_false_alarm_in_a_hundred)
{
    const double means[] = {1, 5, 50, 500};
    for (size_t i = 0; i < G_N_ELEMENTS(means); i++)
        assert_rare(alarms((struct mp_runs){{1, 1}, ones}, means[i], means[i], 0));
    cr_assert_gt(alarms((struct mp_runs){{1, 1}, ones}, 500, 500, 0), 0.3,
                 "the test is too conservative");
}

Test(diff_noise, unequal_sampling_rates_raise_no_more_false_alarms)
{
    const double scales[] = {1, 40};
    assert_rare(alarms((struct mp_runs){{1, 1}, scales}, 20, 20, 0));
    assert_rare(alarms((struct mp_runs){{1, 1}, scales}, 400, 400, 0));
}

Test(diff_noise, several_runs_allow_for_the_spread_between_runs)
{
    cr_assert_gt(alarms((struct mp_runs){{1, 1}, ones}, 300, 300, 0.2), 25);
    assert_rare(alarms((struct mp_runs){{2, 2}, ones}, 300, 300, 0.2));
    assert_rare(alarms((struct mp_runs){{5, 5}, ones}, 300, 300, 0.2));
    assert_rare(alarms((struct mp_runs){{4, 1}, ones}, 300, 300, 0.2));
}

Test(diff_noise, a_real_change_is_found)
{
    cr_assert_gt(alarms((struct mp_runs){{1, 1}, ones}, 300, 450, 0), 98);
    cr_assert_gt(alarms((struct mp_runs){{5, 5}, ones}, 300, 420, 0.03), 98);
}

Test(diff_noise, noise_grows_with_the_number_of_rows)
{
    struct mp_runs runs = {{1, 1}, ones};
    const struct mp_weight_sum sums[] = {{100, 100}, {150, 150}};
    cr_assert_float_eq(mp_change_estimate(&runs, sums, 1).noise, 2.576 * sqrt(250) + 1, 0.05);
    cr_assert_float_eq(mp_change_estimate(&runs, sums, 100).noise, 3.891 * sqrt(250) + 1, 0.05);
}

Test(diff_noise, one_slow_access_is_weaker_evidence_than_many_quick_ones)
{
    struct mp_runs runs = {{1, 1}, ones};
    struct mp_change one =
        mp_change_estimate(&runs, (struct mp_weight_sum[]){{0, 0}, {1e3, 1e6}}, 1);
    struct mp_change many =
        mp_change_estimate(&runs, (struct mp_weight_sum[]){{0, 0}, {1e3, 1e4}}, 1);
    cr_assert(!mp_change_is_significant(&one) && mp_change_is_significant(&many));
}

Test(diff_noise, exact_counts_that_differ_by_one_are_significant)
{
    struct mp_runs runs = {{1, 1}, ones};
    struct mp_change change =
        mp_change_estimate(&runs, (struct mp_weight_sum[]){{1e6, 0}, {1e6 + 1, 0}}, 1);
    cr_assert(mp_change_is_significant(&change));
}

enum { ROWS = 4 };

struct verdicts {
    double any_row, first_row, total, gate; /* percentages of the trials; the gate's limit is 5% */
};

/* One run a side, in which each row takes its factor times as long as before. */
static struct verdicts single_pairs(double samples, const double *factors)
{
    static const double shares[ROWS] = {0.4, 0.3, 0.28, 0.02};
    enum { PAIRS = 300 };
    const struct mp_runs runs = {{1, 1}, ones};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct verdicts found = {0};
    for (int trial = 0; trial < PAIRS; trial++) {
        g_autoptr(GArray) rows = g_array_new(false, true, sizeof(struct mp_diff_row));
        struct mp_weight_sum totals[MP_SIDES] = {0};
        for (int i = 0; i < ROWS; i++) {
            struct mp_weight_sum sums[MP_SIDES];
            for (int side = 0; side < MP_SIDES; side++) {
                double count = poisson(random, samples * shares[i] * (side ? factors[i] : 1));
                sums[side] = (struct mp_weight_sum){count, count};
                totals[side].weight = totals[side].squares += count;
            }
            struct mp_diff_row row = {.change = mp_change_estimate(&runs, sums, ROWS)};
            g_array_append_val(rows, row);
        }
        struct mp_change total = mp_change_estimate(&runs, totals, 1);
        double proven = mp_drift_allow_in_tables(&total, &rows, 1);
        found.total += mp_change_is_significant(&total) * 100.0 / PAIRS;
        bool any = false;
        for (int i = 0; i < ROWS; i++)
            any |= mp_change_is_significant(&g_array_index(rows, struct mp_diff_row, i).change);
        found.any_row += any * 100.0 / PAIRS;
        found.first_row +=
            mp_change_is_significant(&g_array_index(rows, struct mp_diff_row, 0).change) * 100.0 /
            PAIRS;
        found.gate += (proven > 0.05 * total.mean[MP_BEFORE]) * 100.0 / PAIRS;
    }
    return found;
}

Test(diff_drift, a_slower_or_faster_machine_changes_no_verdict)
{
    const double drifts[][ROWS] = {
        {1.25, 1.25, 1.25, 1.25}, {0.8, 0.8, 0.8, 0.8}, {1.1, 1.25, 1.2, 1.3}};
    for (size_t i = 0; i < G_N_ELEMENTS(drifts); i++) {
        /* Drift that differs from row to row takes more samples to tell from a regression. */
        struct verdicts found = single_pairs(i < 2 ? 2000 : 8000, drifts[i]);
        cr_assert(found.any_row < 2 && found.total < 2 && found.gate < 2,
                  "case %zu: %.1f%% and %.1f%%", i, found.any_row, found.gate);
    }
}

Test(diff_drift, growth_by_half_is_found_in_one_row_or_in_all)
{
    const double regressions[][ROWS] = {
        {1.5, 1, 1, 1}, {1.5, 1.5, 1.5, 1.5}, {1.5, 1.5, 1, 1}, {1.8, 1.2, 1.2, 1.2}};
    for (size_t i = 0; i < G_N_ELEMENTS(regressions); i++) {
        struct verdicts found = single_pairs(4000, regressions[i]);
        cr_assert(found.first_row > 95 && found.total > 95 && found.gate > 95,
                  "case %zu: %.1f%% and %.1f%%", i, found.first_row, found.gate);
    }
}

Test(diff_drift, a_small_or_moved_row_does_not_make_drift_a_regression)
{
    const double cases[][ROWS] = {{1.2, 1.2, 1.2, 3}, {1.2, 2.32, 0, 1.2}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct verdicts found = single_pairs(10000, cases[i]);
        cr_assert(found.any_row > 95 && found.total < 10 && found.gate < 10,
                  "case %zu: %.1f%% and %.1f%%", i, found.any_row, found.gate);
    }
}

Test(diff_names, only_compiler_suffixes_are_removed)
{
    const char *cases[][2] = {
        {"walk.constprop.0.isra.0", "walk"},
        {"walk.cold", "walk"},
        {"walk.part.12", "walk"},
        {"Tree<int>::find [clone .isra.0]", "Tree::find"},
        {"helper.3", "helper"},
        {"main.partition", "main.partition"},
        {"java.util.HashMap.get", "java.util.HashMap.get"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct mp_function function = {.name = cases[i][0], .named = true};
        struct mp_stable_key key = mp_stable_key_of_function(NULL, &function);
        cr_expect_str_eq(key.group, cases[i][1], "%s gave %s", cases[i][0], key.group);
    }
}

static void add_sites(struct mp_matcher *matcher, enum mp_side side, const char *list)
{
    g_auto(GStrv) sites = g_strsplit(list, " ", 0);
    for (size_t i = 0; sites[i]; i++) {
        g_autofree char *order = g_strdup_printf("%zu", i);
        struct mp_stable_key key = {.group = "main",
                                    .order = g_intern_string(order),
                                    .name = g_intern_string((char[]){sites[i][0], 0}),
                                    .group_name = "*",
                                    .ordered = true};
        mp_matcher_add(matcher, side, key, g_ascii_strtoull(sites[i] + 1, NULL, 10),
                       (struct mp_weight_sum){1, 1});
    }
}

/* A site is a letter and its block size. A pair is two letters: - for none, * if merged. */
static void assert_pairs(const char *before, const char *after, const char *expected)
{
    struct mp_runs runs = {{1, 1}, ones};
    struct mp_matcher *matcher = mp_matcher_new(&runs);
    add_sites(matcher, MP_BEFORE, before);
    add_sites(matcher, MP_AFTER, after);
    g_autoptr(GArray) rows = mp_matcher_finish(matcher);
    g_autoptr(GString) pairs = g_string_new(NULL);
    for (size_t i = 0; i < rows->len; i++) {
        const struct mp_diff_row *row = &g_array_index(rows, struct mp_diff_row, i);
        g_string_append_printf(pairs, "%s%s%s", i ? " " : "",
                               row->before_name ? row->before_name : "-",
                               row->change.mean[MP_AFTER] > 0 ? row->name : "-");
    }
    cr_assert_str_eq(pairs->str, expected, "got %s, not %s", pairs->str, expected);
}

Test(diff_pairs, resized_sites_keep_their_order)
{
    assert_pairs("a10 b20", "A20 B40", "aA bB");
}

Test(diff_pairs, reordered_sites_are_paired_by_size)
{
    assert_pairs("a10 b20 c30", "C30 A10 B20", "aA bB cC");
}

Test(diff_pairs, a_new_or_removed_site_does_not_shift_its_neighbours)
{
    assert_pairs("a10 b20", "N5 A10 B20", "-N aA bB");
    assert_pairs("a10 b20 c30", "A10 C30", "b- aA cC");
}

Test(diff_pairs, indistinguishable_sites_are_merged)
{
    assert_pairs("a10 b10 c30", "A10 N10 B10 C30", "** cC");
}
