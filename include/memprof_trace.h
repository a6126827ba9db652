/* memprof_trace.h: a trace: the instructions that a thread is about to run, with the time that a
 * load from each new cache line took. The library makes it, and the collector judges it. */
#pragma once

#include "memprof_records.h"

enum {
    MP_MAX_TRACE_STEPS = 4096,
    MP_MAX_TRACE_PROBES = 128,
    MP_MAX_TRACE_INSTRUCTIONS = 1536,
    MP_TRACE_LINE_BYTES = 64,
    MP_NOT_TIMED = INT16_MIN,
};

enum mp_step_flag {
    MP_STEP_LOAD = 1 << 0,
    MP_STEP_STORE = 1 << 1,
    MP_STEP_PREFETCH = 1 << 2,
    /* Not a step of the program, but a line that was timed far ahead of a constant stride, out of
     * the hardware prefetcher's reach. It is listed only if the instruction did get there. */
    MP_STEP_PROBE = 1 << 3,
};

struct mp_trace_instruction {
    uint64_t address;
    uint8_t length, bytes[15];
};

/* One execution of an instruction. A repeated copy makes a step for each load and each store. */
struct mp_trace_step {
    uint64_t address;     /* of its data; the explicit operand in preference to the stack */
    uint16_t instruction; /* an index */
    /* How much longer a load took than one from a cached line, by the cycle counter. Only the first
     * access to a line is timed; the others have MP_NOT_TIMED. */
    int16_t extra_ticks;
    uint8_t flags; /* enum mp_step_flag; 0 without an access */
    uint8_t size_bytes;
    uint16_t reserved;
};

struct mp_record_trace {
    struct mp_record header;
    uint64_t user_ns; /* since the thread's previous trace: the time that this one stands for */
    uint32_t ticks_per_ms;
    uint16_t step_count, instruction_count;
    struct mp_trace_step steps[]; /* the instructions follow */
};

/* Why a process's loads are not timed. */
enum mp_untimed {
    MP_UNTIMED_SECCOMP,
    MP_UNTIMED_SIGNAL, /* the program uses the signal that starts a trace */
    MP_UNTIMED_NO_MEMORY,
    MP_UNTIMED_NO_EXECUTION,
    MP_UNTIMED_NO_SYSTEM_CALL,
    MP_UNTIMED_COUNT
};

_Static_assert(sizeof(struct mp_trace_step) == 16, "record layout");
_Static_assert(sizeof(struct mp_trace_instruction) == 24, "record layout");
_Static_assert(sizeof(struct mp_record_trace) == 32, "record layout");

static inline uint64_t mp_trace_bytes(uint64_t step_count, uint64_t instruction_count)
{
    return sizeof(struct mp_record_trace) + step_count * sizeof(struct mp_trace_step) +
           instruction_count * sizeof(struct mp_trace_instruction);
}

static inline const struct mp_trace_instruction *
mp_trace_instructions(const struct mp_record_trace *trace)
{
    return (const struct mp_trace_instruction *)(trace->steps + trace->step_count);
}
