#include "binary/decode/backward_slice.h"

enum { FOLLOWED_STEPS = 16 };

static bool may_overwrite(const struct mp_slice *slice, size_t step, uint64_t address, size_t size)
{
    const struct mp_mapped_instruction *site = &slice->steps[step].site;
    const struct mp_instruction *instruction = site->instruction;
    /* These store somewhere other than at their memory operand, or at more than it. */
    if (instruction->operation == MP_OP_STRING || instruction->operation == MP_OP_SYSTEM_CALL ||
        (instruction->left.kind == MP_OPERAND_MEMORY &&
         (instruction->operation == MP_OP_PUSH || instruction->operation == MP_OP_CALL)))
        return true;
    if (!(instruction->memory.direction & MP_DIRECTION_STORE))
        return false;
    struct mp_bits stored = mp_emulator_address(&slice->after[step + 1], site);
    return !mp_bits_are_known(stored) || (stored.value < address + size &&
                                          address < stored.value + instruction->memory.size_bytes);
}

static bool read_stack_after(const struct mp_slice *slice, size_t step, uint64_t address,
                             size_t size, uint64_t *value)
{
    if (!mp_snapshot_read_stack(slice->code->snapshot, address, value, size))
        return false;
    for (size_t later = 0; later < step; later++)
        if (may_overwrite(slice, later, address, size))
            return false;
    return true;
}

/* What a step's memory operand held just after it. */
static struct mp_bits content_after(const struct mp_slice *slice, size_t step,
                                    enum mp_value_source values)
{
    const struct mp_mapped_instruction *site = &slice->steps[step].site;
    const struct mp_instruction *instruction = site->instruction;
    size_t size = instruction->memory.size_bytes;
    struct mp_bits address = mp_emulator_address(&slice->after[step + 1], site);
    if (!instruction->memory.direction || size > 8 || !mp_bits_are_known(address))
        return (struct mp_bits){0};
    uint64_t value = 0;
    /* The word at the thread pointer points to itself. */
    if (instruction->memory.addressing == MP_ADDRESSING_THREAD &&
        address.value == slice->code->snapshot->thread_pointer)
        return address;
    if (read_stack_after(slice, step, address.value, size, &value))
        return mp_bits_of(value);
    bool is_wanted = instruction->result.kind == MP_OPERAND_REGISTER &&
                     !mp_bits_are_known(slice->after[step].registers[instruction->result.number]);
    if (is_wanted && values >= MP_VALUES_FROM_FILE &&
        mp_sample_code_read_constant(slice->code, address.value, size, &value))
        return mp_bits_of(value);
    if (is_wanted && values >= MP_VALUES_FROM_PROCESS &&
        mp_sample_code_read_later(slice->code, address.value, size, &value))
        return mp_bits_of(value);
    return (struct mp_bits){0};
}

static bool branch_is_possible(const struct mp_emulator *state, const struct mp_step *step)
{
    if (step->site.instruction->operation != MP_OP_JUMP_IF)
        return true;
    struct mp_bits taken = mp_emulator_condition(state, &step->site);
    return !mp_bits_are_known(taken) || taken.value == step->branched;
}

/* Both passes return false on a contradiction. */
static bool deduce_backwards(struct mp_slice *slice)
{
    for (size_t i = 0; i < slice->length; i++) {
        const struct mp_mapped_instruction *site = &slice->steps[i].site;
        struct mp_emulator *before = &slice->after[i + 1];
        /* The first round finds the registers that the second needs for the operand's address. */
        if (!mp_emulator_undo(before, site, &slice->after[i], (struct mp_bits){0}) ||
            !branch_is_possible(before, &slice->steps[i]))
            return false;
        struct mp_bits content = content_after(slice, i, MP_VALUES_FROM_STACK);
        if (content.known && !mp_emulator_undo(before, site, &slice->after[i], content))
            return false;
    }
    return true;
}

static bool deduce_forwards(struct mp_slice *slice, enum mp_value_source values)
{
    bool consistent = true;
    for (size_t i = slice->length; i-- > 0;) {
        const struct mp_mapped_instruction *site = &slice->steps[i].site;
        struct mp_emulator state = slice->after[i + 1];
        bool only_loads = site->instruction->memory.direction == MP_DIRECTION_LOAD;
        mp_emulator_run(&state, site,
                        only_loads ? content_after(slice, i, values) : (struct mp_bits){0});
        if (!mp_emulator_learn(&slice->after[i], &state) ||
            !branch_is_possible(&state, &slice->steps[i]))
            consistent = false;
    }
    return consistent;
}

bool mp_slice_deduce(struct mp_slice *slice)
{
    mp_emulator_from_sample(&slice->after[0], slice->code->snapshot);
    memset(&slice->after[1], 0, slice->length * sizeof slice->after[0]);
    return deduce_backwards(slice) && deduce_forwards(slice, MP_VALUES_FROM_STACK);
}

bool mp_slice_follow(struct mp_slice *slice, struct mp_sample_code *code,
                     const struct mp_step *last)
{
    slice->code = code;
    slice->steps[0] = *last;
    slice->length = 1;
    mp_emulator_from_sample(&slice->after[0], code->snapshot);
    if (!branch_is_possible(&slice->after[0], last))
        return false;
    while (
        slice->length < FOLLOWED_STEPS &&
        mp_mapped_only_way_in(&slice->steps[slice->length - 1].site, &slice->steps[slice->length]))
        slice->length++;
    return mp_slice_deduce(slice);
}

struct mp_bits mp_slice_address(struct mp_slice *slice, size_t step, enum mp_value_source values)
{
    const struct mp_mapped_instruction *site = &slice->steps[step].site;
    if (!mp_bits_are_known(mp_emulator_address(&slice->after[step + 1], site))) {
        deduce_backwards(slice);
        deduce_forwards(slice, values);
    }
    return mp_emulator_address(&slice->after[step + 1], site);
}

const struct mp_instruction *mp_slice_writer(const struct mp_slice *slice, size_t step, int number)
{
    for (size_t i = step + 1; i < slice->length; i++)
        if (slice->steps[i].site.instruction->written_registers >> number & 1)
            return slice->steps[i].site.instruction;
    return NULL;
}
