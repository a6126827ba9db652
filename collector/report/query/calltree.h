/* calltree.h: a tree of calls between functions. Stacks that differ only in their instructions or
 * lines end at the same node. The caller owns a tree. Use from one thread. */
#pragma once

#include "capture/profile.h"

/* A node's number is higher than its parent's. Every tree starts with these two nodes. */
enum {
    MP_CALL_ROOT,
    MP_CALL_CUT, /* the root's child that stands for the frames missing from a cut stack */
};

struct mp_call {
    const struct mp_function *function; /* NULL for those two */
    uint32_t parent;
};

struct mp_calltree;

struct mp_calltree *mp_calltree_new(const struct mp_profile *profile); /* borrows the profile */
void mp_calltree_free(struct mp_calltree *tree);

/* The node of a stack's innermost function, inlined or not. It is added if it is new. */
uint32_t mp_calltree_add(struct mp_calltree *tree, const struct mp_stack *stack);
uint32_t mp_calltree_size(const struct mp_calltree *tree);
struct mp_call mp_calltree_call(const struct mp_calltree *tree, uint32_t node);
/* Sets names to those of the node's function and its callers. Returns whether the stack was cut. */
bool mp_calltree_names(const struct mp_calltree *tree, uint32_t node, GPtrArray *names);
