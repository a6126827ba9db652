#include "report/query/merged_capture.h"

#include "report/query/row_copier.h"
#include "util/hash.h"

#include <glib.h>
#include <string.h>
#include <sys/stat.h>

#define FACT(key) "(SELECT value FROM meta WHERE key = '" key "')"
#define RATES "SELECT " FACT("frequency_hz") ", " FACT("period") ", " FACT("fault_period")

/* Steps of the golden ratio spread evenly over any run of rows. Every nth row would favour one of
 * n threads that take turns. */
#define IS_DROPPED "rowid > %lld AND rowid * 2654435769 %% 4294967296 >= %.17g * 4294967296"

/* every_meta collects the headers of all the captures, until they are merged into one. */
static const char set_up[] =
    "CREATE TABLE process_host (process_id INTEGER PRIMARY KEY, host TEXT);"
    "CREATE TEMP TABLE every_meta (key, value);"
    "CREATE TEMP VIEW additive (key) AS VALUES ('user_ns'), ('system_ns'), ('sampling_user_ns'),"
    " ('own_samples'), ('kernel_samples');";

static const char merge_headers[] =
    "INSERT INTO meta SELECT key, CASE"
    "   WHEN key IN (SELECT key FROM additive) THEN CAST(total(value) AS INTEGER)"
    "   WHEN key IN ('end_ns', 'tick_ns') THEN max(value) ELSE min(value) END"
    " FROM every_meta GROUP BY key HAVING key IN ('source', 'sample_kind', 'start_ns',"
    "   'started', 'started_unix_ns', 'cycle_ps', 'fault_ns') OR"
    "   count(*) = (SELECT value FROM meta WHERE key = 'captures') AND"
    "   (key IN (SELECT key FROM additive) OR key IN ('end_ns', 'tick_ns', 'complete') OR"
    "    count(DISTINCT value) = 1)"
    " ON CONFLICT DO NOTHING;"
    "INSERT OR IGNORE INTO warning SELECT 'the hosts differ in which CPUs are on which node, so the"
    " nodes of those CPUs count as not known' FROM cpu WHERE node = -1;"
    "UPDATE cpu SET node = NULL WHERE node = -1;"
    "DELETE FROM node_memory WHERE NOT EXISTS (SELECT 1 FROM meta WHERE key = 'host') OR"
    " rowid NOT IN (SELECT min(rowid) FROM node_memory GROUP BY node, start, end);";

/* Each is 0 where the capture does not tell. */
struct sampling_rates {
    int64_t frequency_hz, period, fault_period;
};

struct capture_merge {
    struct mp_reader *merged;
    struct mp_row_copier *copier;
    GHashTable *files;   /* a set of devices and inodes */
    GHashTable *hosts;   /* name -> struct mp_host_shift */
    GHashTable *aligned; /* the set of those whose shift is settled */
    const char *first_path;
    const char *source; /* interned */
    uint64_t start_ns;
    struct sampling_rates slowest;
    const char *rate_text; /* interned; describes the slowest main rate */
    /* What the merged capture had before the latest copy. */
    int64_t last_sample, last_first_touch, lost_samples;
};

/* The format is that of sqlite3_mprintf. */
static bool run_sql(const struct capture_merge *merging, struct mp_error *err, const char *format,
                    ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    bool done = mp_reader_run(merging->merged, sql, err);
    sqlite3_free(sql);
    return done;
}

struct capture_identity {
    const char *host, *source; /* interned */
    uint64_t start_ns;
};

static bool take_header(sqlite3_stmt *row, void *context)
{
    struct capture_identity *header = context;
    header->host = g_intern_string((const char *)sqlite3_column_text(row, 0));
    header->source = g_intern_string((const char *)sqlite3_column_text(row, 1));
    header->start_ns = sqlite3_column_int64(row, 2);
    return false;
}

/* The rate of the source "event" names the event, and different events cannot be merged. */
static const char header_query[] =
    "SELECT (SELECT value FROM meta WHERE key = 'host'),"
    " (SELECT iif(value = 'event', printf('event (%s)', (SELECT value FROM meta WHERE key = "
    "'rate')),"
    "   value) FROM meta WHERE key = 'source'),"
    " coalesce((SELECT value FROM meta WHERE key = 'start_ns'), (SELECT min(time_ns) FROM sample))";

