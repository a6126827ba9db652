/* x86_64_stubs.h: has the CPU run single instructions on the trace's registers, so that the library
 * needs to know nothing of what they compute. A stub is the instruction and a jump back.
 *
 * The vector registers are the real ones. The state is the process's, for one thread at a time,
 * which must have all signals blocked: in a stub, the stack pointer is the trace's too. */
#pragma once

#include "arch/x86_64_operands.h"
#include "hook.h"

enum { MP_ARITHMETIC_FLAGS = 0x8d5 };

struct mp_stub_state {
    uint64_t registers[MP_ZERO + 1];
    uint64_t flags; /* only the arithmetic ones */
    _Alignas(64) union {
        uint8_t bytes[64];
        uint64_t word;
    } operand; /* stands in for every memory operand */
};
extern MP_HIDDEN struct mp_stub_state mp_stub_state;

/* Forgets all stubs. False if the process may not make code. */
bool mp_stubs_reset(void);
/* Finds or makes a stub, which lasts until mp_stubs_finish. NULL if there is no room. */
const void *mp_stubs_find(const struct mp_stub_code *code);
void mp_stub_run(const void *stub);
/* Call after each trace. The stubs are writable only until then. */
void mp_stubs_finish(void);
