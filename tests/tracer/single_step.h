/* single_step.h: makes a trace in a signal handler, lets the thread really run the same
 * instructions one at a time, and compares the two. For one thread. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

extern struct step_counts {
    long traces, instructions;
    long states; /* traces after which the registers and memory were compared too */
} step_counts;

/* The handler runs on a stack of its own, with every signal blocked. */
void step_handle(int number, void (*handler)(int, siginfo_t *, void *));
void step_prepare(void);
/* True if the return from the handler starts to step. Then call step_check on each SIGTRAP. */
bool step_begin(ucontext_t *context);
/* False once the trace has been stepped through. A difference ends the process with status 1. */
bool step_check(ucontext_t *context);
/* The part of a signal frame or XSAVE area that holds one set of vector registers. */
void step_vector_part(unsigned part, unsigned *offset, unsigned *bytes);
void step_print_counts(void);
