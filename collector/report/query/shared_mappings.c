#include "report/query/shared_mappings.h"

#include "capture/reader.h"
#include "util/search.h"

struct shared_range {
    uint64_t time_ns, start, end, memory, offset;
};

struct mp_shared_mappings {
    struct mp_query *query;
    struct mp_number_map
        *lists; /* arrays of struct shared_range in time order, by process and region */
};

static GArray *list_of(const struct mp_shared_mappings *mappings, uint32_t process_id,
                       uint32_t region_id)
{
    return (GArray *)mp_number_map_get(mappings->lists, mp_pair_key(process_id, region_id));
}

static bool load_mapping(sqlite3_stmt *row, void *context)
{
    struct mp_shared_mappings *mappings = context;
    uint64_t cells[7];
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        cells[i] = sqlite3_column_int64(row, (int)i);
    GArray *list = list_of(mappings, cells[0], cells[1]);
    if (!list) {
        list = mp_query_new_array(mappings->query, sizeof(struct shared_range));
        mp_number_map_set(mappings->lists, mp_pair_key(cells[0], cells[1]), (uintptr_t)list);
    }
    struct shared_range mapping = {cells[2], cells[3], cells[4], cells[5], cells[6]};
    g_array_append_val(list, mapping);
    return true;
}

static void *load_mappings(struct mp_query *query, struct mp_error *err)
{
    struct mp_shared_mappings *mappings = MP_QUERY_NEW0(query, struct mp_shared_mappings, 1);
    *mappings = (struct mp_shared_mappings){query, mp_query_new_map(query)};
    if (!mp_reader_each(query->profile->reader,
                        "SELECT process_id, region_id, time_ns, start, end, memory, offset"
                        " FROM shared_mapping ORDER BY time_ns",
                        load_mapping, mappings, err))
        return NULL;
    return mappings;
}

const struct mp_shared_mappings *mp_shared_mappings_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, load_mappings, err);
}

struct mp_memory_position mp_shared_mappings_locate(const struct mp_shared_mappings *mappings,
                                                    const struct mp_sample *sample)
{
    const struct mp_process *process = sample->thread->process;
    uint64_t address = sample->access.address;
    const GArray *list = sample->region ? list_of(mappings, process->id, sample->region->id) : NULL;
    uint64_t host = list && process->host ? g_str_hash(process->host) : 0;
    for (size_t i = list ? MP_COUNT_UP_TO(list, struct shared_range, time_ns, sample->time_ns) : 0;
         i-- > 0;) {
        const struct shared_range *mapping = &g_array_index(list, struct shared_range, i);
        if (address >= mapping->start && address < mapping->end)
            return (struct mp_memory_position){(mapping->memory ^ host << 16) | UINT64_C(1) << 63,
                                               address - mapping->start + mapping->offset};
    }
    return (struct mp_memory_position){process->id, address};
}
