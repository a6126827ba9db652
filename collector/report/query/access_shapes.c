#include "report/query/access_shapes.h"

#include "capture/reader.h"

struct mp_access_shapes {
    struct mp_query *query;
    struct mp_number_map *by_location;
};

/* The commonest row of each location comes first. */
static const char shapes_sql[] =
    "SELECT location_id, max(idiom), pattern, stride, count(*), max(element_bytes)"
    " FROM access_shape JOIN stack ON stack.id = stack_id GROUP BY location_id, pattern, stride "
    "ORDER BY 5 DESC";

static bool add_votes(sqlite3_stmt *row, void *context)
{
    const struct mp_access_shapes *shapes = context;
    uint32_t key = sqlite3_column_int64(row, 0);
    struct mp_location_shape *found = (void *)mp_number_map_get(shapes->by_location, key);
    if (!found) {
        found = MP_QUERY_NEW0(shapes->query, struct mp_location_shape, 1);
        mp_number_map_set(shapes->by_location, key, (uintptr_t)found);
    }
    uint32_t pattern = (uint32_t)sqlite3_column_int(row, 2) % MP_ACCESS_PATTERNS;
    if (!found->shape.idiom)
        found->shape.idiom = (uint32_t)sqlite3_column_int(row, 1) % MP_IDIOMS;
    if (!found->shape.pattern) {
        found->shape.pattern = pattern;
        found->shape.stride = sqlite3_column_int64(row, 3);
    }
    found->shape.element_bytes = (uint8_t)sqlite3_column_int(row, 5);
    found->regular += pattern == MP_ACCESS_STRIDE ? sqlite3_column_int(row, 4) : 0;
    found->irregular += pattern == MP_ACCESS_GATHER ? sqlite3_column_int(row, 4) : 0;
    return true;
}

static void *load_shapes(struct mp_query *query, struct mp_error *err)
{
    struct mp_reader *reader = query->profile->reader;
    struct mp_access_shapes *shapes = MP_QUERY_NEW0(query, struct mp_access_shapes, 1);
    *shapes = (struct mp_access_shapes){query, mp_query_new_map(query)};
    bool read = !mp_reader_has_column(reader, "access_shape", "element_bytes") ||
                mp_reader_each(reader, shapes_sql, add_votes, shapes, err);
    return read ? shapes : NULL;
}

const struct mp_access_shapes *mp_access_shapes_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, load_shapes, err);
}

struct mp_location_shape mp_access_shapes_find(const struct mp_access_shapes *shapes,
                                               const struct mp_location *location)
{
    const struct mp_location_shape *found =
        (void *)mp_number_map_get(shapes->by_location, location->id);
    return found ? *found : (struct mp_location_shape){0};
}
