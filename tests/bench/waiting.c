/* waiting.c: how near `waiting_percent` comes to the truth, and what timing the loads costs. */
#include "measure.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>

enum { MOST_LOOPS = 64, TRUTH = 0, METHODS = 4, FAR_POINTS = 25 };
static const struct {
    const char *name, *options;
} methods[METHODS] = {{"truth", NULL},
                      {"timer", "--source timer"},
                      {"signal", "--source signal"},
                      {"estimated", "--no-timed-loads"}};

/* NAN for a blank. */
static double reported_waiting(const char *loop)
{
    measure("build/memprof report " CAPTURE " --format json --top 1 --relative --under %s", loop);
    json_auto_t *report = json_load_file("output", 0, NULL);
    json_t *percent = json_object_get(json_object_get(report, "meta"), "waiting_percent");
    return json_is_number(percent) ? json_number_value(percent) : NAN;
}

/* Loop names and percentages, in turn. */
static GStrv ask_truth(const char *program)
{
    g_autofree char *output = NULL;
    measure("build/targets/%s truth", program);
    g_file_get_contents("output", &output, NULL, NULL);
    return g_strsplit_set(g_strchomp(output), " \n", 2 * MOST_LOOPS);
}

static void print_errors(double (*figures)[METHODS], const double *medians, size_t loops,
                         int rounds)
{
    for (int method = TRUTH; method < METHODS; method++) {
        double sum = 0, most = 0;
        size_t all = loops * rounds, blank = 0, far = 0;
        for (size_t i = 0; i < all; i++) {
            double error = fabs(figures[i][method] - medians[i % loops]);
            blank += isnan(error) != 0;
            far += error > FAR_POINTS;
            sum += isnan(error) ? 0 : error;
            most = fmax(most, error);
        }
        printf("%s: off the median truth by %.1f points on average, %.0f at most; of %zu figures, "
               "%zu by over %d, and %zu blank\n",
               methods[method].name, sum / (double)(all - blank), most, all, far, FAR_POINTS,
               blank);
    }
}

static struct spread spread_of_loop(double (*first)[METHODS], size_t loops, int rounds, int method)
{
    g_autofree double *values = g_new(double, rounds);
    int known = 0;
    for (int round = 0; round < rounds; round++) {
        values[known] = first[round * loops][method];
        known += !isnan(values[known]);
    }
    return known ? spread_of(values, known) : (struct spread){NAN, NAN, NAN, NAN, NAN};
}

static void compare_with_truth(const char *program, int rounds)
{
    g_autofree double(*figures)[METHODS] =
        g_malloc0_n((size_t)rounds * MOST_LOOPS, sizeof *figures);
    g_auto(GStrv) truth = NULL;
    size_t loops = 0;
    for (int round = 0; round < rounds; round++) {
        g_strfreev(truth);
        truth = ask_truth(program);
        loops = g_strv_length(truth) / 2;
        for (int method = TRUTH; method < METHODS; method++) {
            if (method != TRUTH)
                measure(MEMPROF_RUN "%s build/targets/%s", methods[method].options, program);
            for (size_t i = 0; i < loops; i++)
                figures[round * loops + i][method] = method == TRUTH
                                                         ? g_ascii_strtod(truth[2 * i + 1], NULL)
                                                         : reported_waiting(truth[2 * i]);
        }
    }
    printf("\n%s: percent waiting, median (range) of %d runs\n%-20s", program, rounds, "");
    for (int method = TRUTH; method < METHODS; method++)
        printf("  %-13s", methods[method].name);
    double medians[MOST_LOOPS] = {0};
    for (size_t i = 0; i < loops; i++) {
        printf("\n%-20s", truth[2 * i]);
        for (int method = TRUTH; method < METHODS; method++) {
            struct spread spread = spread_of_loop(figures + i, loops, rounds, method);
            medians[i] = method == TRUTH ? spread.median : medians[i];
            printf("  %3.0f (%3.0f-%3.0f)", spread.median, spread.least, spread.most);
        }
    }
    putchar('\n');
    print_errors(figures, medians, loops, rounds);
}

static void measure_cost(const char *source, int rounds)
{
    static const char *const switches[] = {"", "--no-timed-loads"};
    g_autofree double *points = g_new(double, rounds), *ratios = g_new(double, rounds);
    for (int round = 0; round < rounds; round++) {
        double paused[2], wall_s[2];
        for (int turn = 0; turn < 2; turn++) {
            int side = (turn + round) % 2;
            paused[side] = measure(MEMPROF_RUN "--source %s %s build/targets/counts-its-pauses",
                                   source, switches[side])
                               .printed;
            wall_s[side] =
                measure(MEMPROF_RUN "--source %s %s sqlite3 :memory: '.read workloads/index.sql'",
                        source, switches[side])
                    .wall_s;
        }
        points[round] = paused[0] - paused[1];
        ratios[round] = wall_s[0] / wall_s[1];
    }
    struct spread held = spread_of(points, rounds), ratio = spread_of(ratios, rounds);
    printf("timed loads with %s hold a thread for %.2f%% (%.2f-%.2f) of its time, goal 1.5%%; "
           "sqlite3 takes %.3f (%.3f-%.3f) times as long as without\n",
           source, held.median, held.least, held.most, ratio.median, ratio.least, ratio.most);
}

void bench_waiting(const struct settings *settings)
{
    if (is_selected(settings, "timing")) {
        putchar('\n');
        measure_cost("timer", settings->rounds);
        measure_cost("signal", settings->rounds);
    }
    if (is_selected(settings, "waits"))
        compare_with_truth("waits", settings->rounds);
    if (is_selected(settings, "loops"))
        compare_with_truth("waits-in-more-ways", settings->rounds);
}
