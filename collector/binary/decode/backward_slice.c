#include "binary/decode/backward_slice.h"

static bool may_overwrite(const struct mp_slice *trail, size_t step, uint64_t address, size_t size)
{
    const struct mp_mapped_instruction *site = &trail->steps[step].site;
    const struct mp_instruction *instruction = site->instruction;
    /* These store somewhere other than at their memory operand, or at more than it. */
    if (instruction->operation == MP_OP_STRING || instruction->operation == MP_OP_SYSTEM_CALL ||
        (instruction->left.kind == MP_OPERAND_MEMORY &&
         (instruction->operation == MP_OP_PUSH || instruction->operation == MP_OP_CALL)))
        return true;
    if (!(instruction->memory.direction & MP_DIRECTION_STORE))
        return false;
    struct mp_bits stored = mp_emulator_address(&trail->after[step + 1], site);
    return !mp_bits_are_known(stored) || (stored.value < address + size &&
                                          address < stored.value + instruction->memory.size_bytes);
}

static bool read_stack_after(const struct mp_slice *trail, size_t step, uint64_t address,
                             size_t size, uint64_t *value)
{
    if (!mp_snapshot_read_stack(trail->inquiry->snapshot, address, value, size))
        return false;
    for (size_t later = 0; later < step; later++)
        if (may_overwrite(trail, later, address, size))
            return false;
    return true;
}

/* What a step's memory operand held just after it. */
static struct mp_bits content_after(const struct mp_slice *trail, size_t step,
                                    enum mp_evidence evidence)
{
    const struct mp_mapped_instruction *site = &trail->steps[step].site;
    const struct mp_instruction *instruction = site->instruction;
    size_t size = instruction->memory.size_bytes;
    struct mp_bits address = mp_emulator_address(&trail->after[step + 1], site);
    if (!instruction->memory.direction || size > 8 || !mp_bits_are_known(address))
        return (struct mp_bits){0};
    uint64_t value = 0;
    /* The ABI has the word at the thread pointer point to itself. */
    if (instruction->memory.addressing == MP_ADDRESSING_THREAD &&
        address.value == trail->inquiry->snapshot->thread_pointer)
        return address;
    if (read_stack_after(trail, step, address.value, size, &value))
        return mp_bits_of(value);
    bool is_wanted = instruction->result.kind == MP_OPERAND_REGISTER &&
                     !mp_bits_are_known(trail->after[step].registers[instruction->result.number]);
    if (is_wanted && evidence >= MP_EVIDENCE_CONSTANTS &&
        mp_sample_code_read_constant(trail->inquiry, address.value, size, &value))
        return mp_bits_of(value);
    if (is_wanted && evidence >= MP_EVIDENCE_LATER &&
        mp_sample_code_read_later(trail->inquiry, address.value, size, &value))
        return mp_bits_of(value);
    return (struct mp_bits){0};
}

static bool branch_is_possible(const struct mp_emulator *machine, const struct mp_step *step)
{
    if (step->site.instruction->operation != MP_OP_JUMP_IF)
        return true;
    struct mp_bits taken = mp_emulator_condition(machine, &step->site);
    return !mp_bits_are_known(taken) || taken.value == step->branched;
}

/* Both passes return false on a contradiction. */
static bool deduce_backwards(struct mp_slice *trail)
{
    for (size_t i = 0; i < trail->length; i++) {
        const struct mp_mapped_instruction *site = &trail->steps[i].site;
        struct mp_emulator *before = &trail->after[i + 1];
        /* The first round finds the registers that the second needs for the operand's address. */
        if (!mp_emulator_undo(before, site, &trail->after[i], (struct mp_bits){0}) ||
            !branch_is_possible(before, &trail->steps[i]))
            return false;
        struct mp_bits content = content_after(trail, i, MP_EVIDENCE_SAMPLE);
        if (content.known && !mp_emulator_undo(before, site, &trail->after[i], content))
            return false;
    }
    return true;
}

static bool deduce_forwards(struct mp_slice *trail, enum mp_evidence evidence)
{
    bool sound = true;
    for (size_t i = trail->length; i-- > 0;) {
        const struct mp_mapped_instruction *site = &trail->steps[i].site;
        struct mp_emulator machine = trail->after[i + 1];
        bool only_loads = site->instruction->memory.direction == MP_DIRECTION_LOAD;
        mp_emulator_run(&machine, site,
                        only_loads ? content_after(trail, i, evidence) : (struct mp_bits){0});
        if (!mp_emulator_learn(&trail->after[i], &machine) ||
            !branch_is_possible(&machine, &trail->steps[i]))
            sound = false;
    }
    return sound;
}

bool mp_slice_follow(struct mp_slice *trail, struct mp_sample_code *inquiry,
                     const struct mp_step *last)
{
    trail->inquiry = inquiry;
    trail->steps[0] = *last;
    trail->length = 1;
    mp_emulator_from_sample(&trail->after[0], inquiry->snapshot);
    if (!branch_is_possible(&trail->after[0], last))
        return false;
    while (
        trail->length < MP_SLICE_STEPS &&
        mp_mapped_only_way_in(&trail->steps[trail->length - 1].site, &trail->steps[trail->length]))
        trail->length++;
    memset(&trail->after[1], 0, trail->length * sizeof trail->after[0]);
    return deduce_backwards(trail) && deduce_forwards(trail, MP_EVIDENCE_SAMPLE);
}

struct mp_bits mp_slice_address(struct mp_slice *trail, size_t step, enum mp_evidence evidence)
{
    const struct mp_mapped_instruction *site = &trail->steps[step].site;
    if (!mp_bits_are_known(mp_emulator_address(&trail->after[step + 1], site))) {
        deduce_backwards(trail);
        deduce_forwards(trail, evidence);
    }
    return mp_emulator_address(&trail->after[step + 1], site);
}

const struct mp_instruction *mp_slice_writer(const struct mp_slice *trail, size_t step, int number)
{
    for (size_t i = step + 1; i < trail->length; i++)
        if (trail->steps[i].site.instruction->written_registers >> number & 1)
            return trail->steps[i].site.instruction;
    return NULL;
}
