/* reorder.h: puts nearly ordered samples in time order. The processes in a capture are only a
 * little out of step, so a sliding window can replace a sort of the whole table. The window lasts
 * for one scan. Use from one thread. */
#pragma once

#include "report/query/scan.h"

enum { MP_DISORDER_STRIDE = 1024, MP_DISORDER_STRIDES = 128 };

/* Measures how wide the window must be. Starts zeroed. */
struct mp_disorder {
    uint64_t window; /* 0 for samples in order; UINT64_MAX where none would do */
    uint64_t count, latest_ns;
    uint64_t latest_before[MP_DISORDER_STRIDES]; /* a ring: latest_ns as each stride began */
};
void mp_disorder_note(struct mp_disorder *disorder, uint64_t time_ns);

/* mp_scan_run, in time order. The scan must read the time. The disorder must have been measured
 * over all the samples in its table. */
bool mp_reorder_scan(const struct mp_profile *profile, struct mp_scan scan,
                     const struct mp_disorder *disorder, mp_sample_visitor *visit, void *context,
                     struct mp_error *err);
