/* main.c: picks the subcommand. */
#include "cli/command.h"
#include "util/installed_files.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

struct command {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
};

static int show_help(int argc, char **argv);

static const struct command commands[] = {
    {"run", "record a command and print a summary", mp_cli_run},
    {"record", "record a running process or the whole machine", mp_cli_record},
    {"collect", "run the daemon that preloaded programs report to", mp_cli_collect},
    {"ctl", "start or stop the sampling of running programs", mp_cli_ctl},
    {"top", "watch a running recording", mp_cli_top},
    {"report", "show a capture", mp_cli_report},
    {"diff", "show what changed between captures, or fail on a regression", mp_cli_diff},
    {"try", "time a program with and without the changes that its advice suggests", mp_cli_try},
    {"export", "write a capture for pprof or a flame graph tool", mp_cli_export},
    {"symbolize", "add names from debug files to a capture", mp_cli_symbolize},
    {"import", "turn a perf.data file into a capture", mp_cli_import},
    {"doctor", "show which sample sources work here, and how to enable the rest", mp_cli_doctor},
    {"help", "show this list", show_help},
};

static int show_help(int argc, char **argv)
{
    (void)argc, (void)argv;
    puts("memprof finds the data that a program is waiting on.\n\n"
         "  memprof run ./app              record a program and print a summary\n"
         "  memprof report app.memprof     look at the capture again\n"
         "  memprof try ./app              time the suggested changes, before any edit\n\n"
         "Commands:");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("  %-10s %s\n", commands[i].name, commands[i].summary);
    puts("\n'memprof COMMAND --help' shows a command's options and examples.");
    return 0;
}

int main(int argc, char **argv)
{
    mp_take_over_from_launcher();
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        fputs("memprof: no command given; try 'memprof run ./app', or 'memprof --help'\n", stderr);
        return MP_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return show_help(argc, argv);
    if (strcmp(argv[1], "--version") == 0) {
        puts("memprof " MP_VERSION);
        return 0;
    }
    /* A write beyond `ulimit -f` then fails and is reported. `run` and `try` do this later, since
     * their command must not inherit it. */
    if (strcmp(argv[1], "run") != 0 && strcmp(argv[1], "try") != 0)
        signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    }
    mp_cli_say("unknown command '%s'; 'memprof --help' lists them", argv[1]);
    return MP_EXIT_USAGE;
}
