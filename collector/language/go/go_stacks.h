/* go_stacks.h: unwinds Go's frames, and crosses from a thread's own stack to its goroutine's where
 * that is certain. Use from the thread that uses the process's images. */
#pragma once

#include "language/language.h"

enum { MP_GO_C_CALLS = 16, MP_GO_MAX_CALLERS = 128, MP_GO_THREAD_BYTES = 640 };

/* The Go callers of a call into C, as they were read from the live process. */
struct mp_go_c_call {
    uint64_t fp;      /* on the goroutine's stack */
    uint64_t thread;  /* the run time's record of the thread; 0 if the callers are not known */
    uint64_t read_ns; /* when they were read */
    uint64_t same_ns; /* the latest time at which the thread was seen to have made no new call */
    uint8_t thread_bytes[MP_GO_THREAD_BYTES];
    uint64_t returns[MP_GO_MAX_CALLERS];
    size_t count;
};

/* What walks have found out about a process. Starts zeroed. */
struct mp_go_stacks {
    uint64_t goroutine_sp; /* the latest that was seen of any goroutine */

    /* Of the latest sample in Go code. */
    uint64_t time_ns;
    uint64_t stack_start, stack_end; /* the part of its stack that was walked */
    bool in_runtime;                 /* in the run time's Go code, so not in memmove or the like */

    struct mp_go_c_call c_calls[MP_GO_C_CALLS]; /* private */
};

/* As mp_language_unwind. */
bool mp_go_unwind(struct mp_runtime_walk *walk, struct mp_go_stacks *stacks);
