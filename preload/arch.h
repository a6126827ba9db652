/* arch.h: all that the library needs to know about the architecture. The files arch/NAME_*.c
 * define these functions, and the Makefile builds those of one NAME. Each function is about the
 * calling thread, takes no lock, allocates nothing and may be called from a signal handler. */
#pragma once

#include "hook.h"
#include "memprof_trace.h"
#include "stack/stack_walk.h"

#include <setjmp.h>
#include <stdbool.h>
#include <ucontext.h>

/* Adds at least one frame to an empty walk, or joins the last stack. Reads only memory that is
 * known to be mapped. What it has cached about the loaded code is valid for one value of
 * code_generation. */
void mp_arch_walk_stack(struct mp_caller caller, uint32_t code_generation,
                        struct mp_stack_walk *walk);

/* The registers at the moment that a signal arrived. */
void mp_arch_copy_registers(struct mp_registers *registers, const ucontext_t *context);
/* The stack pointer after a longjmp to target. 0 if it is not known: the jump is then taken to
 * leave every interrupted hook. */
uintptr_t mp_arch_jump_stack_pointer(const struct __jmp_buf_tag *target);
/* The most that the kernel puts on a stack to deliver a signal. */
size_t mp_arch_signal_frame_bytes(void);
/* Sets thread_pointer, tls_start and tls_end, or leaves them 0 if they are not known. */
void mp_arch_describe_tls(struct mp_record_thread *record);

/* ---- For timing/tracer.c. One thread of the process at a time, with all signals blocked. ---- */

/* Without libc, and without the guard of sys.h. Returns a negated error number on failure. */
long mp_arch_system_call(long number, const long arguments[6]);
/* No instruction runs across this reading. */
uint64_t mp_arch_fenced_cycle_counter(void);

/* The only way from an executed instruction to memory. Sizes are at most a cache line. */
struct mp_memory_port {
    /* Comes before the load and the store of each step. access: enum mp_step_flag. */
    void (*announce)(void *context, uint64_t address, unsigned size_bytes, unsigned access);
    bool (*load)(void *context, uint64_t address, unsigned size_bytes, void *data);
    bool (*store)(void *context, uint64_t address, unsigned size_bytes, const void *data);
    void *context;
};

enum { MP_DECODE_BYTES = 32 };

/* Call once in each process. False if this CPU or process cannot execute copies of instructions. */
bool mp_arch_prepare_execution(void);
/* Copies the interrupted thread's registers, and returns the address of its next instruction, or 0.
 * Until the end, the caller must keep off the vector registers: see arch/ARCH.mk. */
uint64_t mp_arch_begin_execution(const ucontext_t *context);
/* Keeps an instruction under an index below MP_MAX_TRACE_INSTRUCTIONS, and returns its length. 0 if
 * it cannot be executed safely. Reads MP_DECODE_BYTES, of which `size` are code. */
size_t mp_arch_decode(unsigned index, const uint8_t *code, size_t size);
/* Returns the address of the next instruction, or 0 if the trace ends here. */
uint64_t mp_arch_execute(unsigned index, uint64_t address, const struct mp_memory_port *port);
void mp_arch_end_execution(void);
