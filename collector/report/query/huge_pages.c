#include "report/query/huge_pages.h"

#include "capture/reader.h"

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
