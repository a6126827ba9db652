/* hook_signal.h: for calls such as sigsetjmp and setcontext, which save and restore the calling
 * thread's signal mask without going through sigprocmask. */
#pragma once

#include <signal.h>

/* Call these before the real function. They do nothing unless the thread has a timer of
 * signal_sampler.h. */
void mp_signal_mask_saving(sigset_t *saved);
void mp_signal_mask_restoring(const sigset_t *saved);
