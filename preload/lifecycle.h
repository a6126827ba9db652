/* process.h: the start and end of this program image. */
#ifndef MP_PRELOAD_PROCESS_H
#define MP_PRELOAD_PROCESS_H

/* Before exit or exec: makes sure that the collector has, or can still get, all that was recorded.
 * Does nothing in a vfork child. */
void mp_lifecycle_flush(void);
/* Makes the fork system call, or a clone that amounts to it, for the program. */
long mp_lifecycle_raw_fork(long number);

#endif
