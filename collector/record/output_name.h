/* output_name.h: the names of capture files. The caller frees each result. Thread-safe. */
#pragma once

#include <sys/types.h>

/* "PROGRAM.memprof", without the program's folder. */
char *mp_output_name_for(const char *program);
/* Replaces %h with the host's name, %p with pid, %r with the MPI rank and %% with %. Outside MPI
 * the rank is 0. Any other % stays as it is. */
char *mp_output_name_expand(const char *pattern, pid_t pid);
/* "app.memprof" for 1, "app-2.memprof" for 2, and so on. */
char *mp_output_name_numbered(const char *path, unsigned number);
