/* strides.h: the arithmetic of walks with a constant stride. Keeps no state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MP_STRIDE_LINE_BYTES = 64, MP_STRIDE_PAGE_BYTES = 4096 };

static inline uint64_t mp_stride_bytes(int64_t stride)
{
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

/* The walk falls into one in so many of a cache's sets. Only the offset in the page counts: the
 * rest of a physical address is as good as random. */
static inline uint64_t mp_stride_crowding(int64_t stride)
{
    uint64_t bits = mp_stride_bytes(stride) | MP_STRIDE_PAGE_BYTES, power = bits & -bits;
    return power > MP_STRIDE_LINE_BYTES ? power / MP_STRIDE_LINE_BYTES : 1;
}

/* In an unrolled loop, each of several instructions takes several steps at once. Returns the single
 * step, if that is longer than a line. addresses are of all the instructions with this stride. */
int64_t mp_stride_before_unrolling(int64_t stride, uint64_t own, const uint64_t *addresses,
                                   size_t count);
