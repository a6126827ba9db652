/* try.c: what `memprof try` finds, and how often chance fools it. */
#include "measure.h"

#include <jansson.h>
#include <stdio.h>

enum { TRIALS_PER_ROUND = 20 };

/* The caller owns the rows. */
static json_t *run_trial(const char *arguments, double *seconds)
{
    *seconds =
        measure("sh -c 'build/memprof try --format json %s >try.json 2>/dev/null </dev/null'",
                arguments)
            .wall_s;
    json_auto_t *report = json_load_file("try.json", 0, NULL);
    return json_incref(json_object_get(report, "rows"));
}

static const char *text_at(const json_t *row, const char *key)
{
    const char *text = json_string_value(json_object_get(row, key));
    return text ? text : "-";
}

static double number_at(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

static void compare_with_twin(const char *program, int rounds)
{
    g_autofree char *path = g_strconcat("build/targets/", program, NULL);
    g_autofree double *twins = g_new(double, rounds);
    for (int round = 0; round < rounds; round++)
        twins[round] = measure("%s", path).wall_s / measure("%s fixed", path).wall_s;
    double seconds;
    json_auto_t *rows = run_trial(path, &seconds);
    const json_t *best = json_array_get(rows, 0);
    printf("%-22s %-11s %-14s %6.2fx (%.2f-%.2f) in %3.0f s; the twin %.2fx\n", program,
           text_at(best, "change"), text_at(best, "verdict"), number_at(best, "speedup"),
           number_at(best, "low"), number_at(best, "high"), seconds,
           spread_of(twins, rounds).median);
}

/* Where a table begins makes no difference to accesses all over it. */
static void count_false_verdicts(int trials)
{
    int faster = 0, slower = 0, timed = 0;
    for (int trial = 0; trial < trials; trial++) {
        json_auto_t *rows = run_trial("--budget 4 --change pad,stagger --object make_table "
                                      "build/targets/shows-placement probes",
                                      &(double){0});
        size_t count = json_array_size(rows);
        timed += count == 2;
        faster += g_str_equal(text_at(json_array_get(rows, 0), "verdict"), "faster");
        slower += g_str_equal(text_at(json_array_get(rows, count - 1), "verdict"), "slower");
        if (timed % TRIALS_PER_ROUND == 0 || trial + 1 == trials)
            printf("of %d trials of two changes that do nothing, %d said faster and %d slower\n",
                   timed, faster, slower);
    }
}

void bench_try(const struct settings *settings)
{
    static const char *const programs[] = {"counts-side-by-side", "faults-fresh-pages",
                                           "probes-a-table", "scatters-a-list"};
    if (is_selected(settings, "try")) {
        printf("\n%-22s its first row\n", "memprof try");
        for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
            compare_with_twin(programs[i], settings->rounds);
    }
    if (is_selected(settings, "chance"))
        count_false_verdicts(TRIALS_PER_ROUND * settings->rounds);
}
