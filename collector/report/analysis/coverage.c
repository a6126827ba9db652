#include "report/analysis/coverage.h"

#include "report/query/site_index.h"
#include "util/search.h"

#include <math.h>

enum {
    LINE_BYTES = 64,
    LEAST_DOUBLES = 10, /* which leave an error of about a third */
    RARE_FRACTION = 20, /* with fewer singles than one sample in so many, nearly all was seen */
};

/* Of the units of one size. Singles were seen once, and doubles twice. */
struct frequencies {
    double samples, seen, singles, doubles;
    double matching_pairs;
};

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static struct frequencies count_frequencies(const uint64_t *sorted, size_t count,
                                            uint32_t grain_bytes)
{
    struct frequencies frequencies = {.samples = (double)count};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && sorted[end] / grain_bytes == sorted[first] / grain_bytes)
            end++;
        double hits = (double)(end - first);
        frequencies.seen++;
        frequencies.singles += hits == 1;
        frequencies.doubles += hits == 2;
        frequencies.matching_pairs += hits * (hits - 1) / 2;
    }
    return frequencies;
}

static double all_pairs(const struct frequencies *frequencies)
{
    return frequencies->samples * (frequencies->samples - 1) / 2;
}

static bool is_saturated(const struct frequencies *frequencies)
{
    return frequencies->singles * RARE_FRACTION <= frequencies->samples;
}

static double estimate_units(const struct frequencies *frequencies)
{
    return frequencies->seen +
           frequencies->singles * (frequencies->singles - 1) / (2 * (frequencies->doubles + 1));
}

/* Under even use, one pair of samples in every `units` would match. Otherwise more do, and Chao's
 * estimate is too low, unless it has little to add to what was seen. */
static bool is_uneven(const struct frequencies *frequencies)
{
    double units = estimate_units(frequencies);
    return frequencies->matching_pairs * units > 2 * all_pairs(frequencies) &&
           units > 1.1 * frequencies->seen;
}

/* However uneven the use, two samples match with a chance of at least 1/units. The divisor is the
 * most matches that one could expect, at 95% confidence, having seen so few. */
static double least_units(const struct frequencies *frequencies)
{
    double matches = frequencies->matching_pairs;
    return MAX(frequencies->seen,
               all_pairs(frequencies) / (matches + 1.65 * sqrt(matches + 1) + 1.35));
}

static struct mp_coverage conclude(const struct frequencies *frequencies, uint32_t grain_bytes)
{
    bool can_estimate = is_saturated(frequencies) || frequencies->doubles >= LEAST_DOUBLES;
    double units = can_estimate ? estimate_units(frequencies) : least_units(frequencies);
    return (struct mp_coverage){(uint64_t)units * grain_bytes, grain_bytes,
                                !can_estimate || is_uneven(frequencies)};
}

/* Lines are what caches hold, but samples favour some, such as the first of a page. So lines are
 * counted only where nearly all that matter were seen. */
struct mp_coverage mp_coverage_estimate(uint64_t *addresses, size_t count)
{
    qsort(addresses, count, sizeof *addresses, by_value);
    struct frequencies lines = count_frequencies(addresses, count, LINE_BYTES);
    if (is_saturated(&lines))
        return conclude(&lines, LINE_BYTES);
    struct frequencies pages = count_frequencies(addresses, count, MP_PAGE_BYTES);
    return conclude(&pages, MP_PAGE_BYTES);
}
