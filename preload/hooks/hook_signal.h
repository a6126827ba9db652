/* hook_signal.h: for the calls that save and restore a mask without passing sigprocmask. */
#ifndef MP_HOOK_SIGNAL_H
#define MP_HOOK_SIGNAL_H

#include <signal.h>

/* Both come before the real call, and do nothing unless the `signal` source samples this thread. */
void mp_signal_mask_saving(sigset_t *saved);
void mp_signal_mask_restoring(const sigset_t *saved);

#endif
