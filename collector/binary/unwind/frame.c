#include "binary/unwind/frame.h"

#include <dwarf.h>

enum { MAX_DEPTH = 16 };

struct evaluation {
    const struct mp_unwind_frame *frame;
    const struct mp_snapshot *snapshot;
    uint64_t cfa;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static bool push(struct evaluation *state, uint64_t value)
{
    if (state->depth == MAX_DEPTH)
        return false;
    state->stack[state->depth++] = value;
    return true;
}

static bool pop(struct evaluation *state, uint64_t *value)
{
    if (state->depth == 0)
        return false;
    *value = state->stack[--state->depth];
    return true;
}

static bool push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
    uint64_t value;
    return mp_frame_register(state->frame, number, &value) && push(state, value + offset);
}

static bool apply_binary(struct evaluation *state, uint8_t atom, uint64_t a, uint64_t b)
{
    switch (atom) {
    case DW_OP_plus:
        return push(state, a + b);
    case DW_OP_minus:
        return push(state, a - b);
    case DW_OP_mul:
        return push(state, a * b);
    case DW_OP_and:
        return push(state, a & b);
    case DW_OP_or:
        return push(state, a | b);
    case DW_OP_xor:
        return push(state, a ^ b);
    case DW_OP_shl:
        return b < 64 && push(state, a << b);
    case DW_OP_shr:
        return b < 64 && push(state, a >> b);
    case DW_OP_eq:
        return push(state, a == b);
    case DW_OP_ne:
        return push(state, a != b);
    case DW_OP_ge:
        return push(state, (int64_t)a >= (int64_t)b);
    case DW_OP_gt:
        return push(state, (int64_t)a > (int64_t)b);
    case DW_OP_le:
        return push(state, (int64_t)a <= (int64_t)b);
    case DW_OP_lt:
        return push(state, (int64_t)a < (int64_t)b);
    case DW_OP_swap:
        return push(state, b) && push(state, a);
    case DW_OP_over:
        return push(state, a) && push(state, b) && push(state, a);
    default:
        return false;
    }
}

static bool apply(struct evaluation *state, const Dwarf_Op *operation)
{
    uint64_t a, b;
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(state, operation->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(state, operation->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(state, operation->atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(state, operation->number, operation->number2);
    case DW_OP_regx:
        return push_register(state, operation->number, 0);
    case DW_OP_call_frame_cfa:
        return push(state, state->cfa);
    case DW_OP_plus_uconst:
        return pop(state, &a) && push(state, a + operation->number);
    case DW_OP_deref:
        return pop(state, &a) && mp_snapshot_read_stack(state->snapshot, a, &b, sizeof b) &&
               push(state, b);
    case DW_OP_dup:
        return pop(state, &a) && push(state, a) && push(state, a);
    case DW_OP_drop:
        return pop(state, &a);
    default:
        return pop(state, &b) && pop(state, &a) && apply_binary(state, operation->atom, a, b);
    }
}

bool mp_frame_evaluate(const struct mp_unwind_frame *frame, const struct mp_snapshot *snapshot,
                       const struct mp_rule *rule, uint64_t cfa, uint64_t *value)
{
    struct evaluation state = {.frame = frame, .snapshot = snapshot, .cfa = cfa};
    for (size_t i = 0; i < rule->operation_count; i++)
        if (!apply(&state, &rule->operations[i]))
            return false;
    return pop(&state, value);
}
