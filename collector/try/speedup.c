#include "try/speedup.h"

#include "util/doubles.h"
#include "util/student.h"

#include <math.h>
#include <stdlib.h>

enum { ROUNDS_PER_TRIMMED = 6, LEAST_ROUNDS_FOR_A_LOOK = 3 };

/* Any change to a program's layout moves its time by about this much. */
static const double least_difference = 1.01;

double mp_median(const double *values, size_t count)
{
    if (count == 0)
        return NAN;
    g_autofree double *sorted = g_memdup2(values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, mp_compare_doubles);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

/* A trimmed mean with Tukey and McLaughlin's error, since on a shared machine a few runs are far
 * slower than the rest. */
struct mp_speedup mp_speedup_of(const double *ratios, size_t count)
{
    if (count < 2)
        return (struct mp_speedup){.rounds = count};
    g_autofree double *logs = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        logs[i] = log(ratios[i]);
    qsort(logs, count, sizeof *logs, mp_compare_doubles);
    size_t cut = count / ROUNDS_PER_TRIMMED;
    double kept = (double)(count - 2 * cut), sum = 0, clamped_sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        size_t nearest_kept = CLAMP(i, cut, count - 1 - cut);
        sum += nearest_kept == i ? logs[i] : 0;
        clamped_sum += logs[i] = logs[nearest_kept];
    }
    for (size_t i = 0; i < count; i++)
        squares += pow(logs[i] - clamped_sum / (double)count, 2);
    return (struct mp_speedup){count, sum / kept, sqrt(squares / (kept * (kept - 1))), kept - 1};
}

static double margin(const struct mp_speedup *speedup, double confidence)
{
    return speedup->rounds < 2
               ? INFINITY
               : mp_student_quantile(1 - confidence, speedup->degrees) * speedup->error;
}

double mp_speedup_low(const struct mp_speedup *speedup, double confidence)
{
    return exp(speedup->mean - margin(speedup, confidence));
}

double mp_speedup_high(const struct mp_speedup *speedup, double confidence)
{
    return exp(speedup->mean + margin(speedup, confidence));
}

enum mp_trial_verdict mp_speedup_verdict(const struct mp_speedup *speedup)
{
    if (fabs(speedup->mean) <= fmax(margin(speedup, 0.95), log(least_difference)))
        return MP_TRIAL_NO_DIFFERENCE;
    return speedup->mean > 0 ? MP_TRIAL_FASTER : MP_TRIAL_SLOWER;
}

/* A winner is confirmed anyway, but a loser's figures stand, so it takes more to stop for one. */
bool mp_speedup_is_plain_to_see(const struct mp_speedup *speedup)
{
    return speedup->rounds >= LEAST_ROUNDS_FOR_A_LOOK &&
           (mp_speedup_low(speedup, 0.99) > least_difference ||
            mp_speedup_high(speedup, 0.999) < least_difference);
}

/* One in five of the changes that do nothing gets through. */
bool mp_speedup_is_promising(const struct mp_speedup *speedup)
{
    return speedup->mean > log(least_difference) && mp_speedup_low(speedup, 0.6) > 1;
}

bool mp_speedup_is_open(const struct mp_speedup *speedup)
{
    const double useful_gain = 1.05;
    return speedup->rounds >= 2 && mp_speedup_high(speedup, 0.95) > useful_gain;
}

/* For an interval that reaches a fifth of the gain to each side. */
size_t mp_speedup_rounds_needed(const struct mp_speedup *speedup)
{
    const double usual_quantile = 2.1, most = 1e6;
    double wanted_margin = fmax(fabs(speedup->mean) / 5, log(least_difference));
    double shortfall = usual_quantile * speedup->error / wanted_margin;
    return (size_t)fmin(ceil((double)speedup->rounds * shortfall * shortfall), most);
}
