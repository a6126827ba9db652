/* x86_64_emulate.c: the flags, partial registers and string instructions of x86-64. */
#include "binary/arch/x86_64_flags.h"
#include "binary/decode/emulator.h"

static const struct mp_bits unknown;

static struct mp_bits bit_at(struct mp_bits bits, unsigned position)
{
    return mp_bits_and(mp_bits_shift_right(bits, position), mp_bits_of(1));
}

static struct mp_bits test_condition(const struct mp_instruction *instruction, struct mp_bits flags)
{
    unsigned condition = instruction->condition;
    if (condition == MP_CONDITION_OTHER)
        return unknown;
    struct mp_bits carry = bit_at(flags, __builtin_ctz(MP_FLAG_CARRY));
    struct mp_bits parity = bit_at(flags, __builtin_ctz(MP_FLAG_PARITY));
    struct mp_bits zero = bit_at(flags, __builtin_ctz(MP_FLAG_ZERO));
    struct mp_bits sign = bit_at(flags, __builtin_ctz(MP_FLAG_SIGN));
    struct mp_bits overflow = bit_at(flags, __builtin_ctz(MP_FLAG_OVERFLOW));
    struct mp_bits less = mp_bits_xor(sign, overflow);
    /* Condition codes come in pairs, the odd one being the negation. */
    const struct mp_bits pairs[] = {overflow, carry,  zero, mp_bits_or(carry, zero),
                                    sign,     parity, less, mp_bits_or(less, zero)};
    return mp_bits_xor(pairs[condition / 2], mp_bits_of(condition % 2));
}

static void set_flag(struct mp_bits *flags, uint64_t flag, bool is_set)
{
    flags->known |= flag;
    flags->value |= is_set ? flag : 0;
}

static struct mp_bits flags_of_result(struct mp_bits result, unsigned size)
{
    struct mp_bits flags = unknown;
    struct mp_bits sign = bit_at(result, 8 * size - 1);
    result = mp_bits_zero_extend(result, size);
    if (result.value != 0 || mp_bits_are_known(result))
        set_flag(&flags, MP_FLAG_ZERO, result.value == 0);
    if (mp_bits_are_known(sign))
        set_flag(&flags, MP_FLAG_SIGN, sign.value);
    if (mp_bits_are_known(mp_bits_zero_extend(result, 1)))
        set_flag(&flags, MP_FLAG_PARITY, !__builtin_parity(result.value & 0xff));
    return flags;
}

/* Only the flags that every processor defines alike. */
static struct mp_bits compute_flags(const struct mp_instruction *instruction, struct mp_bits left,
                                    struct mp_bits right, struct mp_bits result)
{
    enum mp_operation operation = instruction->operation;
    bool is_logical = operation >= MP_OP_AND && operation <= MP_OP_XOR;
    if (!is_logical && operation != MP_OP_ADD && operation != MP_OP_SUBTRACT)
        return unknown;
    unsigned size = instruction->left.kind == MP_OPERAND_IMMEDIATE ? instruction->right.size_bytes
                                                                   : instruction->left.size_bytes;
    struct mp_bits flags = flags_of_result(result, size);
    if (is_logical) {
        set_flag(&flags, MP_FLAG_CARRY | MP_FLAG_OVERFLOW, false);
    } else if (mp_bits_are_known(left) && mp_bits_are_known(right)) {
        uint64_t a = left.value, b = right.value, r = result.value, mask = mp_bits_mask(size);
        bool adds = operation == MP_OP_ADD;
        uint64_t overflows = (adds ? ~(a ^ b) : a ^ b) & (a ^ r);
        set_flag(&flags, MP_FLAG_CARRY, adds ? (r & mask) < (a & mask) : (a & mask) < (b & mask));
        set_flag(&flags, MP_FLAG_OVERFLOW, overflows >> (8 * size - 1) & 1);
        set_flag(&flags, MP_FLAG_ADJUST, (a ^ b ^ r) & 0x10);
    }
    return mp_bits_keep(flags, instruction->written_flags);
}

/* A 32-bit result clears the upper half; narrower ones leave the rest of the register alone. */
static struct mp_bits merge_result(struct mp_bits old, struct mp_bits result, unsigned size)
{
    if (size >= 4)
        return mp_bits_zero_extend(result, size);
    struct mp_bits merged = mp_bits_keep(old, ~mp_bits_mask(size));
    mp_bits_learn(&merged, mp_bits_keep(result, mp_bits_mask(size)));
    return merged;
}

/* A string instruction has already moved its pointers past the elements that it has done. */
static void resolve_string(const struct mp_instruction *instruction, const uint64_t *registers,
                           bool has_finished, struct mp_access *access)
{
    const unsigned both = 1U << MP_RSI | 1U << MP_RDI;
    mp_instruction_describe(instruction, access);
    /* Nothing tells which of two operands it waited on, so the samples are shared evenly. */
    if ((instruction->written_registers & both) == both) {
        bool takes_source = __builtin_parityll(registers[MP_RSI]);
        access->base_register = takes_source ? MP_RSI : MP_RDI;
        if (takes_source)
            access->direction = MP_DIRECTION_LOAD;
    }
    uint64_t stride = access->size_bytes;
    if (registers[MP_RFLAGS] & MP_FLAG_DIRECTION)
        stride = -stride;
    access->address = registers[access->base_register] - (has_finished ? stride : 0);
    if (instruction->memory.is_32_bit)
        access->address &= UINT32_MAX;
    access->resolution = MP_RESOLUTION_EXACT;
}

static bool resolve_running_string(const struct mp_instruction *instruction,
                                   const struct mp_registers *registers, struct mp_access *access)
{
    if (registers->value[MP_RCX] == 0)
        return false;
    resolve_string(instruction, registers->value, false, access);
    return true;
}

static bool differs(struct mp_bits bits, uint64_t value)
{
    return (bits.value ^ value) & bits.known;
}

/* A finished `rep` looks the same after no iteration as after many. After none, the element below
 * its pointer was never touched, and may belong to something else. */
static void resolve_finished_string(const struct mp_instruction *instruction,
                                    const struct mp_emulator *before,
                                    const struct mp_registers *after, struct mp_access *access)
{
    const struct mp_bits *old = before->registers;
    if (!instruction->repeated || differs(old[MP_RCX], 0) ||
        differs(old[MP_RDI], after->value[MP_RDI]) || differs(old[MP_RSI], after->value[MP_RSI])) {
        resolve_string(instruction, after->value, true, access);
    } else if (!mp_bits_are_known(old[MP_RCX])) {
        access->resolution = MP_RESOLUTION_UNKNOWN;
        access->reason = MP_REASON_REGISTERS_LOST;
    }
}

const struct mp_arch_emulation mp_arch_emulation = {
    .condition = test_condition,
    .flags = compute_flags,
    .write_register = merge_result,
    .resolve_running_string = resolve_running_string,
    .resolve_finished_string = resolve_finished_string,
};
