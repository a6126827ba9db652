#include "binary/decode/spin_check.h"

#include "binary/decode/emulator.h"

enum { MOST_STEPS = 8 };

/* The link address of the next instruction; 0 where the outlook ends. */
static uint64_t successor(const struct mp_emulator *machine,
                          const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *instruction = site->instruction;
    if (instruction->memory.direction || instruction->pauses)
        return 0;
    if (instruction->operation == MP_OP_JUMP)
        return instruction->target;
    if (instruction->operation != MP_OP_JUMP_IF)
        return instruction->operation < MP_OP_STRING ? mp_instruction_end(instruction) : 0;
    struct mp_bits taken = mp_emulator_condition(machine, site);
    if (!mp_bits_are_known(taken))
        return 0;
    return taken.value ? instruction->target : mp_instruction_end(instruction);
}

uint64_t mp_spin_check(const struct mp_snapshot *snapshot,
                       const struct mp_mapped_instruction *sampled, bool follows_branch)
{
    struct mp_emulator machine;
    struct mp_mapped_instruction site = *sampled;
    bool is_decided = follows_branch;
    mp_emulator_from_sample(&machine, snapshot);
    for (int step = 0; step < MOST_STEPS; step++) {
        const struct mp_instruction *next =
            mp_control_flow_at(site.function, successor(&machine, &site));
        if (!next)
            break;
        is_decided |= site.instruction->operation == MP_OP_JUMP_IF;
        mp_emulator_run(&machine, &site, (struct mp_bits){0});
        site.instruction = next;
    }
    return is_decided ? mp_mapped_address(&site) : 0;
}
