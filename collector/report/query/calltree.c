#include "report/query/calltree.h"

#include "util/hash.h"

enum { FIRST_SLOT_BITS = 10 };

struct mp_calltree {
    const struct mp_profile *profile;
    GArray *calls;
    uint32_t *of_stack; /* for each of the profile's stacks; MP_CALL_ROOT until it is added */
    GPtrArray *pending;
    /* An open-addressed set of nodes. A GHashTable would allocate millions of keys. */
    uint32_t *slots;
    unsigned slot_bits;
};

uint32_t mp_calltree_size(const struct mp_calltree *tree)
{
    return tree->calls->len;
}

struct mp_call mp_calltree_call(const struct mp_calltree *tree, uint32_t node)
{
    return g_array_index(tree->calls, struct mp_call, node);
}

bool mp_calltree_names(const struct mp_calltree *tree, uint32_t node, GPtrArray *names)
{
    g_ptr_array_set_size(names, 0);
    for (; node > MP_CALL_CUT; node = mp_calltree_call(tree, node).parent)
        g_ptr_array_add(names, (char *)mp_calltree_call(tree, node).function->name);
    return node == MP_CALL_CUT;
}

static uint32_t *slot_for(const struct mp_calltree *tree, struct mp_call call)
{
    uint64_t key = (uint64_t)call.parent << 32 | call.function->id;
    size_t mask = ((size_t)1 << tree->slot_bits) - 1;
    for (size_t slot = mp_hash_bits(key, tree->slot_bits);; slot = (slot + 1) & mask) {
        if (tree->slots[slot] == MP_CALL_ROOT)
            return &tree->slots[slot];
        struct mp_call other = mp_calltree_call(tree, tree->slots[slot]);
        if (other.parent == call.parent && other.function == call.function)
            return &tree->slots[slot];
    }
}

static void make_slots(struct mp_calltree *tree, unsigned bits)
{
    g_free(tree->slots);
    tree->slot_bits = bits;
    tree->slots = g_new0(uint32_t, (size_t)1 << bits);
    for (uint32_t node = MP_CALL_CUT + 1; node < tree->calls->len; node++)
        *slot_for(tree, mp_calltree_call(tree, node)) = node;
}

static uint32_t descend(struct mp_calltree *tree, uint32_t node, const struct mp_location *location)
{
    for (size_t i = location->frame_count; i-- > 0;) {
        if (tree->calls->len >> (tree->slot_bits - 1))
            make_slots(tree, tree->slot_bits + 1);
        struct mp_call call = {location->frames[i].function, node};
        uint32_t *slot = slot_for(tree, call);
        if (*slot == MP_CALL_ROOT) {
            *slot = tree->calls->len;
            g_array_append_val(tree->calls, call);
        }
        node = *slot;
    }
    return node;
}

static uint32_t *node_of(const struct mp_calltree *tree, const struct mp_stack *stack)
{
    return &tree->of_stack[mp_id_array_index(tree->profile->stacks, stack)];
}

uint32_t mp_calltree_add(struct mp_calltree *tree, const struct mp_stack *stack)
{
    if (stack->id == 0)
        return descend(tree, MP_CALL_CUT, stack->location);
    uint32_t node = stack->complete ? MP_CALL_ROOT : MP_CALL_CUT;
    for (; stack && *node_of(tree, stack) == MP_CALL_ROOT; stack = stack->caller)
        g_ptr_array_add(tree->pending, (void *)stack);
    if (stack)
        node = *node_of(tree, stack);
    while (tree->pending->len > 0) {
        stack = g_ptr_array_steal_index_fast(tree->pending, tree->pending->len - 1);
        node = *node_of(tree, stack) = descend(tree, node, stack->location);
    }
    return node;
}

struct mp_calltree *mp_calltree_new(const struct mp_profile *profile)
{
    struct mp_calltree *tree = g_new(struct mp_calltree, 1);
    *tree = (struct mp_calltree){
        .profile = profile,
        .calls = g_array_new(false, true, sizeof(struct mp_call)),
        .of_stack = g_new0(uint32_t, profile->stacks->len),
        .pending = g_ptr_array_new(),
    };
    g_array_set_size(tree->calls, MP_CALL_CUT + 1);
    make_slots(tree, FIRST_SLOT_BITS);
    return tree;
}

void mp_calltree_free(struct mp_calltree *tree)
{
    g_array_unref(tree->calls);
    g_ptr_array_unref(tree->pending);
    g_free(tree->of_stack);
    g_free(tree->slots);
    g_free(tree);
}
