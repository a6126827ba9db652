/* reorder.h: puts nearly ordered samples in time order. Processes interleave only a little in a
 * capture, so a window does in one pass what would otherwise take a sort of the whole table. */
#ifndef MP_REORDER_H
#define MP_REORDER_H

#include "report/query/scan.h"

enum { MP_DISORDER_STRIDE = 1024, MP_DISORDER_STRIDES = 128 };

/* Measures how wide the window must be. Starts zeroed. */
struct mp_disorder {
    uint64_t window; /* 0 for samples in order; UINT64_MAX where none would do */
    uint64_t count, latest_ns;
    uint64_t latest_before[MP_DISORDER_STRIDES]; /* a ring: latest_ns as each stride began */
};
void mp_disorder_note(struct mp_disorder *disorder, uint64_t time_ns);

/* mp_scan_run, in time order. The disorder is that of all samples in the scan's table. */
bool mp_reorder_scan(const struct mp_profile *profile, struct mp_scan scan,
                     const struct mp_disorder *disorder, mp_sample_visitor *visit, void *context,
                     struct mp_error *err);

#endif
