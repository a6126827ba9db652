/* installed_files.h: finds libraries to preload. The caller owns each result. May be called from
 * any thread. */
#pragma once

#include "util/error.h"

/* One of memprof's own, beside the running program or in its prefix. NULL on failure. */
char *mp_find_own_library(const char *name, struct mp_error *err);
/* The paths of the allocators under root that could replace glibc's, one of each; NULL-terminated.
 */
char **mp_find_allocators(const char *root);
