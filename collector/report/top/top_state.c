#include "report/top/top_state.h"

#include "capture/reader.h"
#include "report/top/screen_lines.h"
#include "util/clock.h"

const struct mp_top_tab mp_top_tabs[MP_TOP_TABS] = {
    {&mp_objects_view, &mp_functions_view, MP_BY_OBJECT},
    {&mp_functions_view, &mp_objects_view, MP_BY_FUNCTION},
    {&mp_threads_view, &mp_objects_view, MP_BY_THREAD},
    {.view = &mp_sched_view},
};

/* Adds the limit to recent samples, if it is on, and clears the criteria afterwards. */
static struct mp_view_snapshot *load(const struct mp_top *top, const struct mp_view *view,
                                     struct mp_criteria *criteria)
{
    uint64_t since_ns = mp_now_ns() - MP_MILLISECONDS(MP_TOP_RECENT_SECONDS * 1000);
    struct mp_query_options options = {.naming.depth = MP_DEFAULT_DEPTH};
    struct mp_query *query = NULL;
    struct mp_error ignored;
    if (top->recent_only && top->is_live &&
        (query = mp_query_open(top->path, &options, &ignored))) {
        g_autofree char *range = g_strdup_printf(
            "%" G_GUINT64_FORMAT "ms-",
            (since_ns - MIN(since_ns, mp_query_start_ns(query))) / MP_MILLISECONDS(1));
        criteria->relative = mp_criteria_add(criteria, MP_BY_TIME, range, &ignored);
        mp_query_close(query);
    }
    options.criteria = criteria;
    struct mp_view_snapshot *snapshot =
        mp_view_snapshot_load(top->path, view, &options, &top->terminal);
    mp_criteria_clear(criteria);
    return snapshot;
}

static const struct mp_snapshot_row *row_at_cursor(const struct mp_top *top)
{
    return top->rows && (guint)top->cursor < top->rows->len ? top->rows->pdata[top->cursor] : NULL;
}

void mp_top_select_rows(struct mp_top *top)
{
    if (top->rows)
        g_ptr_array_unref(top->rows);
    top->rows =
        mp_view_snapshot_select(top->snapshot, top->filter->str, top->sorted_column, top->reversed);
    top->cursor = CLAMP(top->cursor, 0, MAX((int)top->rows->len - 1, 0));
}

void mp_top_reload(struct mp_top *top)
{
    /* The cursor follows its row, unless it is at the top, where it shows whichever leads now. */
    const struct mp_snapshot_row *selected = top->cursor > 0 ? row_at_cursor(top) : NULL;
    struct mp_view_snapshot *previous = top->snapshot;
    top->is_live = mp_reader_state(top->path) != MP_CAPTURE_FINISHED;
    top->snapshot = load(top, mp_top_tabs[top->tab].view, &(struct mp_criteria){0});
    mp_top_select_rows(top);
    /* Of several rows with that name, take the nearest at or above the old position, if any. */
    for (int i = (int)top->rows->len - 1, old_cursor = top->cursor;
         selected && selected->name && i >= 0; i--) {
        const struct mp_snapshot_row *row = top->rows->pdata[i];
        if (g_strcmp0(row->name, selected->name) != 0 || g_strcmp0(row->tid, selected->tid) != 0)
            continue;
        top->cursor = i;
        if (i <= old_cursor)
            break;
    }
    mp_view_snapshot_free(previous);
}

void mp_top_switch_tab(struct mp_top *top, size_t tab)
{
    top->tab = tab % MP_TOP_TABS;
    top->page = MP_PAGE_TABLE;
    top->sorted_column = MP_SNAPSHOT_UNSORTED;
    top->reversed = false;
    top->cursor = top->first_row = 0;
    g_string_truncate(top->filter, 0);
    mp_top_reload(top);
}

void mp_top_sort_by_next_column(struct mp_top *top)
{
    size_t column = top->sorted_column == MP_SNAPSHOT_UNSORTED ? 0 : (size_t)top->sorted_column + 1;
    while (column < top->snapshot->column_count && !mp_screen_shows_column(top->snapshot, column))
        column++;
    top->sorted_column = column < top->snapshot->column_count ? (int)column : MP_SNAPSHOT_UNSORTED;
    top->cursor = 0;
    mp_top_select_rows(top);
}

static void add_related(struct mp_top *top, const struct mp_top_tab *tab, const char *value)
{
    enum { MAX_RELATED_ROWS = 10 };
    struct mp_criteria criteria = {0};
    struct mp_error ignored;
    if (!mp_criteria_add(&criteria, tab->related_by, value, &ignored))
        return;
    struct mp_view_snapshot *snapshot = load(top, tab->related_view, &criteria);
    g_autoptr(GPtrArray) rows = mp_view_snapshot_select(snapshot, "", MP_SNAPSHOT_UNSORTED, false);
    g_ptr_array_set_size(rows, (int)MIN(rows->len, MAX_RELATED_ROWS));
    if (rows->len) {
        mp_screen_add_table(top->details, snapshot, rows, MP_SNAPSHOT_UNSORTED, &top->terminal);
        g_ptr_array_add(top->details, g_strdup(""));
    }
    mp_view_snapshot_free(snapshot);
}

void mp_top_open_row(struct mp_top *top)
{
    const struct mp_snapshot_row *row = row_at_cursor(top);
    const struct mp_top_tab *tab = &mp_top_tabs[top->tab];
    if (!row)
        return;
    if (top->details)
        g_ptr_array_unref(top->details);
    top->details = g_ptr_array_new_with_free_func(g_free);
    const char *value = tab->related_by == MP_BY_THREAD ? row->tid : row->name;
    if (tab->related_view && value)
        add_related(top, tab, value);
    mp_screen_add_fields(top->details, top->snapshot, row);
    top->page = MP_PAGE_ROW;
    top->first_detail = 0;
}

void mp_top_clear(struct mp_top *top)
{
    g_clear_pointer(&top->rows, g_ptr_array_unref);
    g_clear_pointer(&top->details, g_ptr_array_unref);
    g_clear_pointer(&top->snapshot, mp_view_snapshot_free);
    g_string_free(top->filter, TRUE);
}
