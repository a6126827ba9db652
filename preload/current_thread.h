/* current_thread.h: what the library knows about the calling thread. All of it is thread-local, and
 * each function is about the thread that calls it. */
#pragma once

#include "hook.h"

#include <stdbool.h>
#include <stddef.h>

struct mp_ring_writer;

struct mp_self {
    struct mp_ring_writer *writer;       /* borrowed from the pool, or NULL */
    struct mp_ring_writer *cycle_writer; /* the same if its stamps are cycles; else NULL */
    uintptr_t stack_start, stack_end;    /* both 0 where not known */
    uint64_t retry_at; /* after a failure, the stamp at which to try for a writer again */
    uint64_t child_token, last_child_token; /* of the fork under way, and of the one before */
    int32_t tid;
    bool hooks_off; /* the library is at work, or a sanitizer is starting */
    bool on_main_stack, forked_by_libc;
};
extern MP_HIDDEN __thread struct mp_self mp_self;

/* What a thread passes to a thread that it creates, in the new thread's ring writer. */
struct mp_thread_launch {
    void *routine, *argument;
    uintptr_t stack_start; /* 0 unless the program supplied the stack */
    size_t stack_bytes;
    int32_t parent_tid;
    bool blocks_sampling_signal;
};

/* Call once at start-up, on the main thread. */
void mp_thread_prepare(void);
/* Runs work with signals blocked and errno preserved. Hooks that it reaches record nothing. */
void mp_thread_without_hooks(void (*work)(void));
/* Makes this thread the owner of an acquired writer, until the thread exits. */
void mp_thread_take_writer(struct mp_ring_writer *writer);
/* Writes the MP_RECORD_THREAD that assigns the writer's ring to this thread. */
bool mp_thread_record_start(struct mp_ring_writer *writer);
/* False on the stack of a coroutine or a signal handler. */
MP_INLINE bool mp_thread_stack_holds(uintptr_t address)
{
    return address >= mp_self.stack_start && address < mp_self.stack_end;
}

/* How many bytes of stack can be read from address upwards, up to max_bytes. */
size_t mp_thread_readable_stack(uintptr_t address, size_t max_bytes);
