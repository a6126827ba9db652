#include "binary/decode/emulator.h"

static const struct mp_bits unknown;

void mp_emulator_from_sample(struct mp_emulator *state, const struct mp_snapshot *snapshot)
{
    for (int i = 0; i < MP_PC; i++)
        state->registers[i] = mp_bits_of(snapshot->registers.value[i]);
    state->flags = mp_bits_of(snapshot->registers.value[MP_FLAGS]);
    state->thread_pointer =
        snapshot->thread_pointer ? mp_bits_of(snapshot->thread_pointer) : unknown;
}

bool mp_emulator_learn(struct mp_emulator *state, const struct mp_emulator *other)
{
    bool agree = mp_bits_learn(&state->flags, other->flags);
    for (int i = 0; i < MP_PC; i++)
        agree &= mp_bits_learn(&state->registers[i], other->registers[i]);
    state->thread_pointer = other->thread_pointer;
    return agree;
}

void mp_emulator_forget(struct mp_emulator *state, uint64_t registers, uint64_t flags)
{
    for (; registers; registers &= registers - 1)
        state->registers[__builtin_ctzll(registers)] = unknown;
    state->flags = mp_bits_keep(state->flags, ~flags);
}

struct mp_bits mp_emulator_address(const struct mp_emulator *state,
                                   const struct mp_mapped_instruction *site)
{
    const struct mp_memory_operand *memory = &site->instruction->memory;
    if (memory->addressing > MP_ADDRESSING_THREAD)
        return unknown;
    struct mp_bits sum = mp_bits_of((uint64_t)memory->displacement);
    if (memory->base == MP_PC)
        sum.value += mp_instruction_end(site->instruction) + site->bias;
    else if (memory->base != MP_NO_REGISTER)
        sum = mp_bits_add(sum, state->registers[memory->base]);
    if (memory->index != MP_NO_REGISTER)
        sum = mp_bits_add(
            sum, mp_bits_shift_left(state->registers[memory->index], __builtin_ctz(memory->scale)));
    if (memory->is_32_bit)
        sum = mp_bits_zero_extend(sum, 4);
    return memory->addressing == MP_ADDRESSING_THREAD ? mp_bits_add(sum, state->thread_pointer)
                                                      : sum;
}

struct mp_bits mp_emulator_operand(const struct mp_emulator *state,
                                   const struct mp_mapped_instruction *site,
                                   struct mp_operand operand, struct mp_bits loaded)
{
    switch (operand.kind) {
    case MP_OPERAND_REGISTER:
        return mp_bits_zero_extend(state->registers[operand.number], operand.size_bytes);
    case MP_OPERAND_MEMORY:
        return mp_bits_zero_extend(loaded, operand.size_bytes);
    case MP_OPERAND_IMMEDIATE:
        return mp_bits_of(site->instruction->immediate);
    default:
        return unknown;
    }
}

struct mp_bits mp_emulator_condition(const struct mp_emulator *state,
                                     const struct mp_mapped_instruction *site)
{
    return mp_arch_emulation.condition(site->instruction, state->flags);
}

static struct mp_bits shift(const struct mp_instruction *instruction, struct mp_bits left,
                            struct mp_bits right)
{
    unsigned size = instruction->left.size_bytes;
    struct mp_bits count = mp_bits_and(right, mp_bits_of(size == 8 ? 63 : 31));
    if (!mp_bits_are_known(count))
        return unknown;
    if (instruction->operation == MP_OP_SHIFT_LEFT)
        return mp_bits_shift_left(left, count.value);
    if (instruction->operation == MP_OP_SHIFT_RIGHT)
        return mp_bits_shift_right(left, count.value);
    return mp_bits_shift_signed(mp_bits_sign_extend(left, size), count.value);
}

static struct mp_bits choose(struct mp_bits condition, struct mp_bits yes, struct mp_bits no)
{
    if (!mp_bits_are_known(condition))
        return mp_bits_either(yes, no);
    return condition.value ? yes : no;
}

static bool has_equal_operands(const struct mp_instruction *instruction)
{
    return instruction->left.kind == MP_OPERAND_REGISTER &&
           instruction->right.kind == MP_OPERAND_REGISTER &&
           instruction->left.number == instruction->right.number;
}

static struct mp_bits compute(const struct mp_emulator *state,
                              const struct mp_mapped_instruction *site, struct mp_bits left,
                              struct mp_bits right)
{
    const struct mp_instruction *instruction = site->instruction;
    switch (instruction->operation) {
    case MP_OP_MOVE:
    case MP_OP_PUSH:
        return left;
    case MP_OP_SIGN_EXTEND:
        return mp_bits_sign_extend(left, instruction->left.size_bytes);
    case MP_OP_LOAD_ADDRESS:
        return mp_emulator_address(state, site);
    case MP_OP_ADD:
        return mp_bits_add(left, right);
    case MP_OP_SUBTRACT:
        return mp_bits_subtract(left, right);
    case MP_OP_MULTIPLY:
        return mp_bits_multiply(left, right);
    case MP_OP_AND:
        return mp_bits_and(left, right);
    case MP_OP_OR:
        return mp_bits_or(left, right);
    case MP_OP_XOR:
        return has_equal_operands(instruction) ? mp_bits_of(0) : mp_bits_xor(left, right);
    case MP_OP_SHIFT_LEFT ... MP_OP_SHIFT_SIGNED:
        return shift(instruction, left, right);
    case MP_OP_MOVE_IF:
        return choose(mp_emulator_condition(state, site), right, left);
    case MP_OP_SET_IF:
        return mp_emulator_condition(state, site);
    default:
        return unknown;
    }
}

