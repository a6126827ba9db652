/* run_ahead.h: follows a loop on from a sample to the next execution of one of its accesses. */
#ifndef MP_RUN_AHEAD_H
#define MP_RUN_AHEAD_H

#include "binary/decode/emulator.h"

struct mp_forecast {
    uint64_t address;
    struct mp_machine machine; /* just before that execution */
    bool is_certain;           /* no branch was guessed, and nothing read from the live process */
};

/* False if the access does not come round again soon, or its address then is not a valid one. */
bool mp_forecast(struct mp_inquiry *inquiry, const struct mp_site *sampled,
                 const struct mp_site *access, struct mp_forecast *forecast);
/* The execution after a forecast one. */
bool mp_forecast_again(struct mp_inquiry *inquiry, const struct mp_site *access,
                       const struct mp_forecast *last, struct mp_forecast *forecast);

#endif
