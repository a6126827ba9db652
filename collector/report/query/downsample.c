#include "report/query/downsample.h"

#include <glib.h>

#define FACT(key) "(SELECT value FROM meta WHERE key = '" key "')"
#define RATES "SELECT " FACT("frequency_hz") ", " FACT("period") ", " FACT("fault_period")

/* Steps of the golden ratio spread evenly over any run of rows. Every nth row would favour one of
 * n threads that take turns. */
#define IS_DROPPED "rowid > %lld AND rowid * 2654435769 %% 4294967296 >= %.17g * 4294967296"

static bool take_rates(sqlite3_stmt *row, void *rates)
{
    *(struct mp_rates *)rates = (struct mp_rates){MAX(sqlite3_column_int64(row, 0), 0),
                                                  MAX(sqlite3_column_int64(row, 1), 0),
                                                  MAX(sqlite3_column_int64(row, 2), 0)};
    return false;
}

static bool take_slower_rates(sqlite3_stmt *row, void *context)
{
    struct mp_downsampling *downsampling = context;
    struct mp_rates own, *slowest = &downsampling->slowest;
    take_rates(row, &own);
    bool less_frequent =
        own.frequency_hz && (!slowest->frequency_hz || own.frequency_hz < slowest->frequency_hz);
    if (less_frequent || own.period > slowest->period) {
        g_free(downsampling->rate_text);
        downsampling->rate_text = g_strdup((const char *)sqlite3_column_text(row, 3));
    }
    *slowest = (struct mp_rates){less_frequent ? own.frequency_hz : slowest->frequency_hz,
                                 MAX(own.period, slowest->period),
                                 MAX(own.fault_period, slowest->fault_period)};
    return false;
}

bool mp_downsample_add_rates(struct mp_downsampling *downsampling, const char *path,
                             struct mp_error *err)
{
    struct mp_reader *reader = mp_reader_open(path, err);
    bool good = reader && mp_reader_each(reader, RATES ", " FACT("rate"), take_slower_rates,
                                         downsampling, err);
    mp_reader_close(reader);
    return good;
}

static bool run_and_free(struct mp_reader *merged, char *sql, struct mp_error *err)
{
    bool done = mp_reader_run(merged, sql, err);
    sqlite3_free(sql);
    return done;
}

static bool thin_samples(const struct mp_downsampling *downsampling, const struct mp_rates *own,
                         struct mp_reader *merged, struct mp_error *err)
{
    const struct mp_rates *slowest = &downsampling->slowest;
    double kept = own->frequency_hz ? (double)slowest->frequency_hz / (double)own->frequency_hz
                  : own->period     ? (double)own->period / (double)slowest->period
                                    : 1;
    if (kept >= 1)
        return true;
    return run_and_free(
        merged,
        sqlite3_mprintf(
            "DELETE FROM sample WHERE " IS_DROPPED ";"
            "UPDATE loss SET count = count - CAST((count - %lld) * (1 - %.17g) AS INTEGER)"
            " WHERE kind = 'samples';"
            "UPDATE meta SET value = CASE key WHEN 'frequency_hz' THEN %lld WHEN 'period' THEN %lld"
            " WHEN 'rate' THEN %Q ELSE CAST(round(value * %.17g) AS INTEGER) END WHERE key IN"
            " ('frequency_hz', 'period', 'rate', 'own_samples', 'kernel_samples');"
            "INSERT OR IGNORE INTO warning VALUES ('the captures were sampled at different rates,"
            " so the faster ones were thinned to the rate of the slowest')",
            (long long)downsampling->last_sample, kept, (long long)downsampling->lost_samples, kept,
            (long long)slowest->frequency_hz, (long long)slowest->period, downsampling->rate_text,
            kept),
        err);
}

static bool thin_first_touches(const struct mp_downsampling *downsampling,
                               const struct mp_rates *own, struct mp_reader *merged,
                               struct mp_error *err)
{
    int64_t longest = downsampling->slowest.fault_period;
    if (own->fault_period == 0 || own->fault_period >= longest)
        return true;
    return run_and_free(merged,
                        sqlite3_mprintf("DELETE FROM first_touch WHERE " IS_DROPPED ";"
                                        "UPDATE meta SET value = %lld WHERE key = 'fault_period'",
                                        (long long)downsampling->last_first_touch,
                                        (double)own->fault_period / (double)longest,
                                        (long long)longest),
                        err);
}

static bool take_extent(sqlite3_stmt *row, void *context)
{
    struct mp_downsampling *downsampling = context;
    downsampling->last_sample = sqlite3_column_int64(row, 0);
    downsampling->last_first_touch = sqlite3_column_int64(row, 1);
    downsampling->lost_samples = sqlite3_column_int64(row, 2);
    return false;
}

bool mp_downsample_apply(struct mp_downsampling *downsampling, struct mp_reader *merged,
                         struct mp_error *err)
{
    struct mp_rates own = {0};
    return mp_reader_each(merged, RATES, take_rates, &own, err) &&
           thin_samples(downsampling, &own, merged, err) &&
           thin_first_touches(downsampling, &own, merged, err) &&
           mp_reader_each(merged,
                          "SELECT (SELECT max(rowid) FROM sample),"
                          " (SELECT max(rowid) FROM first_touch),"
                          " (SELECT count FROM loss WHERE kind = 'samples')",
                          take_extent, downsampling, err);
}
