/* thread.h: what the library knows about the calling thread. */
#ifndef MP_PRELOAD_THREAD_H
#define MP_PRELOAD_THREAD_H

#include "hook.h"

#include <stdbool.h>
#include <stddef.h>

enum { MP_SMALLEST_PAGE_BYTES = 4096 };

struct mp_ring_writer;

struct mp_self {
    struct mp_ring_writer *writer;
    uintptr_t stack_start, stack_end;       /* both 0 where not known */
    uint64_t retry_at;                      /* the stamp before which not to try for a lane again */
    uint64_t child_token, last_child_token; /* of the fork under way, and of the one before */
    int32_t tid;
    bool hooks_off; /* the library itself is at work, or may not read the clock */
    bool on_main_stack, forked_by_libc;
};
extern MP_HIDDEN __thread struct mp_self mp_self;

/* What a creating thread leaves in the new thread's lane. */
struct mp_thread_launch {
    void *routine, *argument;
    uintptr_t stack_start; /* 0 unless the program supplied the stack */
    size_t stack_bytes;
    int32_t parent_tid;
    bool blocks_sampling_signal;
};

/* Once, at start-up. */
void mp_thread_prepare(void);
/* Runs the library's own set-up with signals blocked, and with any hook that it reaches inert. */
void mp_thread_without_hooks(void (*work)(void));
void mp_thread_own_writer(struct mp_ring_writer *writer);
/* Writes the record that gives the lane's slot to this thread. */
bool mp_thread_announce(struct mp_ring_writer *writer);
/* False on the stack of a coroutine or a signal handler. */
MP_INLINE bool mp_thread_stack_holds(uintptr_t address)
{
    return address >= mp_self.stack_start && address < mp_self.stack_end;
}

/* How far above address the stack that holds it can be read, up to most_bytes. */
size_t mp_thread_readable_stack(uintptr_t address, size_t most_bytes);

#endif
