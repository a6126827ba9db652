/* generic_stack_walk.c: without knowledge of the frames, a stack is only the hook's caller. */
#include "arch.h"

void mp_arch_walk_stack(struct mp_caller caller, uint32_t code_generation,
                        struct mp_stack_walk *walk)
{
    (void)code_generation;
    walk->return_addresses[0] = caller.return_address;
    walk->frame_count = 1;
    walk->check_count = 0;
    walk->far_count = 0;
    walk->complete = false;
}
