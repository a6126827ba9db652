/* environment.h: keeps LD_PRELOAD and memprof's variables in the environment of every new program.
 * Any thread may launch one. A repaired copy lives only until the callback returns. */
#pragma once

#include <stdbool.h>

/* The constructor calls this once. It adds the collector's socket to environ, for system() and
 * popen(). */
void mp_environment_prepare(void);

/* Calls launch with the given environment, or a repaired copy on the stack, and returns its result.
 * A foreign program (memprof_foreign.h) gets a copy without the library. This writes to no memory
 * but the stack, so it is safe after vfork. */
int mp_environment_launch(char *const environment[], bool is_foreign,
                          int (*launch)(char *const environment[], void *context), void *context);

/* For system() and popen(), which pass environ to a shell themselves. Calls run with the command,
 * which may be NULL, or with a longer command that repairs the environment first. */
void mp_environment_run_shell(const char *command, void (*run)(const char *command, void *context),
                              void *context);