/* How far a push, pop, call or return moves the stack pointer; 0 for anything else. */
static int64_t stack_movement(const struct mp_instruction *instruction)
{
    const struct mp_operand *result = &instruction->result;
    if (instruction->operation == MP_OP_CALL)
        return -(int64_t)mp_arch.call_push_bytes;
    if (instruction->operation == MP_OP_RETURN)
        return (int64_t)(mp_arch.call_push_bytes + instruction->immediate);
    if (instruction->operation == MP_OP_PUSH)
        return -(int64_t)instruction->memory.size_bytes;
    bool pops_stack_pointer = result->kind == MP_OPERAND_REGISTER && result->number == MP_SP;
    return instruction->operation == MP_OP_POP && !pops_stack_pointer
               ? instruction->memory.size_bytes
               : 0;
}

struct mp_bits mp_emulator_run(struct mp_emulator *state, const struct mp_mapped_instruction *site,
                               struct mp_bits loaded)
{
    const struct mp_instruction *instruction = site->instruction;
    struct mp_bits *registers = state->registers;
    struct mp_bits left = mp_emulator_operand(state, site, instruction->left, loaded);
    struct mp_bits right = mp_emulator_operand(state, site, instruction->right, loaded);
    struct mp_bits result =
        instruction->operation == MP_OP_POP ? loaded : compute(state, site, left, right);
    struct mp_bits old = registers[instruction->result.number];
    bool leaves = instruction->operation == MP_OP_LEAVE;
    struct mp_bits top = registers[leaves ? MP_FP : MP_SP];
    int64_t movement = leaves ? 8 : stack_movement(instruction);

    mp_emulator_forget(state, instruction->written_registers, instruction->written_flags);
    mp_bits_learn(&state->flags, mp_arch_emulation.flags(instruction, left, right, result));
    if (movement)
        registers[MP_SP] = mp_bits_add(top, mp_bits_of((uint64_t)movement));
    if (instruction->result.kind == MP_OPERAND_REGISTER)
        registers[instruction->result.number] =
            mp_arch_emulation.write_register(old, result, instruction->result.size_bytes);
    return result;
}

static bool learn_operand(struct mp_emulator *state, struct mp_operand operand,
                          struct mp_bits value)
{
    return operand.kind != MP_OPERAND_REGISTER ||
           mp_bits_learn(&state->registers[operand.number],
                         mp_bits_keep(value, mp_bits_mask(operand.size_bytes)));
}

static bool undo_load_address(struct mp_emulator *before, const struct mp_mapped_instruction *site,
                              struct mp_bits result)
{
    const struct mp_memory_operand *memory = &site->instruction->memory;
    if (memory->base == MP_NO_REGISTER || memory->base == MP_PC || memory->base == memory->index)
        return true;
    struct mp_emulator without_base = *before;
    without_base.registers[memory->base] = mp_bits_of(0);
    struct mp_operand base = {MP_OPERAND_REGISTER, memory->base, memory->is_32_bit ? 4 : 8};
    return learn_operand(before, base,
                         mp_bits_subtract(result, mp_emulator_address(&without_base, site)));
}

static bool undo_computation(struct mp_emulator *before, const struct mp_mapped_instruction *site,
                             struct mp_bits result, struct mp_bits loaded)
{
    const struct mp_instruction *instruction = site->instruction;
    struct mp_bits left = mp_emulator_operand(before, site, instruction->left, loaded);
    struct mp_bits right = mp_emulator_operand(before, site, instruction->right, loaded);
    switch (instruction->operation) {
    case MP_OP_MOVE:
    case MP_OP_SIGN_EXTEND:
        return learn_operand(before, instruction->left, result);
    case MP_OP_LOAD_ADDRESS:
        return undo_load_address(before, site, result);
    case MP_OP_ADD:
        return learn_operand(before, instruction->left, mp_bits_subtract(result, right)) &&
               learn_operand(before, instruction->right, mp_bits_subtract(result, left));
    case MP_OP_SUBTRACT:
        return learn_operand(before, instruction->left, mp_bits_add(result, right)) &&
               learn_operand(before, instruction->right, mp_bits_subtract(left, result));
    case MP_OP_XOR:
        return learn_operand(before, instruction->left, mp_bits_xor(result, right)) &&
               learn_operand(before, instruction->right, mp_bits_xor(result, left));
    default:
        return true;
    }
}

bool mp_emulator_undo(struct mp_emulator *before, const struct mp_mapped_instruction *site,
                      const struct mp_emulator *after, struct mp_bits memory)
{
    const struct mp_instruction *instruction = site->instruction;
    struct mp_operand result = instruction->result;
    struct mp_emulator kept = *after;
    mp_emulator_forget(&kept, instruction->written_registers, instruction->written_flags);
    struct mp_bits top = after->registers[MP_SP];
    int64_t movement = stack_movement(instruction);
    if (movement)
        kept.registers[MP_SP] = mp_bits_subtract(top, mp_bits_of((uint64_t)movement));
    if (instruction->operation == MP_OP_LEAVE)
        kept.registers[MP_FP] = mp_bits_subtract(top, mp_bits_of(8));
    if (!mp_emulator_learn(before, &kept))
        return false;

    uint64_t mask = mp_bits_mask(result.size_bytes);
    if (instruction->operation == MP_OP_PUSH)
        return learn_operand(before, instruction->left, memory);
    if (result.kind == MP_OPERAND_MEMORY)
        return undo_computation(before, site, mp_bits_keep(memory, mask), unknown);
    return result.kind != MP_OPERAND_REGISTER ||
           undo_computation(before, site, mp_bits_keep(after->registers[result.number], mask),
                            memory);
}
