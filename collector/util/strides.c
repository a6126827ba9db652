#include "util/strides.h"

enum { MOST_COPIES = 16 };

int64_t mp_stride_before_unrolling(int64_t stride, uint64_t own, const uint64_t *addresses,
                                   size_t count)
{
    uint64_t bytes = mp_stride_bytes(stride);
    for (unsigned copies = count < MOST_COPIES ? count : MOST_COPIES; copies > 1; copies--) {
        uint64_t step = bytes / copies, found = 0;
        if (bytes % copies || step <= MP_STRIDE_LINE_BYTES)
            continue;
        for (size_t i = 0; i < count; i++) {
            /* Another array may lie a multiple of the step away, but not so near. */
            uint64_t distance = addresses[i] - own + 2 * bytes;
            if (distance <= 4 * bytes && distance % step == 0)
                found |= 1U << distance / step % copies;
        }
        if (found == (1U << copies) - 1)
            return stride / copies;
    }
    return stride;
}
