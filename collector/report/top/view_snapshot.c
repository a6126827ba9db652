#include "report/top/view_snapshot.h"

#include "report/output/capture_header.h"
#include "report/output/cell_text.h"
#include "report/output/look_alikes.h"
#include "util/search.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 2000 };

struct snapshot_sink {
    struct mp_sink sink;
    struct mp_view_snapshot *snapshot;
    const struct mp_query *query;
    const struct mp_terminal *terminal;
    GHashTable *subjects;
    size_t subject; /* their column */
};

static void free_row(void *data)
{
    struct mp_snapshot_row *row = data;
    for (size_t i = 0; i < MP_MAX_COLUMNS; i++)
        g_free(row->cells[i].text);
    g_free(row->name);
    g_free(row->tid);
    g_free(row);
}

static void set_note(struct mp_view_snapshot *snapshot, const char *text)
{
    GString *note = g_string_new(NULL);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    mp_terminal_escape(note, valid);
    g_free(snapshot->note);
    snapshot->note = g_string_free(note, FALSE);
}

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct mp_view_snapshot *snapshot = ((struct snapshot_sink *)sink)->snapshot;
    snapshot->column_count = table->column_count;
    ((struct snapshot_sink *)sink)->subject = mp_table_subject(table);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct mp_column *column = &table->columns[i];
        snapshot->columns[i] = (struct mp_column){g_intern_string(column->key),
                                                  g_intern_string(column->title), column->type};
    }
    if (table->note)
        set_note(snapshot, table->note);
}

static struct mp_snapshot_cell copy_cell(const struct snapshot_sink *self, enum mp_cell_type type,
                                         const struct mp_cell *cell)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; cell->known && type == MP_CELL_SYMBOLS && i < cell->list->len; i++)
        mp_append_symbol(g_string_append(text, i ? "\n" : ""), cell->list->pdata[i]);
    if (cell->known && type != MP_CELL_SYMBOLS)
        mp_append_cell(self->terminal, mp_query_start_ns(self->query), text, type, cell);
    if (cell->aside)
        mp_append_symbol(g_string_append(text, "  "), cell->aside);
    double value = -1;
    if (cell->known && !mp_cell_type_is_text(type))
        value = mp_cell_type_is_real(type) ? cell->real : (double)cell->number;
    return (struct mp_snapshot_cell){g_string_free(text, FALSE), value};
}

static void add_row(struct mp_sink *sink, const struct mp_cell *cells)
{
    const struct snapshot_sink *self = (const struct snapshot_sink *)sink;
    struct mp_view_snapshot *snapshot = self->snapshot;
    struct mp_snapshot_row *row = g_new0(struct mp_snapshot_row, 1);
    row->rank = snapshot->rows->len;
    for (size_t i = 0; i < snapshot->column_count; i++) {
        const struct mp_column *column = &snapshot->columns[i];
        bool needs_whole = i == self->subject && cells[i].known &&
                           mp_look_alikes_add(self->subjects, cells[i].text);
        row->cells[i] = copy_cell(self, needs_whole ? MP_CELL_TEXT : column->type, &cells[i]);
        if (cells[i].known && g_strcmp0(column->key, "name") == 0)
            row->name = g_strdup(cells[i].text);
        if (cells[i].known && g_strcmp0(column->key, "tid") == 0)
            row->tid = g_strdup(row->cells[i].text);
    }
    g_ptr_array_add(snapshot->rows, row);
}

static void end(struct mp_sink *sink G_GNUC_UNUSED)
{
}

/* Adds the lines that the text format prints above the table, or else the warnings. */
static void add_printed_lines(GPtrArray *lines, struct mp_document document,
                              struct mp_terminal terminal, bool warnings)
{
    char *text = NULL;
    size_t length = 0;
    terminal.out = open_memstream(&text, &length);
    if (!terminal.out)
        return;
    if (warnings)
        mp_terminal_print_warnings(&terminal, document.warnings);
    else
        document.print_header(document.subject, &terminal);
    fclose(terminal.out);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL && *line;)
        g_ptr_array_add(lines, g_strdup(line));
    free(text);
}

struct mp_view_snapshot *mp_view_snapshot_load(const char *path, const struct mp_view *view,
                                               const struct mp_query_options *options,
                                               const struct mp_terminal *terminal)
{
    struct mp_view_snapshot *snapshot = g_new(struct mp_view_snapshot, 1);
    *snapshot = (struct mp_view_snapshot){.header = g_ptr_array_new_with_free_func(g_free),
                                          .warnings = g_ptr_array_new_with_free_func(g_free),
                                          .rows = g_ptr_array_new_with_free_func(free_row)};
    struct mp_error err;
    struct mp_query *query = mp_query_open(path, options, &err);
    g_autoptr(GHashTable) subjects = mp_look_alikes_new();
    struct snapshot_sink sink = {{begin, add_row, end, NULL, .for_people = true},
                                 snapshot,
                                 query,
                                 terminal,
                                 subjects,
                                 SIZE_MAX};
    struct mp_view_options rows = {.top = MAX_ROWS};
    if (query && mp_view_render(view, query, &rows, &sink.sink, &err)) {
        add_printed_lines(snapshot->header, mp_capture_document(query), *terminal, false);
        add_printed_lines(snapshot->warnings, mp_capture_document(query), *terminal, true);
    } else {
        set_note(snapshot, err.message);
    }
    mp_query_close(query);
    return snapshot;
}

void mp_view_snapshot_free(struct mp_view_snapshot *snapshot)
{
    if (!snapshot)
        return;
    g_ptr_array_unref(snapshot->header);
    g_ptr_array_unref(snapshot->warnings);
    g_ptr_array_unref(snapshot->rows);
    g_free(snapshot->note);
    g_free(snapshot);
}

struct row_order {
    const struct mp_view_snapshot *snapshot;
    int column;
    bool reversed;
};

static int compare_rows(const void *left_pointer, const void *right_pointer, void *context)
{
    const struct mp_snapshot_row *left = *(void *const *)left_pointer;
    const struct mp_snapshot_row *right = *(void *const *)right_pointer;
    const struct row_order *order = context;
    int result = 0;
    if (order->column != MP_SNAPSHOT_UNSORTED) {
        const struct mp_snapshot_cell *one = &left->cells[order->column];
        const struct mp_snapshot_cell *other = &right->cells[order->column];
        result = mp_cell_type_is_text(order->snapshot->columns[order->column].type)
                     ? g_ascii_strcasecmp(one->text, other->text)
                     : MP_COMPARE(other->value, one->value);
    }
    if (result == 0)
        result = MP_COMPARE(left->rank, right->rank);
    return order->reversed ? -result : result;
}

static bool contains(const struct mp_view_snapshot *snapshot, const struct mp_snapshot_row *row,
                     const char *text)
{
    for (size_t i = 0; i < snapshot->column_count; i++) {
        if (snapshot->columns[i].title && strcasestr(row->cells[i].text, text))
            return true;
    }
    return false;
}

GPtrArray *mp_view_snapshot_select(const struct mp_view_snapshot *snapshot, const char *text,
                                   int column, bool reversed)
{
    GPtrArray *rows = g_ptr_array_new();
    for (guint i = 0; i < snapshot->rows->len; i++) {
        if (contains(snapshot, snapshot->rows->pdata[i], text))
            g_ptr_array_add(rows, snapshot->rows->pdata[i]);
    }
    struct row_order order = {
        snapshot, (size_t)column < snapshot->column_count ? column : MP_SNAPSHOT_UNSORTED,
        reversed};
    g_ptr_array_sort_with_data(rows, compare_rows, &order);
    return rows;
}
