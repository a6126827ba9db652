/* workloads.c: whole commands under each tool, as multiples of the plain run. */
#include "measure.h"

#include <stdio.h>

enum { XZ_INPUT_BYTES = 4 * 1000 * 1000, WORDS = 20 * 1000 };

static const struct workload {
    const char *name, *environment, *command;
    double goal;
} workloads[] = {
    {"xz", "", "xz -6 -T1 -c text", 1.03},
    {"index.sql", "", "sqlite3 :memory: '.read workloads/index.sql'", 1.06},
    {"maps.cpp", "", "build/targets/maps", 1.08},
    {"dicts.py", "", "/usr/bin/python3 workloads/dicts.py", 1.35},
    {"py-malloc", "PYTHONMALLOC=malloc", "/usr/bin/python3 workloads/dicts.py", 1.25},
    {"frames.py", "", "/usr/bin/python3 workloads/../builds/frames.py", 1.05},
    {"churn.c", "", "build/targets/churn", 1.8},
    {"clang", "", "clang++ -std=c++17 -O2 -c workloads/../bench/templates.cpp -o templates.o",
     1.15},
    {"processes", "", "sh workloads/processes.sh", 1.25},
};

enum { PLAIN, MEMPROF, HEAPTRACK, PERF, DHAT, TOOLS };
static const struct {
    const char *name, *prefix;
} tools[TOOLS] = {
    {"plain", ""},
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

static int rounds_of(const struct settings *settings, int tool)
{
    if (tool == PLAIN || tool == MEMPROF)
        return settings->workload_rounds;
    bool is_used = tool == DHAT ? settings->with_dhat : !settings->without_peers;
    return is_used ? MIN(settings->peer_rounds, settings->workload_rounds) : 0;
}

static double losses(void)
{
    return query("SELECT total(count) FROM loss WHERE kind IN ('samples', 'hook_records')");
}

struct round {
    struct cost costs[TOOLS];
};

/* The order is shuffled, so that neither drift nor what a tool leaves behind favours another. */
static struct round run_round(const struct settings *settings, const struct workload *workload,
                              int number)
{
    int order[TOOLS] = {0};
    for (int tool = 0; tool < TOOLS; tool++) {
        int place = g_random_int_range(0, tool + 1);
        order[tool] = order[place];
        order[place] = tool;
    }
    struct round round = {0};
    for (const int *tool = order; tool < order + TOOLS; tool++) {
        if (number < rounds_of(settings, *tool))
            round.costs[*tool] =
                measure("%s %s %s", workload->environment, tools[*tool].prefix, workload->command);
    }
    return round;
}

static void print_ratios(const struct round *rounds, int count, int tool)
{
    g_autofree double *walls = g_new(double, count), *cpus = g_new(double, count);
    for (int i = 0; i < count; i++) {
        walls[i] = rounds[i].costs[tool].wall_s / rounds[i].costs[PLAIN].wall_s;
        cpus[i] = rounds[i].costs[tool].cpu_s / rounds[i].costs[PLAIN].cpu_s;
    }
    struct spread wall = spread_of(walls, count), cpu = spread_of(cpus, count);
    printf("  %-12s %6d  %6.3f (%6.3f-%6.3f)  %6.3f (%6.3f-%6.3f)\n", tools[tool].name, count,
           wall.median, wall.low, wall.high, cpu.median, cpu.low, cpu.high);
}

static void compare_tools(const struct settings *settings, const struct workload *workload)
{
    int count = settings->workload_rounds;
    g_autofree struct round *rounds = g_new0(struct round, count);
    g_autofree double *plain_s = g_new(double, count);
    double lost = 0;
    for (int i = 0; i < count; i++) {
        rounds[i] = run_round(settings, workload, i);
        plain_s[i] = rounds[i].costs[PLAIN].wall_s;
        lost += losses();
    }
    printf("%s: plain %.2f s, goal %.2f, %.0f records lost\n", workload->name,
           spread_of(plain_s, count).median, workload->goal, lost);
    for (int tool = MEMPROF; tool < TOOLS; tool++) {
        if (rounds_of(settings, tool) > 0)
            print_ratios(rounds, rounds_of(settings, tool), tool);
    }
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
    printf("Time to the finished capture, as a multiple of the plain run in the same round: the "
           "median\nand its 95%% interval (the range, under 6 rounds). CPU time includes the "
           "tool's processes.\n  %-12s %6s  %-22s  %s\n",
           "tool", "rounds", " wall time", " CPU time");
    for (guint i = 0; i < chosen->len; i++)
        compare_tools(settings, chosen->pdata[i]);
    puts("\nworkload    collector     its peak  allocations  target grows     capture  "
         "bytes/sample   lost");
    for (guint i = 0; i < chosen->len; i++)
        measure_collector(chosen->pdata[i]);
    putchar('\n');
}
