/* x86_64_frames.c: the layout of a stack frame whose code has no CFI. */
#include "binary/arch.h"
#include "binary/decode/instruction.h"

enum { MAX_INSTRUCTIONS = 48 };

/* One way through the code. Offsets are in bytes from the stack pointer at its start. */
struct code_path {
    uint64_t at;
    int64_t return_offset;
    int64_t fp_offset; /* negative if the register itself holds the caller's */
    bool has_called;   /* a call that never returns may be followed by another function */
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
static bool follow_stack(const struct mp_instruction *instruction, struct code_path *path)
{
    enum mp_operation operation = instruction->operation;
    bool by_constant = instruction->right.kind == MP_OPERAND_IMMEDIATE;
    if (!(instruction->written_registers >> MP_RSP & 1) || operation == MP_OP_CALL)
        return true;
    if (operation == MP_OP_POP && is_register(instruction->result, MP_RBP))
        path->fp_offset = path->return_offset;
    if (operation == MP_OP_PUSH || operation == MP_OP_POP)
        path->return_offset += operation == MP_OP_POP ? 8 : -8;
    else if (operation == MP_OP_ADD && by_constant)
        path->return_offset += (int64_t)instruction->immediate;
    else if (operation == MP_OP_SUBTRACT && by_constant)
        path->return_offset -= (int64_t)instruction->immediate;
    else
        return false;
    return true;
}

static bool get_layout(const struct code_path *path, uint64_t sp, struct mp_frame_layout *layout)
{
    *layout = (struct mp_frame_layout){.return_slot = sp + path->return_offset,
                                       .fp_slot = path->fp_offset < 0 ? 0 : sp + path->fp_offset,
                                       .caller_sp = sp + path->return_offset + 8};
    return path->return_offset >= 0;
}

bool mp_arch_frame_from_code(const uint8_t *code, size_t size, uint64_t sp,
                             struct mp_frame_layout *layout)
{
    struct code_path path = {.fp_offset = -1};
    struct code_path other = {.at = size}; /* the latest branch not taken, in case of a dead end */
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        struct mp_instruction instruction;
        if (path.at >= size)
            path = other;
        if (path.at >= size ||
            !mp_instruction_decode(code + path.at, size - path.at, path.at, &instruction))
            return false;
        if (instruction.operation == MP_OP_RETURN)
            return get_layout(&path, sp, layout);
        if (sets_up_frame(&instruction)) {
            path.return_offset += 8; /* past the frame pointer, which was just pushed */
            return !path.has_called && get_layout(&path, sp, layout);
        }
        if (!follow_stack(&instruction, &path))
            return false;
        path.has_called |= instruction.operation == MP_OP_CALL;
        path.at = instruction.target ? instruction.target : size;
        if (instruction.operation == MP_OP_JUMP_IF && path.at < size)
            other = path;
        if (mp_instruction_falls_through(&instruction))
            path.at = mp_instruction_end(&instruction);
    }
    return false;
}

bool mp_arch_frame_from_pointer(uint64_t fp, struct mp_frame_layout *layout)
{
    *layout = (struct mp_frame_layout){.return_slot = fp + 8, .fp_slot = fp, .caller_sp = fp + 16};
    return fp != 0 && fp % 8 == 0;
}
