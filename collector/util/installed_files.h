/* installed_files.h: finds memprof itself, and libraries to preload. May be called from
 * any thread. */
#pragma once

#include "util/error.h"

/* Undoes what the tarball's launcher did to the environment. Call it first in main. */
void mp_take_over_from_launcher(void);
/* A path that starts this memprof again. */
const char *mp_own_program(void);

/* The caller owns the results below. */

/* One of memprof's own, beside the running program or in its prefix. NULL on failure. */
char *mp_find_own_library(const char *name, struct mp_error *err);
/* The paths of the allocators under root that could replace glibc's, one of each; NULL-terminated.
 */
char **mp_find_allocators(const char *root);
