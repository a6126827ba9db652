/* calibration.h: measures this machine's latency curve. Keeps no state. */
#pragma once

#include "capture/latency_curve.h"

/* Takes 10 to 50 ms, and up to 64 MiB, or a quarter of max_memory_bytes unless that is 0. No cache
 * is found to be larger. False if there is no memory for it. */
bool mp_calibrate(struct mp_latency_curve *curve, uint64_t max_memory_bytes);
/* Finds the levels among at least one point. Sizes grow by a half and a third in turn. */
void mp_calibration_fit(struct mp_latency_curve *curve, const struct mp_curve_point *points,
                        unsigned count, struct mp_curve_point dram);
