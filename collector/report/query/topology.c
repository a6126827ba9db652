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

static void *load_topology(struct mp_query *query, struct mp_error *err)
{
    struct mp_reader *reader = query->profile->reader;
    struct mp_topology topology = {0};
    if (!mp_reader_each(reader, "SELECT level, bytes FROM cache", add_cache, &topology, err) ||
        !mp_reader_each(
            reader, "SELECT node FROM cpu WHERE node NOT NULL UNION SELECT node FROM node_memory",
            count_node, &topology, err))
        return NULL;
    for (unsigned level = 1; level <= MP_CACHE_LEVELS; level++)
        topology.largest_cache_bytes =
            MAX(topology.largest_cache_bytes, topology.cache_bytes[level]);
    return mp_query_own(query, g_memdup2(&topology, sizeof topology), g_free);
}

const struct mp_topology *mp_topology_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, load_topology, err);
}

unsigned mp_topology_cache_for(const struct mp_topology *topology, uint64_t bytes)
{
    for (unsigned level = 1; level <= MP_CACHE_LEVELS; level++) {
        if (topology->cache_bytes[level] >= MAX(bytes, 1))
            return level;
    }
    return 0;
}

struct page_search {
    const struct mp_query *query;
    const struct mp_alloc_site *site;
    double huge_percent;
};

static bool take_page_size(sqlite3_stmt *row, void *context)
{
    struct page_search *search = context;
    const struct mp_object *object =
        mp_id_array_find(search->query->profile->objects, sqlite3_column_int64(row, 0));
    if (mp_sites_of_object(search->query->sites, object) == search->site)
        search->huge_percent = MAX(search->huge_percent, sqlite3_column_double(row, 1));
    return true;
}

static const char page_sizes_sql[] =
    "SELECT coalesce(p.object_id, o.id), 100.0 * huge_bytes / resident_bytes FROM page_size p"
    " LEFT JOIN object o ON o.module_id = p.module_id AND o.kind = 'global'";

bool mp_huge_page_percent(const struct mp_query *query, const struct mp_alloc_site *site,
                          double *percent, struct mp_error *err)
{
    struct page_search search = {query, site, -1};
    bool read =
        mp_reader_each(query->profile->reader, page_sizes_sql, take_page_size, &search, err);
    *percent = search.huge_percent;
    return read;
}
