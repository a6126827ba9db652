/* tracer.h: runs ahead of an interrupted thread, and times a load from each new cache line that it
 * is about to access. Nothing of the program changes, except what is in the caches.
 *
 * A trace ends at whatever arch.h cannot execute, such as a system call or a locked instruction,
 * at memory that shadow_memory.h leaves alone, or when it has cost enough. Call from a signal
 * handler, with all signals blocked, in one thread of the process at a time. */
#pragma once

#include "timing/shadow_memory.h"

#include <ucontext.h>

enum { MP_TRACER_SLOT_BITS = 12 };

/* The addresses of one instruction's loads, or of its other accesses. */
struct mp_stride_watch {
    uint64_t address;
    int64_t stride;
    uint16_t repeats; /* of that stride */
    uint16_t misses;
    uint8_t probes_ahead; /* those that it has yet to reach */
    bool was_probed;
};

struct mp_tracer {
    /* The result. */
    unsigned step_count, instruction_count;
    struct mp_trace_step steps[MP_MAX_TRACE_STEPS + MP_MAX_TRACE_PROBES];
    struct mp_trace_instruction instructions[MP_MAX_TRACE_INSTRUCTIONS];
    unsigned executed;     /* instructions that ran whole; may be more than there are steps */
    uint64_t next_address; /* of the instruction after those; 0 if that one ran in part */

    /* For tracer.c alone. */
    unsigned current, fetch_bytes, probe_count, probes_ahead;
    bool has_step, has_enough;
    uint16_t slots[1 << MP_TRACER_SLOT_BITS]; /* an instruction's index plus one */
    struct mp_stride_watch watches[MP_MAX_TRACE_INSTRUCTIONS][2];
    struct mp_shadow_memory shadow;
};

/* mp_arch_prepare_execution must have succeeded. False if mp_shadow_reset fails. */
bool mp_tracer_run(struct mp_tracer *tracer, const ucontext_t *context, long tid);
