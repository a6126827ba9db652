/* cmd_symbolize.c: `memprof symbolize`, which applies debug files to a capture afterwards. */
#include "binary/symbol/debug_fetcher.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "record/write/resymbolize.h"
#include "report/output/terminal.h"

#include <stdio.h>

static void show_progress(void *progress, uint64_t done, uint64_t total)
{
    mp_progress_update(progress, done, total);
}

/* The text comes from the target, and must not steer the terminal. */
static char *printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *escaped = g_string_new(NULL);
    mp_terminal_escape(escaped, valid);
    return g_string_free(escaped, FALSE);
}

static void print_module(const struct mp_symbolized *module)
{
    g_autofree char *path = printable(module->path);
    if (module->gained_symbols || module->gained_lines) {
        printf("%s: added %s\n", path,
               !module->gained_lines    ? "names"
               : module->gained_symbols ? "names and source lines"
                                        : "source lines");
    } else if (!module->build_id && !module->had_symbols) {
        printf("%s: no build id to match a debug file by; link it with -Wl,--build-id\n", path);
    } else if (!module->had_symbols) {
        g_autofree char *build_id = printable(module->build_id);
        printf("%s: no debug file with build id %s\n", path, build_id);
    }
}

/* It is a failure only if names are missed and none were found. */
static int summarize(const GArray *modules, const char *capture)
{
    bool gained = false, missed = false;
    for (size_t i = 0; i < modules->len; i++) {
        const struct mp_symbolized *module = &g_array_index(modules, struct mp_symbolized, i);
        print_module(module);
        gained |= module->gained_symbols || module->gained_lines;
        missed |= module->was_missed && !module->gained_symbols;
    }
    if (gained)
        return 0;
    if (!missed) {
        g_autofree char *path = printable(capture);
        printf("%s: nothing to add\n", path);
        return 0;
    }
    struct mp_error err;
    mp_fail(&err, "name their folder with --debug-dir, or their server in DEBUGINFOD_URLS",
            "found no debug files for %s", capture);
    fflush(stdout);
    return mp_cli_fail(MP_EXIT_FAILURE, &err);
}

static int symbolize(const char *capture, const char *const *dirs)
{
    struct mp_progress progress;
    struct mp_fetcher *fetcher = mp_fetcher_new(dirs);
    struct mp_symbolize_options options = {
        .search = {.dirs = dirs, .fetch = mp_fetcher_open, .context = fetcher},
        .progress = show_progress,
        .context = &progress,
    };
    struct mp_error err;
    mp_progress_start(&progress, "reading debug files");
    g_autoptr(GArray) modules = mp_capture_symbolize(capture, &options, &err);
    mp_progress_finish(&progress);
    if (mp_fetcher_error(fetcher))
        mp_cli_say("warning: could not use DEBUGINFOD_URLS: %s", mp_fetcher_error(fetcher));
    mp_fetcher_free(fetcher);
    return modules ? summarize(modules, capture) : mp_cli_fail(MP_EXIT_FAILURE, &err);
}

int mp_cli_symbolize(int argc, char **argv)
{
    g_auto(GStrv) dirs = NULL;
    const GOptionEntry entries[] = {
        {"debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &dirs,
         "Search DIR and its subfolders; may be repeated", "DIR"},
        {0},
    };
    GOptionContext *context = g_option_context_new("FILE");
    g_option_context_set_summary(
        context,
        "Adds function names, source lines and globals to a capture of stripped binaries.\n"
        "Debug files and unstripped copies are matched by build id.\n\n"
        "  memprof symbolize app.memprof --debug-dir build/\n"
        "  DEBUGINFOD_URLS=https://debuginfod.example.org memprof symbolize app.memprof");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!mp_cli_parse(context, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc != 2)
        return mp_cli_misuse("symbolize", "symbolize takes one capture, but got %d", argc - 1);
    for (char **dir = dirs; dir && *dir; dir++) {
        if (!g_file_test(*dir, G_FILE_TEST_IS_DIR))
            return mp_cli_misuse("symbolize", "--debug-dir %s is not a folder", *dir);
    }
    return symbolize(argv[1], (const char *const *)dirs);
}
