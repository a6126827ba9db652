#include "report/analysis/coverage.h"

#include "report/query/sample_fields.h"
#include "util/radix_sort.h"

#include <math.h>

enum {
    LEAST_DOUBLES = 10, /* which leave an error of about a third */
    RARE_FRACTION = 20, /* with fewer singles than one sample in so many, nearly all was seen */
};

/* Of the units of one size. Singles were seen once, and doubles twice. */
struct unit_frequencies {
    double samples, seen, singles, doubles;
    double matching_pairs;
};

static void sort_addresses(uint64_t *addresses, size_t count)
{
    g_autofree struct mp_keyed *keyed = g_new(struct mp_keyed, count);
    for (size_t i = 0; i < count; i++)
        keyed[i] = (struct mp_keyed){.key = addresses[i]};
    mp_sort_keyed(keyed, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = keyed[i].key;
}

static struct unit_frequencies count_frequencies(const uint64_t *sorted, size_t count,
                                                 uint32_t grain_bytes)
{
    struct unit_frequencies counts = {.samples = (double)count};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && (sorted[end] ^ sorted[first]) < grain_bytes)
            end++;
        double hits = (double)(end - first);
        counts.seen++;
        counts.singles += hits == 1;
        counts.doubles += hits == 2;
        counts.matching_pairs += hits * (hits - 1) / 2;
    }
    return counts;
}

static double all_pairs(const struct unit_frequencies *counts)
{
    return counts->samples * (counts->samples - 1) / 2;
}

static bool is_saturated(const struct unit_frequencies *counts)
{
    return counts->singles * RARE_FRACTION <= counts->samples;
}

static double estimate_units(const struct unit_frequencies *counts)
{
    return counts->seen + counts->singles * (counts->singles - 1) / (2 * (counts->doubles + 1));
}

/* Under even use, one pair of samples in every `units` would match. Otherwise more do, and Chao's
 * estimate is too low, unless it has little to add to what was seen. */
static bool is_uneven(const struct unit_frequencies *counts)
{
    double units = estimate_units(counts);
    return counts->matching_pairs * units > 2 * all_pairs(counts) && units > 1.1 * counts->seen;
}

/* However uneven the use, two samples match with a chance of at least 1/units. The divisor is the
 * most matches that one could expect, at 95% confidence, having seen so few. */
static double least_units(const struct unit_frequencies *counts)
{
    double matches = counts->matching_pairs;
    return MAX(counts->seen, all_pairs(counts) / (matches + 1.65 * sqrt(matches + 1) + 1.35));
}

static struct mp_coverage estimate(const struct unit_frequencies *counts, uint32_t grain_bytes)
{
    bool can_estimate = is_saturated(counts) || counts->doubles >= LEAST_DOUBLES;
    double units = can_estimate ? estimate_units(counts) : least_units(counts);
    return (struct mp_coverage){(uint64_t)units * grain_bytes, grain_bytes,
                                !can_estimate || is_uneven(counts)};
}

/* Lines are what caches hold, but samples favour some, such as the first of a page. So lines are
 * counted only where nearly all that matter were seen. */
struct mp_coverage mp_coverage_estimate(uint64_t *addresses, size_t count)
{
    sort_addresses(addresses, count);
    struct unit_frequencies lines = count_frequencies(addresses, count, MP_LINE_BYTES);
    if (is_saturated(&lines))
        return estimate(&lines, MP_LINE_BYTES);
    struct unit_frequencies pages = count_frequencies(addresses, count, MP_PAGE_BYTES);
    return estimate(&pages, MP_PAGE_BYTES);
}
