/* command.h: what the subcommands share. This layer alone prints errors and picks exit statuses. */
#pragma once

#include "util/error.h"

#include <glib.h>

enum { MP_EXIT_FAILURE = 1, MP_EXIT_USAGE = 2 };

/* For text from the target, which must not steer the terminal. The caller frees the result. */
char *mp_cli_printable(const char *text);
/* Prints "memprof: TEXT" as one line on standard error, with control characters spelled out. */
void mp_cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints "memprof: MESSAGE; REMEDY" as one line, and returns MP_EXIT_FAILURE. */
int mp_cli_fail(const struct mp_error *err);
/* The same for wrong usage, once parsed, with a pointer to --help. Returns MP_EXIT_USAGE. */
int mp_cli_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Makes a write to a closed pipe, or beyond `ulimit -f`, fail instead of killing us. */
void mp_cli_ignore_write_signals(void);

/* NULL if the variable is unset or empty. */
const char *mp_cli_getenv(const char *name);
GOptionContext *mp_cli_new_context(const char *operands, const char *summary);
/* Parses options, leaving the command's name and its operands in argv. Prints the error and
 * returns false for wrong usage; prints help and exits for --help. Frees the context. */
bool mp_cli_parse(GOptionContext *context, const GOptionEntry *entries, int *argc, char ***argv);

/* Each takes its own name as argv[0], and returns the exit status. */
int mp_cli_run(int argc, char **argv);
int mp_cli_record(int argc, char **argv);
int mp_cli_collect(int argc, char **argv);
int mp_cli_ctl(int argc, char **argv);
int mp_cli_top(int argc, char **argv);
int mp_cli_report(int argc, char **argv);
int mp_cli_diff(int argc, char **argv);
int mp_cli_try(int argc, char **argv);
int mp_cli_export(int argc, char **argv);
int mp_cli_symbolize(int argc, char **argv);
int mp_cli_import(int argc, char **argv);
int mp_cli_doctor(int argc, char **argv);