static bool check_new_file(struct capture_merge *merging, const char *path, struct mp_error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    char *identity = g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return g_hash_table_add(merging->files, identity) ||
           mp_fail(err, "give each capture once", "%s would be counted twice", path);
}

/* A capture that was cut off before its first program has no source, and no samples. */
static bool check_source(struct capture_merge *merging, const char *path, const char *source,
                         struct mp_error *err)
{
    if (source && !merging->source) {
        merging->source = source;
        merging->first_path = path;
    }
    return !source || strcmp(source, merging->source) == 0 ||
           mp_fail(err, "report them one at a time, or record all with the same --source",
                   "%s has %s samples and %s has %s samples, which cannot be added up",
                   merging->first_path, merging->source, path, source);
}

/* The clocks of two hosts are unrelated, so their recordings are shifted to start together. */
static struct mp_host_shift host_of(struct capture_merge *merging,
                                    const struct capture_identity *header)
{
    if (merging->start_ns == 0)
        merging->start_ns = header->start_ns;
    struct mp_host_shift *host = g_hash_table_lookup(merging->hosts, header->host);
    if (!host) {
        host = g_new0(struct mp_host_shift, 1);
        host->salt = mp_hash_bits(g_hash_table_size(merging->hosts), 64);
        g_hash_table_insert(merging->hosts, (char *)header->host, host);
    }
    if (header->start_ns != 0 && g_hash_table_add(merging->aligned, host))
        host->shift_ns = merging->start_ns - header->start_ns;
    return *host;
}

static bool take_rates(sqlite3_stmt *row, void *rates)
{
    *(struct sampling_rates *)rates = (struct sampling_rates){MAX(sqlite3_column_int64(row, 0), 0),
                                                              MAX(sqlite3_column_int64(row, 1), 0),
                                                              MAX(sqlite3_column_int64(row, 2), 0)};
    return false;
}

static bool take_slower_rates(sqlite3_stmt *row, void *context)
{
    struct capture_merge *merging = context;
    struct sampling_rates own, *slowest = &merging->slowest;
    take_rates(row, &own);
    bool less_frequent =
        own.frequency_hz && (!slowest->frequency_hz || own.frequency_hz < slowest->frequency_hz);
    if (less_frequent || own.period > slowest->period)
        merging->rate_text = g_intern_string((const char *)sqlite3_column_text(row, 3));
    *slowest = (struct sampling_rates){less_frequent ? own.frequency_hz : slowest->frequency_hz,
                                       MAX(own.period, slowest->period),
                                       MAX(own.fault_period, slowest->fault_period)};
    return false;
}

static bool note_rates(struct capture_merge *merging, const char *path, struct mp_error *err)
{
    struct mp_reader *reader = mp_reader_open(path, err);
    bool good =
        reader && mp_reader_each(reader, RATES ", " FACT("rate"), take_slower_rates, merging, err);
    mp_reader_close(reader);
    return good;
}

static bool thin_samples(const struct capture_merge *merging, const struct sampling_rates *own,
                         struct mp_error *err)
{
    const struct sampling_rates *slowest = &merging->slowest;
    double kept = own->frequency_hz ? (double)slowest->frequency_hz / (double)own->frequency_hz
                  : own->period     ? (double)own->period / (double)slowest->period
                                    : 1;
    if (kept >= 1)
        return true;
    return run_sql(
        merging, err,
        "DELETE FROM sample WHERE " IS_DROPPED ";"
        "UPDATE loss SET count = count - CAST((count - %lld) * (1 - %.17g) AS INTEGER)"
        " WHERE kind = 'samples';"
        "UPDATE meta SET value = CASE key WHEN 'frequency_hz' THEN %lld WHEN 'period' THEN %lld"
        " WHEN 'rate' THEN %Q ELSE CAST(round(value * %.17g) AS INTEGER) END WHERE key IN"
        " ('frequency_hz', 'period', 'rate', 'own_samples', 'kernel_samples');"
        "INSERT OR IGNORE INTO warning VALUES ('the captures were sampled at different rates,"
        " so the faster ones were thinned to the rate of the slowest')",
        (long long)merging->last_sample, kept, (long long)merging->lost_samples, kept,
        (long long)slowest->frequency_hz, (long long)slowest->period, merging->rate_text, kept);
}

