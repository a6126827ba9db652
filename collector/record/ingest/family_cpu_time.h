/* family_cpu_time.h: the CPU time of a running process and the children that it has waited for.
 * That covers children which were too brief to be followed from outside. Use from one thread at a
 * time. */
#pragma once

#include "memprof_wire.h"

#include <sys/types.h>

struct mp_family_cpu_time;

struct mp_family_cpu_time *mp_family_cpu_time_open(pid_t pid);
/* The time since the opening. Leaves *usage alone once the process is gone. */
void mp_family_cpu_time_read(const struct mp_family_cpu_time *family, struct mp_usage *usage);
void mp_family_cpu_time_close(struct mp_family_cpu_time *family); /* accepts NULL */
