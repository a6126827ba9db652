/* emulator.h: runs single instructions, forwards or backwards, on partly known registers.
 * It has no memory: the caller says what an instruction loads. */
#ifndef MP_EMULATOR_H
#define MP_EMULATOR_H

#include "binary/decode/known_bits.h"
#include "binary/decode/mapped_code.h"

struct mp_machine {
    struct mp_bits registers[MP_RIP];
    struct mp_bits flags;
    struct mp_bits thread_pointer;
};

void mp_machine_from_sample(struct mp_machine *machine, const struct mp_snapshot *snapshot);
/* Adds what `news` knows. False if the two contradict each other. */
bool mp_machine_learn(struct mp_machine *machine, const struct mp_machine *news);
void mp_machine_forget(struct mp_machine *machine, unsigned registers, uint64_t flags);

/* Each of these takes the machine as it is before the site's instruction. */
struct mp_bits mp_machine_address(const struct mp_machine *machine, const struct mp_site *site);
struct mp_bits mp_machine_operand(const struct mp_machine *machine, const struct mp_site *site,
                                  struct mp_operand operand, struct mp_bits loaded);
/* One or zero, or not known. */
struct mp_bits mp_machine_condition(const struct mp_machine *machine, const struct mp_site *site);
/* Returns the value that the instruction stores, if it does. A call is entered. */
struct mp_bits mp_machine_run(struct mp_machine *machine, const struct mp_site *site,
                              struct mp_bits loaded);

/* Adds to *before what follows from the state after the instruction, and from the content of its
 * memory operand then. False if that contradicts what was known. */
bool mp_machine_undo(struct mp_machine *before, const struct mp_site *site,
                     const struct mp_machine *after, struct mp_bits memory);

#endif
