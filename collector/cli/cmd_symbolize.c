/* cmd_symbolize.c: `memprof symbolize`, which applies debug files to a capture afterwards. */
#include "binary/symbol/debug_fetcher.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "record/write/resymbolize.h"
#include "util/units.h"

#include <inttypes.h>
#include <stdio.h>

static void print_module(const struct mp_symbolized *module)
{
    g_autofree char *path = mp_cli_printable(module->path);
    if (module->gained_symbols || module->gained_lines) {
        printf("%s: added %s\n", path,
               !module->gained_lines    ? "names"
               : module->gained_symbols ? "names and source lines"
                                        : "source lines");
    } else if (!module->build_id && !module->had_symbols) {
        printf("%s: no build id to match a debug file by; link it with -Wl,--build-id\n", path);
    } else if (!module->had_symbols) {
        g_autofree char *build_id = mp_cli_printable(module->build_id);
        printf("%s: no debug file with build id %s\n", path, build_id);
    }
    if (module->problem) {
        g_autofree char *problem = mp_cli_printable(module->problem);
        printf("%s: %s\n", path, problem);
    }
}

static void print_perf_map(const char *map, const struct mp_late_result *result)
{
    g_autofree char *path = mp_cli_printable(map);
    printf("%s: named %s of %s addresses in generated code\n", path,
           mp_spell_count(result->named).text,
           mp_spell_count(result->named + result->unnamed).text);
    fflush(stdout);
    if (result->first_bad_line)
        mp_cli_say("warning: %s has malformed lines, first at line %" PRIu64 ", which were skipped",
                   map, result->first_bad_line);
}

/* It is a failure only if names are missed and none were found. */
static int summarize(const GArray *modules, const char *capture, bool gained)
{
    bool missed = false;
    for (size_t i = 0; i < modules->len; i++) {
        const struct mp_symbolized *module = &g_array_index(modules, struct mp_symbolized, i);
        print_module(module);
        gained |= module->gained_symbols || module->gained_lines;
        missed |= module->was_missed && !module->gained_symbols;
    }
    if (gained)
        return 0;
    if (!missed) {
        g_autofree char *path = mp_cli_printable(capture);
        printf("%s: nothing to add\n", path);
        return 0;
    }
    struct mp_error err;
    mp_fail(&err, "name their folder with --debug-dir, or their server in DEBUGINFOD_URLS",
            "found no debug files for %s", capture);
    fflush(stdout);
    return mp_cli_fail(&err);
}

static int symbolize(const char *capture, const char *const *dirs, const char *perf_map)
{
    struct mp_late_result from_map = {0};
    struct mp_progress progress;
    struct mp_fetcher *fetcher = mp_fetcher_new(dirs);
    struct mp_symbolize_options options = {
        .search = {.dirs = dirs,
                   .fetch = mp_fetcher_open,
                   .list_named = mp_fetcher_list_named,
                   .context = fetcher},
        .perf_map = perf_map,
        .from_map = &from_map,
        .progress = mp_progress_update,
        .context = &progress,
    };
    struct mp_error err;
    mp_progress_start(&progress, "reading debug files");
    g_autoptr(GArray) modules = mp_capture_symbolize(capture, &options, &err);
    mp_progress_finish(&progress);
    if (mp_fetcher_error(fetcher))
        mp_cli_say("warning: could not use DEBUGINFOD_URLS: %s", mp_fetcher_error(fetcher));
    mp_fetcher_free(fetcher);
    if (!modules)
        return mp_cli_fail(&err);
    if (perf_map)
        print_perf_map(perf_map, &from_map);
    return summarize(modules, capture, perf_map != NULL);
}

int mp_cli_symbolize(int argc, char **argv)
{
    g_auto(GStrv) dirs = NULL;
    g_auto(GStrv) maps = NULL;
    const GOptionEntry entries[] = {
        {"debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &dirs,
         "Search DIR and its subfolders; may be repeated", "DIR"},
        {"perf-map", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &maps,
         "Name generated code, such as Java's, from a perf map", "FILE"},
        {0},
    };
    GOptionContext *context = mp_cli_new_context(
        "FILE", "Adds function names, source lines and globals to a capture of stripped binaries.\n"
                "Debug files and unstripped copies are matched by build id.\n\n"
                "  memprof symbolize app.memprof --debug-dir build/\n"
                "  memprof symbolize app.memprof --perf-map /tmp/perf-4242.map\n"
                "  DEBUGINFOD_URLS=https://debuginfod.example.org memprof symbolize app.memprof");
    if (!mp_cli_parse(context, entries, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc != 2)
        return mp_cli_misuse("symbolize takes one capture, but got %d", argc - 1);
    for (char **dir = dirs; dir && *dir; dir++) {
        if (!g_file_test(*dir, G_FILE_TEST_IS_DIR))
            return mp_cli_misuse("--debug-dir %s is not a folder", *dir);
    }
    if (maps && maps[1])
        return mp_cli_misuse("--perf-map takes one map; run symbolize once for each");
    return symbolize(argv[1], (const char *const *)dirs, maps ? maps[0] : NULL);
}
