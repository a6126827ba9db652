/* sample_signal.h: makes a thread's perf timer send the signal of signal_sampler.h with each
 * sample, for a handler that reads what no sample holds: the stack of a script. The timer excludes
 * the kernel, so the signal interrupts only user code.
 *
 * The collector holds the descriptor, so it switches the signal on and off when the thread asks. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct mp_ring_writer;

/* Call with the descriptors of the calling thread's new events, before they are handed over. */
void mp_sample_signal_prepare(struct mp_ring_writer *writer, const int *fds);
void mp_sample_signal_start(struct mp_ring_writer *writer);
/* Waits for the collector. False if that did not answer, so that signals may still come. */
bool mp_sample_signal_stop(struct mp_ring_writer *writer);
bool mp_sample_signal_sent(const siginfo_t *info);
