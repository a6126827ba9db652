/* load_timer.h: decides when a thread makes a trace, and sends it to the collector. Each function
 * is about the calling thread, and may be called from a signal handler. */
#pragma once

#include "memprof_trace.h"
#include "sys.h"

#include <ucontext.h>

struct mp_ring_writer;

/* Whether the collector wants traces, and this process can still make them. */
bool mp_load_timer_is_on(void);
/* Call as a thread's writer is attached. Gives up on a process that cannot be timed safely. */
void mp_load_timer_start(struct mp_ring_writer *writer);
/* Ends timing in the whole process. The collector is told why. */
void mp_load_timer_give_up(enum mp_untimed cause);

/* Makes a trace if one is due. Call from the handler of a timer on the thread's user time. */
void mp_load_timer_tick(const ucontext_t *context);
/* The user time until the next trace; never 0. */
uint64_t mp_load_timer_wait_ns(void);

void mp_load_timer_visit_mappings(mp_mapping_visitor *visit, void *context);
