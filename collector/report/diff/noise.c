/* noise.c: a change is significant if it passes two tests, each at 99% confidence: one against
 * sampling error, and one against the spread between the runs of a side. */
#include "report/diff/noise.h"

#include "util/student.h"

#include <glib.h>
#include <math.h>

static const double false_alarm_rate = 0.01;

/* The two-sided quantile of the normal distribution: |z| exceeds it with this probability. */
static double normal_quantile(double probability)
{
    double low = 0, high = 10;
    while (high - low > 1e-3) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) > probability ? &low : &high) = middle;
    }
    return high;
}

/* Models "no change" as a Poisson process with the same rate in all runs. The weight of one more
 * sample is added, because the normal approximation is poor for small counts. */
static double sampling_noise(const struct mp_runs *runs, const struct mp_weight_sum *sums,
                             size_t comparisons)
{
    double weight = 0, squares = 0, exposure = 0, leverage = 0, largest_step = 0;
    for (size_t i = 0; i < runs->count[MP_BEFORE] + runs->count[MP_AFTER]; i++) {
        double side_runs = runs->count[i < runs->count[MP_BEFORE] ? MP_BEFORE : MP_AFTER];
        weight += sums[i].weight;
        squares += sums[i].squares;
        exposure += 1 / runs->scales[i];
        leverage += runs->scales[i] / (side_runs * side_runs);
        largest_step = MAX(largest_step, runs->scales[i] / side_runs);
    }
    if (squares == 0)
        return 0;
    return normal_quantile(false_alarm_rate / comparisons) * sqrt(squares / exposure * leverage) +
           largest_step * squares / weight;
}

/* Welch's test. A side with one run is taken to vary as much as the other. */
static double run_noise(const size_t *count, const double *variance)
{
    if (variance[MP_BEFORE] + variance[MP_AFTER] == 0)
        return 0;
    double runs[MP_SIDES] = {count[MP_BEFORE], count[MP_AFTER]};
    if (MIN(count[MP_BEFORE], count[MP_AFTER]) == 1)
        return mp_student_quantile(false_alarm_rate, runs[MP_BEFORE] + runs[MP_AFTER] - 2) *
               sqrt((variance[MP_BEFORE] + variance[MP_AFTER]) *
                    (1 / runs[MP_BEFORE] + 1 / runs[MP_AFTER]));
    double sum = 0, uncertainty = 0;
    for (int side = 0; side < MP_SIDES; side++) {
        double of_mean = variance[side] / runs[side];
        sum += of_mean;
        uncertainty += of_mean * of_mean / (runs[side] - 1);
    }
    return mp_student_quantile(false_alarm_rate, sum * sum / uncertainty) * sqrt(sum);
}

struct mp_change mp_change_estimate(const struct mp_runs *runs, const struct mp_weight_sum *sums,
                                    size_t comparisons)
{
    struct mp_change change = {0};
    double variance[MP_SIDES] = {0};
    for (size_t side = 0, first = 0; side < MP_SIDES; first += runs->count[side++]) {
        size_t count = runs->count[side];
        for (size_t i = first; i < first + count; i++)
            change.mean[side] += sums[i].weight * runs->scales[i];
        change.mean[side] /= count;
        for (size_t i = first; count > 1 && i < first + count; i++)
            variance[side] +=
                pow(sums[i].weight * runs->scales[i] - change.mean[side], 2) / (count - 1);
    }
    change.noise = fmax(sampling_noise(runs, sums, comparisons), run_noise(runs->count, variance));
    return change;
}
