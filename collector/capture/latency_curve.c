#include "capture/latency_curve.h"

const struct mp_latency_curve mp_typical_curve = {
    .cycle_ns = 0.33,
    .fault_ns = 1000,
    .levels = {{32 << 10, 1.6, 0.3}, {1 << 20, 4.6, 0.7}, {32 << 20, 18, 1.8}, {0, 110, 4.5}},
};

const enum mp_level mp_level_at_depth[MP_DEPTHS] = {MP_LEVEL_L1, MP_LEVEL_L2, MP_LEVEL_L3,
                                                    MP_LEVEL_DRAM};

enum mp_depth mp_curve_depth(const struct mp_latency_curve *curve, double extra_ns)
{
    enum mp_depth depth = MP_IN_L1;
    while (depth < MP_IN_DRAM &&
           2 * extra_ns > mp_curve_extra_ns(curve, depth) + mp_curve_extra_ns(curve, depth + 1))
        depth++;
    return depth;
}