static bool thin_first_touches(const struct capture_merge *merging,
                               const struct sampling_rates *own, struct mp_error *err)
{
    int64_t longest = merging->slowest.fault_period;
    if (own->fault_period == 0 || own->fault_period >= longest)
        return true;
    return run_sql(merging, err,
                   "DELETE FROM first_touch WHERE " IS_DROPPED ";"
                   "UPDATE meta SET value = %lld WHERE key = 'fault_period'",
                   (long long)merging->last_first_touch,
                   (double)own->fault_period / (double)longest, (long long)longest);
}

static bool take_extent(sqlite3_stmt *row, void *context)
{
    struct capture_merge *merging = context;
    merging->last_sample = sqlite3_column_int64(row, 0);
    merging->last_first_touch = sqlite3_column_int64(row, 1);
    merging->lost_samples = sqlite3_column_int64(row, 2);
    return false;
}

/* All samples count the same, so a capture with a higher rate loses an evenly spread part of its
 * samples. Call after each copy, while the merged meta table holds that capture's header alone. */
static bool downsample(struct capture_merge *merging, struct mp_error *err)
{
    struct sampling_rates own = {0};
    return mp_reader_each(merging->merged, RATES, take_rates, &own, err) &&
           thin_samples(merging, &own, err) && thin_first_touches(merging, &own, err) &&
           mp_reader_each(merging->merged,
                          "SELECT (SELECT max(rowid) FROM sample),"
                          " (SELECT max(rowid) FROM first_touch),"
                          " (SELECT count FROM loss WHERE kind = 'samples')",
                          take_extent, merging, err);
}

/* Moves the header that was just copied to every_meta, which makes room for the next. */
static bool set_header_aside(struct capture_merge *merging, const char *host, uint64_t shift_ns,
                             struct mp_error *err)
{
    return run_sql(merging, err,
                   "INSERT OR IGNORE INTO process_host SELECT id, %Q FROM process;"
                   "UPDATE meta SET value = value + %lld WHERE key IN ('start_ns', 'end_ns');"
                   "INSERT INTO every_meta SELECT key, value FROM meta; DELETE FROM meta",
                   host, (long long)shift_ns);
}

static bool add_capture(struct capture_merge *merging, const char *path, struct mp_error *err)
{
    struct mp_reader *reader = mp_reader_open(path, err);
    struct capture_identity header = {0};
    bool good = reader && check_new_file(merging, path, err) &&
                mp_reader_each(reader, header_query, take_header, &header, err) &&
                check_source(merging, path, header.source, err);
    if (good) {
        g_autofree char *stand_in = g_strdup_printf("(host of %s)", path);
        header.host = header.host ? header.host : g_intern_string(stand_in);
        struct mp_host_shift host = host_of(merging, &header);
        good = mp_row_copier_copy(merging->copier, reader, host, err) && downsample(merging, err) &&
               set_header_aside(merging, header.host, host.shift_ns, err);
    }
    mp_reader_close(reader);
    return good;
}

static bool merge(struct capture_merge *merging, const char *const *paths, struct mp_error *err)
{
    merging->copier = mp_row_copier_new(merging->merged, err);
    if (!merging->copier || !mp_reader_run(merging->merged, set_up, err))
        return false;
    for (const char *const *path = paths; *path; path++) {
        if (!note_rates(merging, *path, err))
            return false;
    }
    int count = 0;
    for (; paths[count]; count++) {
        if (!add_capture(merging, paths[count], err))
            return false;
    }
    return run_sql(merging, err, "INSERT INTO meta VALUES ('captures', %d)", count) &&
           mp_reader_run(merging->merged, merge_headers, err);
}

struct mp_reader *mp_merged_capture_open(const char *const *paths, struct mp_error *err)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) aligned = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct capture_merge merging = {.merged = mp_reader_open_blank("the merged capture", err),
                                    .files = files,
                                    .hosts = hosts,
                                    .aligned = aligned};
    bool merged = merging.merged && merge(&merging, paths, err);
    mp_row_copier_free(merging.copier);
    if (merged)
        return merging.merged;
    mp_reader_close(merging.merged);
    return NULL;
}
