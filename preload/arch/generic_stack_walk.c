/* generic_stack_walk.c: without knowledge of the frames, a stack is only the hook's caller. */
#include "arch.h"

void mp_arch_walk_stack(struct mp_caller caller, uint32_t code_generation,
                        struct mp_stack_walk *walk)
{
    (void)code_generation;
    /* The first check is made only by a join, and these walks never join. */
    mp_stack_walk_add(walk, &caller.return_address, 0, NULL);
    walk->checks[0].word = NULL;
}
