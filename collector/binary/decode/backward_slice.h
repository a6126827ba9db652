/* backward_slice.h: the last few instructions before a sample, and the registers between them.
 * From the last instruction, a slice reaches back for as long as there is only one way in.
 * It borrows its mp_sample_code. Use from one thread at a time. */
#pragma once

#include "binary/decode/emulator.h"

enum { MP_SLICE_STEPS = 64 };

/* Where the values that the slice's instructions loaded may come from. */
enum mp_value_source {
    MP_VALUES_FROM_STACK,   /* the stack copy */
    MP_VALUES_FROM_FILE,    /* and the image's read-only data */
    MP_VALUES_FROM_PROCESS, /* and the live process, which has moved on: no longer exact */
};

/* Latest first. after[i] is the state after steps[i], so after[i + 1] is the state before it. */
struct mp_slice {
    struct mp_sample_code *code;
    size_t length;
    struct mp_step steps[MP_SLICE_STEPS];
    struct mp_emulator after[MP_SLICE_STEPS + 1];
};

/* False if the sampled registers and flags show that this cannot have been the last step. */
bool mp_slice_follow(struct mp_slice *slice, struct mp_sample_code *code,
                     const struct mp_step *last);
/* For a slice whose code, steps and length the caller has set: works out the states afresh. False
 * if the sample shows that the thread did not take these steps. */
bool mp_slice_deduce(struct mp_slice *slice);
/* The address that a step accessed, as far as those values tell it. */
struct mp_bits mp_slice_address(struct mp_slice *slice, size_t step, enum mp_value_source values);
/* The latest instruction before a step that wrote a register; NULL if none did. */
const struct mp_instruction *mp_slice_writer(const struct mp_slice *slice, size_t step, int number);
