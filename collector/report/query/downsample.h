/* downsample.h: brings captures to one sampling rate as they are merged. All samples count the
 * same, so a capture with a higher rate loses an evenly spread part of its samples.
 * Use from one thread. */
#pragma once

#include "capture/reader.h"

#include <stdint.h>

/* Each is 0 where the capture does not tell. */
struct mp_rates {
    int64_t frequency_hz, period, fault_period;
};

/* Starts zeroed. */
struct mp_downsampling {
    struct mp_rates slowest;
    char *rate_text; /* describes the slowest main rate; the caller frees it */
    /* What the merged capture had before the latest copy. */
    int64_t last_sample, last_first_touch, lost_samples;
};

/* Call for every capture before the first is copied. */
bool mp_downsample_add_rates(struct mp_downsampling *downsampling, const char *path,
                             struct mp_error *err);
/* Call after each copy, while the merged meta table holds that capture's header alone. */
bool mp_downsample_apply(struct mp_downsampling *downsampling, struct mp_reader *merged,
                         struct mp_error *err);
