/* signal_stack.h: the alternate stack that our signal is delivered on. A signal frame takes several
 * kilobytes, which a coroutine's stack may not have to spare. So a thread gets a stack of ours,
 * unless the program has registered one. All but the visit are for the calling thread. */
#pragma once

#include "sampling/signal_sampler.h"

void mp_signal_stack_provide(uint32_t writer_index);
/* Makes own_stack the thread's alternate stack again. */
void mp_signal_stack_restore_own(void);
void mp_signal_stack_visit_mappings(mp_mapping_visitor *visit, void *context);

/* Sets program_stack and stack_is_unsafe, for the stack that is now registered. */
void mp_signal_stack_note(const stack_t *stack);
/* Call before program_stack is freed or unmapped. A program that gets no signal need not disable it
 * first. */
MP_COLD void mp_signal_stack_releasing(void);
