#include "report/query/topology.h"

#include "capture/reader.h"

static bool add_cache(sqlite3_stmt *row, void *context)
{
    int level = sqlite3_column_int(row, 0);
    if (level >= 1 && level <= MP_CACHE_LEVELS)
        ((struct mp_topology *)context)->cache_bytes[level] = sqlite3_column_int64(row, 1);
    return true;
}

static bool count_node(sqlite3_stmt *row G_GNUC_UNUSED, void *context)
{
    ((struct mp_topology *)context)->node_count++;
    return true;
}

bool mp_topology_load(struct mp_topology *topology, const struct mp_profile *profile,
                      struct mp_error *err)
{
    static const struct {
        const char *sql;
        bool (*visit)(sqlite3_stmt *row, void *context);
    } tables[] = {
        {"SELECT level, bytes FROM cache", add_cache},
        {"SELECT node FROM cpu WHERE node NOT NULL UNION SELECT node FROM node_memory", count_node},
    };
    *topology = (struct mp_topology){0};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!mp_reader_each(profile->reader, tables[i].sql, tables[i].visit, topology, err))
            return false;
    }
    return true;
}

unsigned mp_topology_cache_for(const struct mp_topology *topology, uint64_t bytes)
{
    for (unsigned level = 1; level <= MP_CACHE_LEVELS; level++) {
        if (topology->cache_bytes[level] >= MAX(bytes, 1))
            return level;
    }
    return 0;
}

uint64_t mp_topology_largest_cache_bytes(const struct mp_topology *topology)
{
    uint64_t largest = 0;
    for (unsigned level = 1; level <= MP_CACHE_LEVELS; level++)
        largest = MAX(largest, topology->cache_bytes[level]);
    return largest;
}
