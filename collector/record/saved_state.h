/* saved_state.h: the process-wide settings that a session changes, saved so that it can put them
 * back. The signal mask is the calling thread's. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

struct mp_saved_state {
    sigset_t mask;
    struct sigaction actions[3];
    struct rlimit limits[3];
    size_t thread_stack_bytes;
};

void mp_state_save(struct mp_saved_state *saved);
/* Sets the limits, the dispositions and the default thread stack size that a collector needs. */
void mp_state_prepare_collector(void);
/* Discards pending signals that were blocked only after the save, except SIGCHLD. */
void mp_state_restore(const struct mp_saved_state *saved);
