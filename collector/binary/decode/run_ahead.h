/* run_ahead.h: emulates forwards from a sample, to see what runs next. Keeps no state. */
#pragma once

#include "binary/decode/emulator.h"

struct mp_run_ahead {
    uint64_t address;
    struct mp_emulator state; /* just before that execution */
    bool is_certain;          /* no branch was guessed, and nothing read from the live process */
};

/* Finds the next execution of an access. False if that is not soon, or has no valid address. */
bool mp_run_ahead(struct mp_sample_code *code, const struct mp_mapped_instruction *sampled,
                  const struct mp_mapped_instruction *access, struct mp_run_ahead *result);
/* The execution after the one that was found last. */
bool mp_run_ahead_again(struct mp_sample_code *code, const struct mp_mapped_instruction *access,
                        const struct mp_run_ahead *last, struct mp_run_ahead *result);

/* How the access's address moves over its next few executions: sets the shape's pattern and stride,
 * unless they are too far apart. */
void mp_run_ahead_pattern(struct mp_sample_code *code, const struct mp_mapped_instruction *sampled,
                          const struct mp_mapped_instruction *access,
                          struct mp_access_shape *shape);

/* Runs on from the sample with its registers alone, and returns the run-time address of the first
 * access, pause or undecided branch. That tells a round of a spin-wait from a first look that finds
 * nothing to wait for. 0 unless a conditional jump was decided on the way, or ran last. */
uint64_t mp_look_ahead(const struct mp_snapshot *snapshot,
                       const struct mp_mapped_instruction *sampled, bool follows_branch);
