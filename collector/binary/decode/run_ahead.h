/* run_ahead.h: follows a loop on from a sample to the next execution of one of its accesses. */
#ifndef MP_RUN_AHEAD_H
#define MP_RUN_AHEAD_H

#include "binary/decode/emulator.h"

struct mp_run_ahead {
    uint64_t address;
    struct mp_emulator machine; /* just before that execution */
    bool is_certain;            /* no branch was guessed, and nothing read from the live process */
};

/* False if the access does not come round again soon, or its address then is not a valid one. */
bool mp_run_ahead(struct mp_sample_code *inquiry, const struct mp_mapped_instruction *sampled,
                  const struct mp_mapped_instruction *access, struct mp_run_ahead *forecast);
/* The execution after a forecast one. */
bool mp_run_ahead_again(struct mp_sample_code *inquiry, const struct mp_mapped_instruction *access,
                        const struct mp_run_ahead *last, struct mp_run_ahead *forecast);

#endif
