/* environment.h: keeps the preload and its settings in the environment of every new program. */
#ifndef MP_PRELOAD_ENVIRONMENT_H
#define MP_PRELOAD_ENVIRONMENT_H

/* Once, from the constructor. Adds the collector's socket to environ, for system() and popen(). */
void mp_environment_prepare(void);

/* Calls launch with the given environment, or a repaired copy on the stack, and returns its result.
 * Writes to no memory but the stack, so it is safe after vfork. */
int mp_environment_launch(char *const environment[],
                          int (*launch)(char *const environment[], void *context), void *context);

/* For a call that gives environ to a shell by itself. Calls run with the command, which may be
 * NULL, or with one that repairs the environment first. */
void mp_environment_run_shell(const char *command, void (*run)(const char *command, void *context),
                              void *context);

#endif
