#include "report/query/topology.h"

#include "capture/reader.h"

static bool add_level(sqlite3_stmt *row, void *context)
{
    struct mp_topology *topology = context;
    int depth = sqlite3_column_int(row, 0);
    if (depth >= 0 && depth < MP_DEPTHS)
        topology->curve.levels[depth] =
            (struct mp_curve_point){sqlite3_column_int64(row, 1), sqlite3_column_double(row, 2),
                                    sqlite3_column_double(row, 3)};
    topology->is_measured = true;
    return true;
}

static bool load_curve(const struct mp_profile *profile, struct mp_topology *topology,
                       struct mp_error *err)
{
    struct mp_latency_curve *curve = &topology->curve;
    int64_t cycle_ps = mp_profile_number(profile, "cycle_ps", 0);
    int64_t fault_ns = mp_profile_number(profile, "fault_ns", 0);
    *curve = mp_typical_curve;
    curve->cycle_ns = cycle_ps > 0 ? (double)cycle_ps / 1000 : curve->cycle_ns;
    curve->fault_ns = fault_ns > 0 ? (double)fault_ns : curve->fault_ns;
    return !mp_reader_has_column(profile->reader, "cache", "latency_ps") ||
           mp_reader_each(profile->reader,
                          "SELECT level - 1, max(min(bytes), 0), avg(latency_ps) / 1000,"
                          " avg(line_ps) / 1000 FROM cache WHERE latency_ps > 0 GROUP BY level",
                          add_level, topology, err);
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
    if (!load_curve(query->profile, &topology, err) ||
        !mp_reader_each(
            reader, "SELECT node FROM cpu WHERE node NOT NULL UNION SELECT node FROM node_memory",
            count_node, &topology, err))
        return NULL;
    return mp_query_own(query, g_memdup2(&topology, sizeof topology), g_free);
}

const struct mp_topology *mp_topology_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, load_topology, err);
}

enum mp_depth mp_topology_depth_for(const struct mp_topology *topology, uint64_t bytes)
{
    enum mp_depth depth = MP_IN_L1;
    while (depth < MP_IN_DRAM && topology->curve.levels[depth].bytes < bytes)
        depth++;
    return depth;
}

static bool take_allocator(sqlite3_stmt *row, void *context)
{
    *(struct mp_allocator *)context = (struct mp_allocator){
        g_intern_string((const char *)sqlite3_column_text(row, 0)), sqlite3_column_int(row, 1)};
    return false;
}

bool mp_allocator_of(struct mp_query *query, const struct mp_process *process,
                     struct mp_allocator *allocator, struct mp_error *err)
{
    struct mp_reader *reader = query->profile->reader;
    g_autofree char *sql = g_strdup_printf(
        "SELECT name, offers_huge_pages FROM allocator WHERE process_id = %u", process->id);
    *allocator = (struct mp_allocator){0};
    return !mp_reader_has_column(reader, "allocator", "name") ||
           mp_reader_each(reader, sql, take_allocator, allocator, err);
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
