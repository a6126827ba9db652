/* part_tables.c: every view without code, through a sink that keeps its rows as JSON. */
#include "report/html/json_strings.h"
#include "report/html/parts.h"
#include "report/output/formats.h"
#include "report/output/look_alikes.h"
#include "report/view/view.h"

#include <math.h>

enum { TABLE_BYTES = 160 << 10, MAX_ROWS = 5000 };

struct table_sink {
    struct mp_sink sink;
    const struct mp_table *table;
    GHashTable *subjects;
    json_t *described, *rows;
    size_t bytes;
    uint64_t omitted_rows;
};

static const char *const type_names[] = {
    [MP_CELL_COUNT] = "count",     [MP_CELL_ID] = "id",           [MP_CELL_BYTES] = "bytes",
    [MP_CELL_ADDRESS] = "address", [MP_CELL_INSTANT] = "instant", [MP_CELL_FLAG] = "flag",
    [MP_CELL_PERCENT] = "percent", [MP_CELL_MEAN] = "mean",       [MP_CELL_BAR] = "bar",
    [MP_CELL_REAL] = "mean",       [MP_CELL_FORMATTED] = "text",  [MP_CELL_TEXT] = "text",
    [MP_CELL_SYMBOL] = "symbol",   [MP_CELL_SYMBOLS] = "symbols",
};

static json_t *describe_value(enum mp_cell_type type, const struct mp_cell *cell)
{
    if (!cell->known)
        return json_null();
    if (mp_cell_type_is_real(type))
        return isfinite(cell->real) ? json_real(cell->real) : json_null();
    switch (type) {
    case MP_CELL_ADDRESS:
        return mp_html_address(cell->number);
    case MP_CELL_FORMATTED:
    case MP_CELL_TEXT:
        return mp_html_text(cell->text);
    case MP_CELL_SYMBOL:
        return mp_html_symbol(cell->text);
    case MP_CELL_SYMBOLS:
        return mp_json_texts(cell->list->pdata, cell->list->len, mp_html_symbol);
    default:
        return json_integer((json_int_t)cell->number);
    }
}

static json_t *describe_cell(enum mp_cell_type type, const struct mp_cell *cell)
{
    json_t *value = describe_value(type, cell);
    g_autofree char *range =
        cell->high > 0 ? g_strdup_printf("%.0f-%.0f%%", cell->low, cell->high) : NULL;
    const char *aside = range ? range : cell->is_estimate ? "estimated" : cell->aside;
    if (cell->brief && !g_str_equal(cell->brief, cell->text))
        aside = NULL; /* the whole text is shown, and tells the row apart */
    if (!aside && !cell->upper_bound)
        return value;
    return json_pack("{so so sb}", "value", value, "aside", mp_html_symbol(aside), "atMost",
                     cell->upper_bound);
}

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct table_sink *self = (struct table_sink *)sink;
    json_t *columns = json_array();
    for (size_t i = 0; i < table->column_count; i++) {
        const struct mp_column *column = &table->columns[i];
        json_array_append_new(columns, json_pack("{ss? ss? ss}", "key", column->key, "title",
                                                 column->title, "type", type_names[column->type]));
    }
    json_object_set_new(self->described, "columns", columns);
    self->table = table;
}

static void add_row(struct mp_sink *sink, const struct mp_cell *cells)
{
    struct table_sink *self = (struct table_sink *)sink;
    if (self->bytes > TABLE_BYTES) {
        self->omitted_rows++;
        return;
    }
    json_t *row = json_array();
    size_t subject = mp_table_subject(self->table);
    for (size_t i = 0; i < self->table->column_count; i++) {
        bool needs_whole =
            i == subject && cells[i].known && mp_look_alikes_add(self->subjects, cells[i].text);
        json_array_append_new(
            row,
            describe_cell(needs_whole ? MP_CELL_TEXT : self->table->columns[i].type, &cells[i]));
    }
    self->bytes += json_dumpb(row, NULL, 0, JSON_COMPACT);
    json_array_append_new(self->rows, row);
}

static void end(struct mp_sink *sink)
{
    struct table_sink *self = (struct table_sink *)sink;
    uint64_t omitted = self->omitted_rows + self->table->omitted_rows;
    json_object_set_new(self->described, "omitted", json_integer((json_int_t)omitted));
    json_object_set_new(self->described, "note", mp_html_text(self->table->note));
}

static json_t *describe_view(const struct mp_view *view, struct mp_query *query,
                             struct mp_view_options options)
{
    /* For people, these two spread an entry over several rows, which sorting would separate. */
    bool for_people = view != &mp_sharing_view && view != &mp_advice_view;
    g_autofree char *name =
        g_strjoin(" --by ", view->name, options.unit ? view->units[options.unit] : NULL, NULL);
    g_autoptr(GHashTable) subjects = mp_look_alikes_new();
    struct table_sink self = {
        .sink = {.begin = begin, .row = add_row, .end = end, .for_people = for_people},
        .subjects = subjects,
        .rows = json_array()};
    self.described = json_pack("{ss ss s[] so si sn}", "name", name, "summary", view->summary,
                               "columns", "rows", self.rows, "omitted", 0, "note");
    struct mp_error err;
    if (!mp_view_render(view, query, &options, &self.sink, &err)) {
        g_autofree char *reason = g_strjoin("; ", err.message, err.remedy, NULL);
        json_array_clear(self.rows);
        json_object_set_new(self.described, "note", mp_html_text(reason));
    }
    return self.described;
}

static bool is_plotted(const struct mp_view *view, const char *unit)
{
    return view == &mp_numa_view && (g_str_equal(unit, "matrix") || g_str_equal(unit, "thread"));
}

json_t *mp_html_tables(struct mp_query *query, uint64_t top)
{
    json_t *tables = json_array();
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        if ((*view)->shows_code)
            continue;
        struct mp_view_options options = {.top = top ? top : MAX_ROWS};
        json_array_append_new(tables, describe_view(*view, query, options));
        options.top = MAX_ROWS; /* a plot needs all of its cells */
        for (options.unit = 1; (*view)->units && (*view)->units[options.unit]; options.unit++) {
            if (is_plotted(*view, (*view)->units[options.unit]))
                json_array_append_new(tables, describe_view(*view, query, options));
        }
    }
    return tables;
}
