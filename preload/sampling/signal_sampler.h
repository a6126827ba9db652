/* signal_sampler.h: the `signal` source: a timer on each thread's user CPU time, and its handler.
 *
 * The signal is SIGURG, whose default action is to be ignored, so a stray one cannot kill after
 * exec. It is kept deliverable whatever the program blocks, so it is never left pending to cut a
 * later wait short. hook_signal.c shows the program the handlers and masks that it asked for. */
#ifndef MP_SIGNAL_SAMPLER_H
#define MP_SIGNAL_SAMPLER_H

#include "hook.h"
#include "sys.h"

#include <signal.h>

enum { MP_SAMPLING_SIGNAL = SIGURG };

struct mp_ring_writer;

struct mp_sampled_thread {
    void *own_stack; /* the alternate stack that we gave the thread, if any */
    bool active;     /* the signal's place in the mask is simulated */
    bool program_blocks;
    bool stack_too_small; /* the program's alternate stack is too small for our handler */
    bool holds_signal; /* really blocked, and the timer stopped, as the program has one pending */
    bool counted_as_missed;
};
extern MP_HIDDEN __thread struct mp_sampled_thread mp_sampled;

/* These are for the calling thread. Starting does nothing with other sources. */
void mp_signal_sampler_start(struct mp_ring_writer *writer);
/* Runs the timer, unless the thread is held or cramped. */
void mp_signal_sampler_update_timer(void);
/* If sampling has just begun, takes the signal out of a mask that is about to be restored. */
uint64_t mp_signal_sampler_adjust_mask(uint64_t mask, bool was_active);
void mp_signal_sampler_restore_own_stack(void);
/* Blocks or unblocks the signal in the kernel. False under a seccomp filter. */
bool mp_signal_sampler_change_real_mask(int how);
/* Round exec and spawn: the new program inherits the mask that this one believes in. */
void mp_signal_sampler_apply_program_mask(void);
void mp_signal_sampler_restore_real_mask(void);

bool mp_signal_sampler_stack_too_small(const stack_t *stack);
void mp_signal_sampler_visit_stacks(mp_mapping_visitor *visit, void *context);
/* For a new thread that gets no timer. */
void mp_signal_sampler_count_missed_thread(void);

void mp_signal_sampler_delete_timer(struct mp_ring_writer *writer); /* accepts NULL */
/* Before a seccomp filter, under which even returning from a handler may kill. False if there
 * was nothing to stop; otherwise resume if the kernel refuses the filter. */
bool mp_signal_sampler_stop_all(void);
void mp_signal_sampler_resume_all(void);

bool mp_signal_sampler_has_handler(void);
/* Reads and replaces the action that the program believes the signal to have. Either may be NULL.
 */
void mp_signal_sampler_exchange_action(const struct sigaction *wanted, struct sigaction *old);

#endif
