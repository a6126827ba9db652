/* backward_slice.h: the last few instructions before a sample, and the registers between them.
 * Given the very last one, the trail reaches back for as long as there is only one way in. */
#ifndef MP_BACKWARD_SLICE_H
#define MP_BACKWARD_SLICE_H

#include "binary/decode/emulator.h"

enum { MP_SLICE_STEPS = 16 };

/* Where the values that the trail's instructions loaded may come from. */
enum mp_evidence {
    MP_EVIDENCE_SAMPLE,    /* the stack copy */
    MP_EVIDENCE_CONSTANTS, /* and the image's read-only data */
    MP_EVIDENCE_LATER,     /* and the live process, which has moved on: no longer exact */
};

/* Latest first. after[i] is the state after steps[i], so after[i + 1] is the state before it. */
struct mp_slice {
    struct mp_sample_code *inquiry;
    size_t length;
    struct mp_step steps[MP_SLICE_STEPS];
    struct mp_emulator after[MP_SLICE_STEPS + 1];
};

/* False if the sampled registers and flags show that this cannot have been the last step. */
bool mp_slice_follow(struct mp_slice *trail, struct mp_sample_code *inquiry,
                     const struct mp_step *last);
/* The address that a step accessed, as far as the evidence goes. */
struct mp_bits mp_slice_address(struct mp_slice *trail, size_t step, enum mp_evidence evidence);
/* The latest instruction before a step that wrote a register; NULL if none did. */
const struct mp_instruction *mp_slice_writer(const struct mp_slice *trail, size_t step, int number);

#endif
