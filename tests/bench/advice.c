/* advice.c: how much faster each program gets once it takes memprof's advice. */
#include "measure.h"

#include <stdio.h>

static void compare_twins(const char *program, int rounds)
{
    g_autofree double *before_s = g_new(double, rounds), *speed_ups = g_new(double, rounds);
    for (int round = 0; round < rounds; round++) {
        before_s[round] = measure("build/targets/%s", program).wall_s;
        speed_ups[round] = before_s[round] / measure("build/targets/%s fixed", program).wall_s;
    }
    struct spread speed_up = spread_of(speed_ups, rounds);
    printf("%-30s %6.2f s  %6.2fx (%.2f-%.2f)\n", program, spread_of(before_s, rounds).median,
           speed_up.median, speed_up.least, speed_up.most);
}

void bench_advice(const struct settings *settings)
{
    static const char *const programs[] = {
        "walks-columns",         "collides-in-cache",   "sweeps-in-passes",
        "fills-needlessly",      "faults-fresh-pages",  "grows-a-vector",
        "copies-shared-pointer", "counts-side-by-side", "advice-twins contended-atomic",
        "scans-one-field",       "scatters-a-list",     "looks-up-nodes",
        "probes-a-table"};
    if (!is_selected(settings, "advice"))
        return;
    printf("\n%-30s %8s  speed-up of the fix: median (range) of %d pairs\n", "advice", "before",
           settings->rounds);
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        compare_twins(programs[i], settings->rounds);
}
