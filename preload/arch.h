/* walk.h: walks the calling thread's stack by the frame rules in .eh_frame, without locks or
 * allocation. This is the only part of the hooks that knows the architecture's frames. */
#ifndef MP_WALK_H
#define MP_WALK_H

#include "hook.h"
#include "memprof_records.h"

#include <stdbool.h>

/* One stack word that the walk depended on. */
struct __attribute__((packed)) mp_stack_word {
    uint32_t word; /* counted from the hook's frame */
    uintptr_t value;
};

/* Any stack whose hook frame is at the same address, and which passes the same checks in this
 * order, walks to the same frames. */
struct mp_stack_walk {
    uint32_t frame_count, check_count;
    bool complete;
    uint64_t return_addresses[MP_MAX_FRAMES];
    struct mp_stack_word checks[2 * MP_MAX_FRAMES];
};

void mp_arch_walk_stack(struct mp_caller caller, uint32_t code_generation,
                        struct mp_stack_walk *walk);

#endif
