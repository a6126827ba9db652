/* signal_sampler.h: the `signal` source: a timer on each thread's user CPU time, and its handler.
 * Each timer belongs to its thread's ring writer. The same handler starts the traces of
 * timing/load_timer.h. With the `timer` source that is all it does, and the timer fires only once
 * for each, so a handler that has replaced ours unseen gets one signal at most.
 *
 * The signal is SIGURG. It is ignored by default, so a stray one cannot kill after exec. We keep it
 * unblocked even when the program blocks it, because a pending one would cut a later wait short.
 * hook_signal.c shows the program the handlers and masks that it asked for. */
#pragma once

#include "hook.h"
#include "sys.h"

#include <signal.h>

enum {
    MP_SAMPLING_SIGNAL = SIGURG,
    /* The calling thread's user time. Unlike CLOCK_THREAD_CPUTIME_ID it stands still in the
     * kernel, so system calls and page faults are not charged to the instruction after them. */
    MP_THREAD_USER_CLOCK = -3,
};

struct mp_ring_writer;

struct mp_sampled_thread {
    void *own_stack;      /* the alternate stack that we gave the thread, if any */
    void *program_stack;  /* the one that the program has registered, if any */
    bool active;          /* the thread is sampled, so its blocking of the signal is simulated */
    bool program_blocks;  /* the program believes that the signal is blocked */
    bool stack_is_unsafe; /* our handler must not run on the program's stack */
    bool holds_signal;    /* one is pending for the program, so it is really blocked */
    bool counted_as_missed;
};
extern MP_HIDDEN __thread struct mp_sampled_thread mp_sampled;

/* These are for the calling thread. Start does nothing if no timer is needed. */
void mp_signal_sampler_start(struct mp_ring_writer *writer);
/* Stops the timer if holds_signal or stack_is_unsafe is set, and otherwise runs it. */
void mp_signal_sampler_update_timer(void);
/* The same, but no signal comes for over a tick of user time. */
void mp_signal_sampler_postpone_timer(void);
/* Stops it until one of those. */
void mp_signal_sampler_pause_timer(void);
/* If sampling has just begun, takes the signal out of a mask that is about to be restored. */
uint64_t mp_signal_sampler_adjust_mask(uint64_t mask, bool was_active);
/* Blocks or unblocks the signal in the kernel. False under a seccomp filter. */
bool mp_signal_sampler_change_real_mask(int how);
/* Call these before and after exec or spawn, so that the new program inherits the mask that this
 * one asked for. */
void mp_signal_sampler_apply_program_mask(void);
void mp_signal_sampler_restore_real_mask(void);

/* Counts a new thread that will get no timer. */
void mp_signal_sampler_count_missed_thread(void);

void mp_signal_sampler_delete_timer(struct mp_ring_writer *writer); /* accepts NULL */
/* Stops every thread's timer before a seccomp filter is installed, under which even returning from
 * a handler may kill. Returns false if there was nothing to stop. Otherwise, resume if the kernel
 * refuses the filter. */
bool mp_signal_sampler_stop_all(void);
void mp_signal_sampler_resume_all(void);

/* Call before the program sets its own handler for the signal, which may be NULL if not known. One
 * of our signals could merge with one of the program's, so this ends the traces. Samples go on if
 * they need the signal, unless the handler is Go's. Returns whether the timers have stopped. */
bool mp_signal_sampler_yield(const void *handler);
/* For the calling thread. After a yield, this gives it the mask that the program asked for. */
bool mp_signal_sampler_simulates_mask(void);

bool mp_signal_sampler_has_handler(void);
bool mp_signal_sampler_sent(const siginfo_t *info);
/* Reads and replaces the action that the program set for the signal. Either may be NULL. */
void mp_signal_sampler_exchange_action(const struct sigaction *wanted, struct sigaction *old);
