/* part_tables.c: every view without code, as a table. */
#include "report/html/json_strings.h"
#include "report/html/parts.h"
#include "report/html/stored_table.h"
#include "report/view/view.h"

/* A table with more rows than are read cannot be sorted, and so keeps fewer. */
enum { READ_ROWS = 200000, READ_EVENTS = 20000, KEPT_ROWS = 10000, KEPT_UNSORTED = 1000 };

struct table_maker {
    struct mp_query *query;
    struct mp_string_pool *pool;
    uint64_t top;
    struct mp_row_limits limits;
};

static json_t *render_view(const struct table_maker *maker, const struct mp_view *view, size_t unit)
{
    bool is_whole = maker->top == 0 && !view->lists_events;
    uint64_t read = MAX(view->lists_events ? READ_EVENTS : READ_ROWS, maker->top);
    struct mp_view_options options = {.top = is_whole ? 0 : read, .unit = unit};
    if (view == &mp_flow_view)
        options.top = maker->limits.unsorted; /* it joins its rows until they fit */

    /* For people, these two spread an entry over several rows, which sorting would separate. */
    bool for_people = view != &mp_sharing_view && view != &mp_advice_view;
    struct mp_stored_table *table = mp_stored_table_new(maker->pool, for_people);
    struct mp_error err;
    json_t *described;
    if (mp_view_render(view, maker->query, &options, mp_stored_table_sink(table), &err)) {
        described = mp_stored_table_json(table, maker->limits);
    } else {
        g_autofree char *reason = g_strjoin("; ", err.message, err.remedy, NULL);
        described = json_pack("{s[] si si si sb so}", "columns", "rows", 0, "inOrder", 0, "dropped",
                              0, "sortable", true, "note", mp_html_text(reason));
    }
    mp_stored_table_free(table);
    return described;
}

static json_t *describe_view(const struct table_maker *maker, const struct mp_view *view,
                             size_t unit)
{
    g_autofree char *name = g_strjoin(" --by ", view->name, unit ? view->units[unit] : NULL, NULL);
    json_t *described = json_pack("{ss ss}", "name", name, "summary", view->summary);
    json_object_update_new(described, render_view(maker, view, unit));
    return described;
}

static bool is_plotted(const struct mp_view *view, const char *unit)
{
    return view == &mp_numa_view && (g_str_equal(unit, "matrix") || g_str_equal(unit, "thread"));
}

json_t *mp_html_tables(const struct mp_html_overview *overview,
                       const struct mp_html_options *options)
{
    uint64_t top = options->top;
    struct mp_row_limits limits = {.first = top ? MAX(KEPT_ROWS, top) : UINT64_MAX,
                                   .sorted = MAX(MP_HTML_DEFAULT_TOP, top),
                                   .unsorted = MAX(KEPT_UNSORTED, top)};
    struct table_maker maker = {overview->query, mp_string_pool_new(overview->site_names), top,
                                limits};
    json_t *views = json_array();
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        if ((*view)->shows_code)
            continue;
        json_array_append_new(views, describe_view(&maker, *view, 0));
        for (size_t unit = 1; (*view)->units && (*view)->units[unit]; unit++) {
            if (is_plotted(*view, (*view)->units[unit]))
                json_array_append_new(views, describe_view(&maker, *view, unit));
        }
    }
    json_t *tables = json_pack("{so sI sI}", "views", views, "shownRows",
                               (json_int_t)(top ? top : MP_HTML_DEFAULT_TOP), "sortedRows",
                               (json_int_t)limits.sorted);
    mp_string_pool_describe(maker.pool, tables);
    mp_string_pool_free(maker.pool);
    return tables;
}
