#include "report/query/merged_capture.h"

#include "report/query/downsample.h"
#include "report/query/row_copier.h"
#include "util/hash.h"
#include "util/id_array.h"

#include <glib.h>
#include <string.h>
#include <sys/stat.h>

/* every_meta collects the headers of all the captures, until they are merged into one. */
static const char set_up[] =
    "CREATE TABLE process_host (process_id INTEGER PRIMARY KEY, host TEXT);"
    "CREATE TEMP TABLE every_meta (key, value);";

static const char merge_headers[] =
    "INSERT INTO meta SELECT key, CASE"
    "   WHEN key IN (SELECT key FROM additive) THEN CAST(total(value) AS INTEGER)"
    "   WHEN key IN ('end_ns', 'tick_ns') THEN max(value) ELSE min(value) END"
    " FROM every_meta GROUP BY key HAVING key IN ('source', 'sample_kind', 'start_ns') OR"
    "   count(*) = (SELECT value FROM meta WHERE key = 'captures') AND"
    "   (key IN (SELECT key FROM additive) OR key IN ('end_ns', 'tick_ns', 'complete') OR"
    "    count(DISTINCT value) = 1)"
    " ON CONFLICT DO NOTHING;"
    "INSERT OR IGNORE INTO warning SELECT 'the hosts differ in which CPUs are on which node, so the"
    " nodes of those CPUs count as not known' FROM cpu WHERE node = -1;"
    "UPDATE cpu SET node = NULL WHERE node = -1;"
    "DELETE FROM cache WHERE bytes = -1;"
    "DELETE FROM node_memory WHERE NOT EXISTS (SELECT 1 FROM meta WHERE key = 'host') OR"
    " rowid NOT IN (SELECT min(rowid) FROM node_memory GROUP BY node, start, end);";

static const char additive[] = "CREATE TEMP VIEW additive (key) AS"
                               " VALUES ('user_ns'), ('system_ns'), ('sampling_user_ns'), "
                               "('own_samples'), ('kernel_samples');";

struct capture_merge {
    struct mp_reader *merged;
    struct mp_row_copier *copier;
    struct mp_downsampling downsampling;
    GHashTable *files;   /* a set of devices and inodes */
    GHashTable *hosts;   /* name -> struct mp_host_shift */
    GHashTable *aligned; /* the set of those whose shift is settled */
    const char *first_path;
    char *source;
    uint64_t start_ns;
};

struct capture_identity {
    char *host, *source;
    uint64_t start_ns;
};

static bool take_header(sqlite3_stmt *row, void *context)
{
    struct capture_identity *header = context;
    header->host = g_strdup((const char *)sqlite3_column_text(row, 0));
    header->source = g_strdup((const char *)sqlite3_column_text(row, 1));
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
        merging->source = g_strdup(source);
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
        g_hash_table_insert(merging->hosts, g_strdup(header->host), host);
    }
    if (header->start_ns != 0 && g_hash_table_add(merging->aligned, host))
        host->shift_ns = merging->start_ns - header->start_ns;
    return *host;
}

/* Moves the header that was just copied to every_meta, which makes room for the next. */
static bool set_header_aside(struct capture_merge *merging, const char *host, uint64_t shift_ns,
                             struct mp_error *err)
{
    char *sql =
        sqlite3_mprintf("INSERT OR IGNORE INTO process_host SELECT id, %Q FROM process;"
                        "UPDATE meta SET value = value + %lld WHERE key IN ('start_ns', 'end_ns');"
                        "INSERT INTO every_meta SELECT key, value FROM meta; DELETE FROM meta",
                        host, (long long)shift_ns);
    bool done = mp_reader_run(merging->merged, sql, err);
    sqlite3_free(sql);
    return done;
}

static bool add_capture(struct capture_merge *merging, const char *path, struct mp_error *err)
{
    struct mp_reader *reader = mp_reader_open(path, err);
    struct capture_identity header = {0};
    bool good = reader && check_new_file(merging, path, err) &&
                mp_reader_each(reader, header_query, take_header, &header, err) &&
                check_source(merging, path, header.source, err);
    if (good) {
        if (!header.host)
            header.host = g_strdup_printf("(host of %s)", path);
        struct mp_host_shift host = host_of(merging, &header);
        good = mp_row_copier_copy(merging->copier, reader, host, err) &&
               mp_downsample_apply(&merging->downsampling, merging->merged, err) &&
               set_header_aside(merging, header.host, host.shift_ns, err);
    }
    g_free(header.host);
    g_free(header.source);
    mp_reader_close(reader);
    return good;
}

static bool merge(struct capture_merge *merging, const char *const *paths, struct mp_error *err)
{
    merging->copier = mp_row_copier_new(merging->merged, err);
    if (!merging->copier || !mp_reader_run(merging->merged, set_up, err) ||
        !mp_reader_run(merging->merged, additive, err))
        return false;
    for (const char *const *path = paths; *path; path++) {
        if (!mp_downsample_add_rates(&merging->downsampling, *path, err))
            return false;
    }
    size_t count = 0;
    for (; paths[count]; count++) {
        if (!add_capture(merging, paths[count], err))
            return false;
    }
    g_autofree char *count_sql =
        g_strdup_printf("INSERT INTO meta VALUES ('captures', %zu)", count);
    return mp_reader_run(merging->merged, count_sql, err) &&
           mp_reader_run(merging->merged, merge_headers, err);
}

struct mp_reader *mp_merged_capture_open(const char *const *paths, struct mp_error *err)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) aligned = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct capture_merge merging = {.merged = mp_reader_open_blank("the merged capture", err),
                                    .files = files,
                                    .hosts = hosts,
                                    .aligned = aligned};
    bool merged = merging.merged && merge(&merging, paths, err);
    mp_row_copier_free(merging.copier);
    g_free(merging.source);
    g_free(merging.downsampling.rate_text);
    if (merged)
        return merging.merged;
    mp_reader_close(merging.merged);
    return NULL;
}
