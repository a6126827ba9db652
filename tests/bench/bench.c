/* bench.c: `make bench`. Every ratio compares runs from one round, since machines drift. */
#include "measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void enter_scratch(const char *scratch, const char *build, const char *workloads)
{
    g_autofree char *build_path = g_canonicalize_filename(build, NULL);
    g_autofree char *workloads_path = g_canonicalize_filename(workloads, NULL);
    if (!scratch || chdir(scratch) != 0 || symlink(build_path, "build") != 0 ||
        symlink(workloads_path, "workloads") != 0) {
        perror("bench: cannot set up a scratch folder");
        exit(1);
    }
}

int main(int argc, char **argv)
{
    struct settings settings = {.peer_rounds = 2};
    const GOptionEntry entries[] = {
        {"rounds", 0, 0, G_OPTION_ARG_INT, &settings.rounds,
         "Rounds (12 for whole commands, 5 for the rest)", "N"},
        {"peer-rounds", 0, 0, G_OPTION_ARG_INT, &settings.peer_rounds,
         "How many of them include heaptrack and perf (2)", "N"},
        {"only", 0, 0, G_OPTION_ARG_STRING, &settings.only,
         "Some of xz, index.sql, maps.cpp, dicts.py, py-malloc, frames.py, churn.c, clang, "
         "processes, hooks, start, collector, debug-info, views, timing, waits, loops, advice, "
         "try, chance",
         "LIST"},
        {"no-peers", 0, 0, G_OPTION_ARG_NONE, &settings.without_peers, "Skip heaptrack and perf",
         NULL},
        {"dhat", 0, 0, G_OPTION_ARG_NONE, &settings.with_dhat, "Add DHAT, which takes minutes",
         NULL},
        {"large", 0, 0, G_OPTION_ARG_NONE, &settings.large, "Add views of ten million samples",
         NULL},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("BUILD_FOLDER WORKLOADS_FOLDER");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 3 || settings.rounds < 0 ||
        settings.peer_rounds < 1) {
        fputs("bench: wrong usage; see make bench BENCH=--help\n", stderr);
        return 2;
    }
    settings.workload_rounds = settings.rounds ? settings.rounds : 12;
    settings.rounds = settings.rounds ? settings.rounds : 5;
    setvbuf(stdout, NULL, _IOLBF, 0);
    g_autofree char *scratch = g_dir_make_tmp("memprof-bench-XXXXXX", NULL);
    enter_scratch(scratch, argv[1], argv[2]);
    bench_workloads(&settings);
    bench_limits(&settings);
    bench_debug_info(&settings);
    bench_waiting(&settings);
    bench_advice(&settings);
    bench_try(&settings);
    measure("rm -r '%s'", scratch);
    return 0;
}
