/* latency_curve.h: how large and how slow a machine's caches are. The figures are measured, since
 * the sizes that a VM reports are the host's, of which it may get a small part. Plain values. */
#pragma once

#include "util/access.h"

enum { MP_CURVE_LINE_BYTES = 64 };
enum mp_depth { MP_IN_L1, MP_IN_L2, MP_IN_L3, MP_IN_DRAM, MP_DEPTHS };

struct mp_curve_point {
    uint64_t bytes;
    double latency_ns; /* of a dependent load from a random line among so many bytes */
    double line_ns;    /* for each line of a sweep over them */
};

struct mp_latency_curve {
    double cycle_ns;
    double fault_ns;                         /* for the first touch of a small page */
    struct mp_curve_point levels[MP_DEPTHS]; /* bytes is the most that it holds; 0 for DRAM */
};

/* A server of the 2020s, for captures without a measurement. */
extern const struct mp_latency_curve mp_typical_curve;
extern const enum mp_level mp_level_at_depth[MP_DEPTHS];

/* Beyond the latency of L1. */
static inline double mp_curve_extra_ns(const struct mp_latency_curve *curve, enum mp_depth depth)
{
    return curve->levels[depth].latency_ns - curve->levels[MP_IN_L1].latency_ns;
}

/* The level whose extra latency is nearest. */
enum mp_depth mp_curve_depth(const struct mp_latency_curve *curve, double extra_ns);
