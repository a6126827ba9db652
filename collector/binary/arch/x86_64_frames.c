#include "binary/unwind/return_scan.h"

#include "binary/decode/instruction.h"

enum { MAX_INSTRUCTIONS = 48 };

struct path {
    uint64_t at;
    struct mp_return_scan stack;
    bool has_called; /* a call that never returns may be followed by another function */
};

static bool is_register(struct mp_operand operand, enum mp_register number)
{
    return operand.kind == MP_OPERAND_REGISTER && operand.number == number;
}

static bool sets_up_frame(const struct mp_instruction *instruction)
{
    return instruction->operation == MP_OP_MOVE && is_register(instruction->result, MP_RBP) &&
           is_register(instruction->left, MP_RSP);
}

/* False if the stack pointer moves by an amount that the instruction does not state. */
static bool follow_stack(const struct mp_instruction *instruction, struct mp_return_scan *state)
{
    enum mp_operation operation = instruction->operation;
    bool by_constant = instruction->right.kind == MP_OPERAND_IMMEDIATE;
    if (!(instruction->written_registers >> MP_RSP & 1) || operation == MP_OP_CALL)
        return true;
    if (operation == MP_OP_POP && is_register(instruction->result, MP_RBP))
        state->frame_pointer_offset = state->return_offset;
    if (operation == MP_OP_PUSH || operation == MP_OP_POP)
        state->return_offset += operation == MP_OP_POP ? 8 : -8;
    else if (operation == MP_OP_ADD && by_constant)
        state->return_offset += (int64_t)instruction->immediate;
    else if (operation == MP_OP_SUBTRACT && by_constant)
        state->return_offset -= (int64_t)instruction->immediate;
    else
        return false;
    return true;
}

bool mp_return_scan(const uint8_t *bytes, size_t size, struct mp_return_scan *found)
{
    struct path path = {.stack.frame_pointer_offset = -1};
    struct path detour = {.at = size}; /* the latest branch not taken, in case of a dead end */
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        struct mp_instruction instruction;
        if (path.at >= size)
            path = detour;
        if (path.at >= size ||
            !mp_instruction_decode(bytes + path.at, size - path.at, path.at, &instruction))
            return false;
        *found = path.stack;
        if (instruction.operation == MP_OP_RETURN)
            return found->return_offset >= 0;
        if (sets_up_frame(&instruction)) {
            found->return_offset += 8; /* past the frame pointer, which was just pushed */
            return !path.has_called && found->return_offset >= 0;
        }
        if (!follow_stack(&instruction, &path.stack))
            return false;
        path.has_called |= instruction.operation == MP_OP_CALL;
        path.at = instruction.target ? instruction.target : size;
        if (instruction.operation == MP_OP_JUMP_IF && path.at < size)
            detour = path;
        if (mp_instruction_falls_through(&instruction))
            path.at = mp_instruction_end(&instruction);
    }
    return false;
}
