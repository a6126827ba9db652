#include "report/query/unsampled.h"

#include <math.h>

enum { NOISE_DEVIATIONS = 3, NOISE_TICKS = 3, NOISE_PERCENT = 2 };

static double fact(const struct mp_profile *profile, const char *key)
{
    return (double)mp_profile_number(profile, key, 0);
}

uint64_t mp_unsampled_count(const struct mp_profile *profile, uint64_t samples)
{
    double due_ns = fact(profile, "sampling_user_ns"), frequency_hz = fact(profile, "frequency_hz");
    if (due_ns <= 0 || frequency_hz <= 0)
        return 0;
    double interval_ns = 1e9 / frequency_hz, tick_ns = fact(profile, "tick_ns");
    double gap_ns = due_ns - ((double)samples + fact(profile, "own_samples")) * interval_ns;
    /* The kernel divides CPU time into user and system time by where its ticks fall, and so do the
     * samples. Each is a binomial draw. */
    double system_ns = fact(profile, "system_ns");
    double system_share = system_ns / MAX(system_ns + fact(profile, "user_ns"), 1);
    double deviation_ns = sqrt(MAX((tick_ns + interval_ns) * due_ns * system_share, 0));
    double noise_ns = MAX(NOISE_DEVIATIONS * deviation_ns, due_ns * NOISE_PERCENT / 100) +
                      NOISE_TICKS * MAX(tick_ns, interval_ns);
    return gap_ns > MAX(noise_ns, 0) ? (uint64_t)MIN(gap_ns / interval_ns, UINT32_MAX) : 0;
}
