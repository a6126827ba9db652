#include "report/query/timed_accesses.h"

#include "capture/reader.h"

struct timed_loader {
    const struct mp_query *query;
    GArray *accesses;
};

static int64_t within(sqlite3_stmt *row, int column, int64_t least, int64_t most)
{
    int64_t value = sqlite3_column_int64(row, column);
    return CLAMP(value, least, most);
}

static bool take_access(sqlite3_stmt *row, void *context)
{
    const struct timed_loader *loader = context;
    const struct mp_query *query = loader->query;
    const struct mp_object *object =
        mp_id_array_find(query->profile->objects, sqlite3_column_int64(row, 3));
    int64_t busy_ns = within(row, 10, 0, INT64_MAX), waiting_ns = within(row, 11, 0, busy_ns);
    struct mp_timed_access access = {
        .time_ns = sqlite3_column_int64(row, 0),
        .thread_id = within(row, 1, 0, UINT32_MAX),
        .location_id = within(row, 2, 0, UINT32_MAX),
        .site = mp_sites_of_object(query->sites, object),
        .traces = within(row, 4, 1, UINT32_MAX),
        .accesses = within(row, 5, 1, UINT32_MAX),
        .latency_cycles = within(row, 6, 0, UINT32_MAX),
        .level = within(row, 7, 0, MP_LEVEL_COUNT - 1),
        .pattern = within(row, 8, 0, MP_ACCESS_PATTERNS - 1),
        .stride = sqlite3_column_int64(row, 9),
        .busy_ns = (double)busy_ns,
        .waiting_ns = (double)waiting_ns,
        .queued_ns = (double)within(row, 12, 0, waiting_ns),
        .used_bytes = within(row, 13, 0, UINT32_MAX),
        .conflicts = within(row, 14, 0, UINT32_MAX),
        .walk_lines = within(row, 15, 0, UINT32_MAX),
    };
    if (mp_selection_has_moment(
            query->selection, mp_profile_thread(query->profile, access.thread_id), access.time_ns))
        g_array_append_val(loader->accesses, access);
    return true;
}

static void *load_accesses(struct mp_query *query, struct mp_error *err)
{
    struct mp_reader *reader = query->profile->reader;
    struct timed_loader loader = {query, mp_query_new_array(query, sizeof(struct mp_timed_access))};
    bool read =
        query->kind != MP_SAMPLES_TIME ||
        !mp_reader_has_column(reader, "timed_access", "conflicts") ||
        mp_reader_each(reader,
                       "SELECT time_ns, thread_id, location_id, object_id, traces, accesses,"
                       " latency, level, pattern, stride, busy_ns, waiting_ns, queued_ns,"
                       " used_bytes, conflicts, walk_lines FROM timed_access",
                       take_access, &loader, err);
    return read ? loader.accesses : NULL;
}

const GArray *mp_timed_accesses_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, load_accesses, err);
}
