#include "report/diff/drift.h"

#include <math.h>

/* As fractions of the smaller mean: the most drift allowed for, and the growth that must still be
 * found. */
static const double max_drift = 0.4, min_regression = 0.5;

static double smaller_mean(const struct mp_change *change)
{
    return fmin(change->mean[MP_BEFORE], change->mean[MP_AFTER]);
}

/* With few samples the allowance shrinks, so that drift and sampling error together cannot hide a
 * growth of min_regression. */
void mp_drift_allow(struct mp_change *change)
{
    double base = smaller_mean(change);
    change->noise =
        fmax(change->noise, fmin(max_drift * base, min_regression * base - change->noise));
}

/* The change as a fraction of the smaller mean; 0 unless it has the sign of direction. */
static double share_of_change(const struct mp_change *change, double direction)
{
    double amount = mp_change_amount(change);
    return amount * direction > 0 ? fabs(amount) / smaller_mean(change) : 0;
}

/* If the total and the other rows changed by a common factor, that is taken as drift, and is added
 * to the row's sampling error. */
static void allow_in_row(struct mp_change *row, const struct mp_change *total)
{
    const struct mp_change others = {.mean = {total->mean[MP_BEFORE] - row->mean[MP_BEFORE],
                                              total->mean[MP_AFTER] - row->mean[MP_AFTER]}};
    double direction = mp_change_amount(row), sampling_noise = row->noise;
    double common = fmin(
        max_drift, fmin(share_of_change(total, direction), share_of_change(&others, direction)));
    mp_drift_allow(row);
    if (!mp_change_is_significant(total))
        row->noise =
            fmax(row->noise, sampling_noise + common * (smaller_mean(row) + sampling_noise));
}

/* Returns the sum of the significant rows. Time that only moved between rows cancels out in it. */
static struct mp_change allow_in_table(GArray *rows, const struct mp_change *total)
{
    struct mp_change changed = {0};
    for (size_t i = 0; i < rows->len; i++) {
        struct mp_change *row = &g_array_index(rows, struct mp_diff_row, i).change;
        double sampling_noise = row->noise;
        allow_in_row(row, total);
        if (!mp_change_is_significant(row))
            continue;
        for (int side = 0; side < MP_SIDES; side++)
            changed.mean[side] += row->mean[side];
        changed.noise = hypot(changed.noise, sampling_noise);
    }
    mp_drift_allow(&changed);
    return changed;
}

double mp_drift_allow_in_tables(struct mp_change *total, GArray *const *tables, size_t count)
{
    double amount = mp_change_amount(total), sampling_noise = total->noise;
    mp_drift_allow(total);
    const struct mp_change alone = *total;
    double significant = mp_change_is_significant(&alone) ? fabs(amount) : 0;
    for (size_t i = 0; i < count; i++) {
        /* A significant change in some rows is not drift, however small a part of the total. */
        struct mp_change changed = allow_in_table(tables[i], &alone);
        if (mp_change_is_significant(&alone) || !mp_change_is_significant(&changed) ||
            mp_change_amount(&changed) * amount <= 0)
            continue;
        double part = fmin(fabs(amount), fabs(mp_change_amount(&changed)));
        significant = fmax(significant, part);
        if (part > fabs(amount) / 2)
            total->noise = fmin(total->noise, fmax(sampling_noise, changed.noise));
    }
    return copysign(significant, amount);
}
