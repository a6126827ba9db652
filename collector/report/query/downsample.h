/* downsample.h: brings captures to one sampling rate as they are merged. A sample has no weight, so
 * the faster captures give up a fair part of theirs. */
#ifndef MP_DOWNSAMPLE_H
#define MP_DOWNSAMPLE_H

#include "capture/reader.h"

#include <stdint.h>

/* Each is 0 where the capture does not tell. */
struct mp_rates {
    int64_t frequency_hz, period, fault_period;
};

/* Starts zeroed. */
struct mp_thinning {
    struct mp_rates slowest;
    char *words; /* for the slowest main rate; the caller frees them */
    /* What the merged capture had before the latest copy. */
    int64_t last_sample, last_first_touch, lost_samples;
};

/* Call for every capture before the first is copied. */
bool mp_thinning_survey(struct mp_thinning *thinning, const char *path, struct mp_error *err);
/* Call after each copy, while the merged meta table holds that capture's header alone. */
bool mp_thinning_apply(struct mp_thinning *thinning, struct mp_reader *merged,
                       struct mp_error *err);

#endif
