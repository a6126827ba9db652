/* calibration.h: measures this machine's latency curve. Keeps no state. */
#pragma once

#include "capture/latency_curve.h"

/* Takes a few tens of milliseconds, and up to 64 MiB. False if there is no memory for it. */
bool mp_calibrate(struct mp_latency_curve *curve);
/* Finds the levels among at least one point. Sizes grow by a half and a third in turn. */
void mp_calibration_fit(struct mp_latency_curve *curve, const struct mp_curve_point *points,
                        unsigned count, struct mp_curve_point dram);
