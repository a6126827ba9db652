/* workloads.c: whole commands under each tool, as multiples of the plain run. */
#include "measure.h"

#include <stdio.h>

enum { XZ_INPUT_BYTES = 4 * 1000 * 1000, WORDS = 20 * 1000 };

static const struct workload {
    const char *name, *environment, *command;
    double goal;
} workloads[] = {
    {"xz", "", "xz -6 -T1 -c text", 1.05},
    {"index.sql", "", "sqlite3 :memory: '.read workloads/index.sql'", 1.10},
    {"maps.cpp", "", "build/targets/maps", 1.10},
    {"dicts.py", "", "/usr/bin/python3 workloads/dicts.py", 1.35},
    {"py-malloc", "PYTHONMALLOC=malloc", "/usr/bin/python3 workloads/dicts.py", 1.30},
    {"frames.py", "", "/usr/bin/python3 workloads/../builds/frames.py", 1.05},
    {"churn.c", "", "build/targets/churn", 2.0},
};

enum { MEMPROF, HEAPTRACK, PERF, DHAT, TOOLS };
static const struct {
    const char *name, *prefix;
} tools[TOOLS] = {
    {"memprof", MEMPROF_RUN},
    {"heaptrack", "heaptrack -o heaptrack"},
    {"perf record", "perf record -q -F 1000 --call-graph dwarf -o perf.data"},
    {"DHAT", "valgrind -q --tool=dhat --dhat-out-file=dhat"},
};

/* Text with a skewed vocabulary, the same on every machine. */
static void write_xz_input(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new(NULL);
    while (text->len < XZ_INPUT_BYTES) {
        guint32 word = (guint32)g_rand_int_range(random, 0, g_rand_int_range(random, 1, WORDS));
        g_string_append_printf(text, "%x ", word * 2654435761U >> word % 16);
    }
    g_file_set_contents("text", text->str, XZ_INPUT_BYTES, NULL);
}

static bool is_used(const struct settings *settings, int tool)
{
    return tool == MEMPROF || (tool == DHAT ? settings->with_dhat : !settings->without_peers);
}

static double losses(void)
{
    return query("SELECT total(count) FROM loss WHERE kind IN ('samples', 'hook_records')");
}

static void compare_tools(const struct settings *settings, const struct workload *workload)
{
    int rounds = settings->rounds;
    g_autofree double *ratios = g_new(double, (TOOLS + 1) * rounds);
    double *plain_s = ratios + TOOLS * rounds, lost = 0;
    for (int round = 0; round < rounds; round++) {
        /* The plain run comes now before memprof's and now after, so that drift favours neither. */
        if (round % 2 == 0)
            plain_s[round] = measure("%s %s", workload->environment, workload->command).wall_s;
        for (int tool = 0; tool < TOOLS; tool++) {
            if (!is_used(settings, tool))
                continue;
            double wall_s =
                measure("%s %s %s", workload->environment, tools[tool].prefix, workload->command)
                    .wall_s;
            if (tool == MEMPROF && round % 2 == 1)
                plain_s[round] = measure("%s %s", workload->environment, workload->command).wall_s;
            ratios[tool * rounds + round] = wall_s / plain_s[round];
        }
        lost += losses();
    }
    printf("%-10s %5.2f s  %4.2f", workload->name, spread_of(plain_s, rounds).median,
           workload->goal);
    for (int tool = 0; tool < TOOLS; tool++) {
        if (!is_used(settings, tool))
            continue;
        struct spread ratio = spread_of(ratios + tool * rounds, rounds);
        printf("  %5.2f (%5.2f-%5.2f)", ratio.median, ratio.least, ratio.most);
    }
    printf("  %6.0f\n", lost);
}

static void measure_collector(const struct workload *workload)
{
    double plain_bytes = measure("%s %s", workload->environment, workload->command).peak_bytes;
    start_daemon("");
    double bytes = measure(PRELOADED "%s %s", workload->environment, workload->command).peak_bytes;
    struct cost collector = stop_daemon();
    double samples =
        query("SELECT (SELECT count(*) FROM sample) + (SELECT count(*) FROM first_touch)");
    double sample_bytes = query("SELECT total(pgsize) FROM dbstat WHERE name IN ('sample', "
                                "'first_touch', 'block')");
    printf("%-10s %8.2f s %9.0f MiB %11.0f %10.1f MiB %7.0f KiB %13.0f %6.0f\n", workload->name,
           collector.cpu_s, collector.peak_bytes / MIB,
           query("SELECT total(calls) FROM allocation"), (bytes - plain_bytes) / MIB,
           file_bytes(CAPTURE) / 1024, sample_bytes / samples, losses());
}

void bench_workloads(const struct settings *settings)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(workloads); i++) {
        if (is_selected(settings, workloads[i].name))
            g_ptr_array_add(chosen, (void *)&workloads[i]);
    }
    if (chosen->len == 0)
        return;
    write_xz_input();
    printf("Wall time to the finished capture, as a multiple of the plain run: median (least-most) "
           "of %d rounds\nworkload     plain  goal",
           settings->rounds);
    for (int tool = 0; tool < TOOLS; tool++) {
        if (is_used(settings, tool))
            printf("  %19s", tools[tool].name);
    }
    puts("    lost");
    for (guint i = 0; i < chosen->len; i++)
        compare_tools(settings, chosen->pdata[i]);
    puts("\nworkload    collector     its peak  allocations  target grows     capture  "
         "bytes/sample   lost");
    for (guint i = 0; i < chosen->len; i++)
        measure_collector(chosen->pdata[i]);
    putchar('\n');
}
