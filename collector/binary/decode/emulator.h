/* emulator.h: runs single instructions, forwards or backwards, on partly known registers.
 * It has no memory: the caller says what an instruction loads. A state is a plain value. */
#pragma once

#include "binary/decode/known_bits.h"
#include "binary/decode/mapped_code.h"

struct mp_emulator {
    struct mp_bits registers[MP_PC];
    struct mp_bits flags;
    struct mp_bits thread_pointer;
};

void mp_emulator_from_sample(struct mp_emulator *state, const struct mp_snapshot *snapshot);
/* Adds what the other state knows. False if the two contradict each other. */
bool mp_emulator_learn(struct mp_emulator *state, const struct mp_emulator *other);
void mp_emulator_forget(struct mp_emulator *state, uint64_t registers, uint64_t flags);

/* Each of these takes the state as it is before the site's instruction. */
struct mp_bits mp_emulator_address(const struct mp_emulator *state,
                                   const struct mp_mapped_instruction *site);
struct mp_bits mp_emulator_operand(const struct mp_emulator *state,
                                   const struct mp_mapped_instruction *site,
                                   struct mp_operand operand, struct mp_bits loaded);
/* One or zero, or not known. */
struct mp_bits mp_emulator_condition(const struct mp_emulator *state,
                                     const struct mp_mapped_instruction *site);
/* Returns the value that the instruction stores, if it does. A call only pushes. */
struct mp_bits mp_emulator_run(struct mp_emulator *state, const struct mp_mapped_instruction *site,
                               struct mp_bits loaded);

/* Adds to *before what follows from the state after the instruction, and from the content of its
 * memory operand then. False if that contradicts what was known. */
bool mp_emulator_undo(struct mp_emulator *before, const struct mp_mapped_instruction *site,
                      const struct mp_emulator *after, struct mp_bits memory);
