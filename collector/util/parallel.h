/* parallel.h: runs the steps of a loop on all cores. Any thread may call these. */
#pragma once

#include <stddef.h>

/* How many cores memprof may use for its own work: MEMPROF_CORES, or else those that it may run on.
 */
unsigned mp_parallel_cores(void);

typedef void mp_parallel_step(void *context, size_t index);

/* Returns once step has run for each index below count. The caller takes part, and never waits for
 * a thread that has yet to start, so a busy machine costs little. */
void mp_parallel_for(size_t count, mp_parallel_step *step, void *context);
