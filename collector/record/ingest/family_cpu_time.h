/* family_cpu_time.h: the CPU time of a running process and the children that it has waited for.
 * That covers children which were too brief to be followed from outside. Use from one thread at a
 * time. */
#pragma once

#include "memprof_wire.h"

#include <glib.h>
#include <sys/types.h>

/* The caller frees the result with g_array_unref. */
GArray *mp_family_cpu_time_open(pid_t pid);
/* The time since the opening. Leaves *usage alone once the process is gone. */
void mp_family_cpu_time_read(const GArray *family, struct mp_usage *usage);
