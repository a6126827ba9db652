#include "record/timing/calibration.h"

#include <criterion/criterion.h>
#include <math.h>

/* Each level serves the part of the data that it has room for. */
static struct mp_latency_curve fit_machine(double l3_bytes)
{
    const double sizes[] = {48 << 10, 2 << 20, l3_bytes, INFINITY}, latencies[] = {1.5, 5, 25, 120};
    struct mp_curve_point points[32];
    unsigned count = 0;
    for (uint64_t bytes = 16 << 10; bytes <= 64 << 20; bytes += bytes / (count % 2 ? 2 : 3)) {
        double served = 0, ns = 0;
        for (int level = 0; level < MP_DEPTHS; level++) {
            double share = fmax(fmin(sizes[level] / (double)bytes, 1) - served, 0);
            ns += share * latencies[level];
            served += share;
        }
        points[count++] = (struct mp_curve_point){bytes, ns, ns / 20};
    }
    struct mp_latency_curve curve;
    mp_calibration_fit(&curve, points, count, (struct mp_curve_point){0, 120, 6});
    return curve;
}

Test(calibration, finds_the_levels_in_a_curve)
{
    struct mp_latency_curve curve = fit_machine(16 << 20);
    cr_assert_eq(curve.levels[MP_IN_L1].bytes, 48 << 10);
    cr_assert_eq(curve.levels[MP_IN_L2].bytes, 2 << 20);
    cr_assert(curve.levels[MP_IN_L3].bytes >= 16 << 20 && curve.levels[MP_IN_L3].bytes <= 24 << 20);
    cr_assert_eq(mp_curve_depth(&curve, 20), MP_IN_L3);
    cr_assert_eq(mp_curve_depth(&curve, 90), MP_IN_DRAM);
    cr_assert_eq(fit_machine(300 << 20).levels[MP_IN_L3].bytes, 64 << 20);
}

Test(calibration, this_machines_dram_is_slower_than_its_caches)
{
    struct mp_latency_curve curve;
    cr_assert(mp_calibrate(&curve, 16 << 20));
    cr_assert_leq(curve.levels[MP_IN_L3].bytes, 4 << 20);
    cr_assert(mp_calibrate(&curve, 0));
    cr_assert_gt(curve.levels[MP_IN_DRAM].latency_ns, 2 * curve.levels[MP_IN_L2].latency_ns);
    cr_assert(curve.levels[MP_IN_L1].bytes <= curve.levels[MP_IN_L3].bytes && curve.fault_ns > 0);
}
