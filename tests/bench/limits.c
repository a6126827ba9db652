/* limits.c: the costs that whole workloads hide, each beside its goal. */
#include "measure.h"
#include "report/view/view.h"

#include <stdio.h>

#define LOAD "build/targets/bench-load "

static void show(const char *what, double value, const char *unit, const char *goal)
{
    printf("%-62s %10.2f %-6s goal: %s\n", what, value, unit, goal);
}

/* The median of what the load prints under the daemon, less what it prints alone. */
static double added_by_preload(const struct settings *settings, const char *load)
{
    g_autofree double *added = g_new(double, settings->rounds);
    for (int round = 0; round < settings->rounds; round++)
        added[round] =
            measure(PRELOADED LOAD "%s", load).printed - measure(LOAD "%s", load).printed;
    return spread_of(added, settings->rounds).median;
}

/* cores is for MEMPROF_CORES. */
static void show_replay(int threads, const char *cores)
{
    g_setenv("MEMPROF_CORES", cores, true);
    start_daemon("");
    g_unsetenv("MEMPROF_CORES");
    double before_s = daemon_cpu_s();
    measure(PRELOADED LOAD "allocate %d", threads);
    double cpu_s = stop_daemon().cpu_s - before_s;
    g_autofree char *what =
        g_strdup_printf("allocation records per second of collector CPU, %d thread%s%s", threads,
                        threads > 1 ? "s" : "", *cores ? ", in batches" : "");
    show(what, 2 * query("SELECT total(calls) FROM allocation") / cpu_s / 1e6, "M",
         *cores ? "none" : "40 or more");
    show("records lost", query("SELECT total(count) FROM loss WHERE kind = 'hook_records'"), "",
         "0");
}

static void bench_hooks(const struct settings *settings)
{
    start_daemon("");
    show("added per malloc or free, one thread", added_by_preload(settings, "allocate 1"), "ns",
         "none");
    show("added per malloc or free, two threads at once", added_by_preload(settings, "allocate 2"),
         "ns", "the same");
    show("instructions added to a malloc and its free", added_by_preload(settings, "instructions"),
         "", "110");
    stop_daemon();
    show_replay(1, "");
    show_replay(32, "");
    show_replay(32, "4");
}

static void bench_start(const struct settings *settings)
{
    start_daemon("");
    show("added to each process start", added_by_preload(settings, "spawn") / 1e6, "ms", "2");
    show("added to each fork", added_by_preload(settings, "fork") / 1e6, "ms", "2");
    show("added to each thread start", added_by_preload(settings, "threads") / 1e6, "ms", "0.2");
    stop_daemon();
    g_autofree double *wall_s = g_new(double, settings->rounds);
    for (int round = 0; round < settings->rounds; round++)
        wall_s[round] = measure("build/memprof run --force -o " CAPTURE " true").wall_s;
    show("memprof-run true", spread_of(wall_s, settings->rounds).median, "s", "0.15");
}

/* Percent of a core while the load runs. */
static double collector_share(const char *load)
{
    double before_s = daemon_cpu_s();
    double wall_s = measure(PRELOADED LOAD "%s", load).wall_s;
    return 100 * (daemon_cpu_s() - before_s) / wall_s;
}

static void bench_collector(void)
{
    enum { BLOCKS = 4 * 1000 * 1000 };
    start_daemon("");
    show("collector, beside one busy thread for 10 s", collector_share("busy 10"), "% core", "2.5");
    show("the same again, with debug information loaded", collector_share("busy 10"), "% core",
         "2.5");
    show("collector, beside a sleeping program", collector_share("sleep 3"), "% core", "about 0");
    double short_run_bytes = stop_daemon().peak_bytes;
    show("collector's peak memory in that run", short_run_bytes / MIB, "MiB",
         "64 + debug information");

    start_daemon("");
    measure(PRELOADED LOAD "hold %d", BLOCKS);
    show("its growth per live block, with 4 million",
         (stop_daemon().peak_bytes - short_run_bytes) / BLOCKS, "bytes", "64");

    start_daemon("--source timer --frequency 20000");
    measure(PRELOADED LOAD "busy 10");
    struct cost fast = stop_daemon();
    double samples = query("SELECT count(*) FROM sample");
    show("unwound samples per second of collector CPU, 30 frames deep", samples / fast.cpu_s / 1e3,
         "k", "50 or more");
    show("its peak memory with 10 times the samples", fast.peak_bytes / MIB, "MiB",
         "64 + debug information");
    show("capture size per sample", file_bytes(CAPTURE) / samples, "bytes", "100");
}

static void bench_views(int millions, const char *goal, const char *html_goal)
{
    measure("rm -f " CAPTURE);
    measure("build/make-capture " CAPTURE " %d000000", millions);
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        struct cost cost = measure("build/memprof report " CAPTURE " --view %s", (*view)->name);
        g_autofree char *what = g_strdup_printf("view %s of %d million samples (%.0f MiB)",
                                                (*view)->name, millions, cost.peak_bytes / MIB);
        show(what, cost.wall_s, "s", goal);
    }
    struct cost page = measure("build/memprof report " CAPTURE " --format html -o report.html");
    show("all of them as an HTML report", page.wall_s, "s", html_goal);
    show("its size", file_bytes("report.html") / 1e6, "MB", "10");
}

void bench_limits(const struct settings *settings)
{
    if (is_selected(settings, "hooks"))
        bench_hooks(settings);
    if (is_selected(settings, "start"))
        bench_start(settings);
    if (is_selected(settings, "collector"))
        bench_collector();
    if (is_selected(settings, "views"))
        bench_views(1, "1", "3");
    if (settings->large)
        bench_views(10, "10, and 800 MiB", "none");
}
