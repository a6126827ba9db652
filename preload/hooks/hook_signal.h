/* hook_signal.h: for calls such as sigsetjmp and setcontext, which save and restore the calling
 * thread's signal mask without going through sigprocmask. */
#pragma once

#include <signal.h>

/* Call these before the real function. They do nothing unless the thread has a timer of
 * signal_sampler.h. */
void mp_signal_mask_saving(sigset_t *saved);
void mp_signal_mask_restoring(const sigset_t *saved);

/* From hook_signal_stack.c: sigaction for any signal but ours. */
int mp_signal_set_other_action(int number, const struct sigaction *wanted, struct sigaction *old);
/* Call when an action is set in another way. */
void mp_signal_forget_action(int number);
/* Call before the program registers an alternate stack. */
void mp_signal_expect_stacks(void);
