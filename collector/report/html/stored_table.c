#include "report/html/stored_table.h"

#include "report/analysis/top_n.h"
#include "report/html/json_strings.h"
#include "report/output/look_alikes.h"
#include "util/search.h"

#include <math.h>

struct stored_cell {
    union {
        uint64_t number; /* or an id in the pool */
        double real;
    };
    uint32_t aside; /* in the pool; 0 for none */
    bool known;
    char mark; /* see mp_html_mark */
};

struct stored_column {
    enum mp_cell_type type;
    json_t *described;
    GArray *cells; /* NULL until one is known, since most tables have many empty columns */
};

struct mp_stored_table {
    struct mp_sink sink;
    struct mp_string_pool *pool;
    const struct mp_table *table;
    struct stored_column columns[MP_MAX_COLUMNS];
    size_t column_count, subject;
    GHashTable *subjects;
    uint32_t rows;
    uint64_t unread_rows; /* which the view left out */
    char *note;
};

static const char *const type_names[] = {
    [MP_CELL_COUNT] = "count",     [MP_CELL_ID] = "id",           [MP_CELL_BYTES] = "bytes",
    [MP_CELL_ADDRESS] = "address", [MP_CELL_INSTANT] = "instant", [MP_CELL_FLAG] = "flag",
    [MP_CELL_PERCENT] = "percent", [MP_CELL_MEAN] = "mean",       [MP_CELL_BAR] = "bar",
    [MP_CELL_REAL] = "mean",       [MP_CELL_FORMATTED] = "text",  [MP_CELL_TEXT] = "text",
    [MP_CELL_SYMBOL] = "symbol",   [MP_CELL_SYMBOLS] = "symbols",
};

static bool is_string(enum mp_cell_type type)
{
    return type >= MP_CELL_FORMATTED && type != MP_CELL_SYMBOLS;
}

/* Storing. */

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct mp_stored_table *self = (struct mp_stored_table *)sink;
    self->table = table;
    self->column_count = table->column_count;
    self->subject = mp_table_subject(table);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct mp_column *column = &table->columns[i];
        self->columns[i] = (struct stored_column){
            column->type, .described = json_pack("{ss? ss? ss}", "key", column->key, "title",
                                                 column->title, "type", type_names[column->type])};
    }
}

static struct stored_cell store_cell(struct mp_stored_table *self, size_t column,
                                     const struct mp_cell *cell)
{
    enum mp_cell_type type = self->columns[column].type;
    struct stored_cell stored = {.number = cell->number, .known = true, .mark = mp_html_mark(cell)};
    if (type == MP_CELL_SYMBOLS) {
        stored.number = mp_string_pool_add_list(self->pool, cell->list);
    } else if (is_string(type)) {
        bool needs_whole = column == self->subject && type == MP_CELL_SYMBOL &&
                           mp_look_alikes_add(self->subjects, cell->text);
        stored.number =
            mp_string_pool_add(self->pool, cell->text, type == MP_CELL_SYMBOL && !needs_whole);
    }
    g_autofree char *range = mp_html_range(cell);
    /* Where there is a brief text, the whole one is shown, and tells the row apart. */
    bool is_brief = cell->brief && !g_str_equal(cell->brief, cell->text);
    const char *aside = range ? range : is_brief ? NULL : cell->aside;
    stored.aside = aside ? mp_string_pool_add(self->pool, aside, true) : 0;
    return stored;
}

static void add_row(struct mp_sink *sink, const struct mp_cell *cells)
{
    struct mp_stored_table *self = (struct mp_stored_table *)sink;
    for (size_t i = 0; i < self->column_count; i++) {
        struct stored_column *column = &self->columns[i];
        if (!cells[i].known || (mp_cell_type_is_real(column->type) && !isfinite(cells[i].real)))
            continue;
        struct stored_cell stored = store_cell(self, i, &cells[i]);
        if (!column->cells)
            column->cells = g_array_new(false, true, sizeof stored);
        g_array_append_val(g_array_set_size(column->cells, self->rows), stored);
    }
    self->rows++;
}

static void end(struct mp_sink *sink)
{
    struct mp_stored_table *self = (struct mp_stored_table *)sink;
    self->unread_rows = self->table->omitted_rows;
    self->note = g_strdup(self->table->note);
    for (size_t i = 0; i < self->column_count; i++) {
        if (self->columns[i].cells)
            g_array_set_size(self->columns[i].cells, self->rows);
    }
}

struct mp_stored_table *mp_stored_table_new(struct mp_string_pool *pool, bool for_people)
{
    struct mp_stored_table table = {
        .sink = {.begin = begin, .row = add_row, .end = end, .for_people = for_people},
        .pool = pool,
        .subjects = mp_look_alikes_new()};
    return g_memdup2(&table, sizeof table);
}

void mp_stored_table_free(struct mp_stored_table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        json_decref(table->columns[i].described);
        g_clear_pointer(&table->columns[i].cells, g_array_unref);
    }
    g_hash_table_unref(table->subjects);
    g_free(table->note);
    g_free(table);
}

struct mp_sink *mp_stored_table_sink(struct mp_stored_table *table)
{
    return &table->sink;
}

/* Choosing rows. */

struct column_order {
    struct mp_string_pool *pool;
    const struct stored_column *column;
    int direction;
};

struct ordered_row {
    const struct column_order *order;
    uint32_t row;
};

static const struct stored_cell *cell_at(const struct stored_column *column, uint32_t row)
{
    return &g_array_index(column->cells, struct stored_cell, row);
}

/* What is not known comes last in both directions. */
static int compare_rows(const void *left, const void *right)
{
    const struct ordered_row *one = left, *other = right;
    const struct column_order *order = one->order;
    const struct stored_cell *a = cell_at(order->column, one->row),
                             *b = cell_at(order->column, other->row);
    enum mp_cell_type type = order->column->type;
    if (!a->known || !b->known)
        return b->known - a->known;
    if (type == MP_CELL_SYMBOLS)
        return order->direction * mp_string_pool_compare_lists(order->pool, a->number, b->number);
    if (is_string(type))
        return order->direction * mp_string_pool_compare(order->pool, a->number, b->number);
    return order->direction * (mp_cell_type_is_real(type) ? MP_COMPARE(a->real, b->real)
                                                          : MP_COMPARE(a->number, b->number));
}

static void keep_top(const struct column_order *order, uint64_t limit, bool *kept)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct ordered_row));
    struct mp_top_n top = {rows, limit, .compare = compare_rows};
    for (uint32_t row = 0; row < order->column->cells->len; row++)
        mp_top_n_offer(&top, &(struct ordered_row){order, row});
    mp_top_n_close(&top);
    for (size_t i = 0; i < rows->len; i++)
        kept[g_array_index(rows, struct ordered_row, i).row] = true;
}

/* If the view left rows out, no order but its own can be known. */
static bool *choose_rows(const struct mp_stored_table *table, struct mp_row_limits limits)
{
    bool *kept = g_new0(bool, table->rows + 1);
    for (uint32_t row = 0; row < MIN(table->rows, limits.first); row++)
        kept[row] = true;
    if (table->rows <= limits.first || table->unread_rows)
        return kept;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct stored_column *column = &table->columns[i];
        for (int direction = -1; column->cells && direction <= 1; direction += 2)
            keep_top(&(struct column_order){table->pool, column, direction}, limits.sorted, kept);
    }
    return kept;
}

/* Describing them. */

static json_t *describe_value(struct mp_string_pool *pool, enum mp_cell_type type,
                              const struct stored_cell *cell)
{
    if (!cell->known)
        return json_null();
    if (mp_cell_type_is_real(type))
        return json_real(cell->real);
    if (type == MP_CELL_ADDRESS)
        return mp_html_address(cell->number);
    if (type == MP_CELL_SYMBOLS)
        return json_integer(mp_string_pool_use_list(pool, cell->number));
    return json_integer(is_string(type) ? mp_string_pool_use(pool, cell->number)
                                        : (json_int_t)cell->number);
}

static void describe_cells(struct mp_string_pool *pool, const struct stored_column *column,
                           const bool *kept)
{
    json_t *values = json_array();
    json_auto_t *asides = json_array();
    g_autoptr(GString) marks = g_string_new(NULL);
    bool has_asides = false;
    for (uint32_t row = 0; row < column->cells->len; row++) {
        const struct stored_cell *cell = cell_at(column, row);
        if (!kept[row])
            continue;
        json_array_append_new(values, describe_value(pool, column->type, cell));
        json_array_append_new(asides, json_integer(mp_string_pool_use(pool, cell->aside)));
        g_string_append_c(marks, cell->mark ? cell->mark : ' ');
        has_asides |= cell->aside != 0;
    }
    json_object_update_new(column->described,
                           json_pack("{so sO? ss}", "values", values, "asides",
                                     has_asides ? asides : NULL, "marks", g_strchomp(marks->str)));
}

static void describe_dropped(const struct stored_column *column, const bool *kept)
{
    double sum = 0;
    uint32_t unknown = 0;
    for (uint32_t row = 0; row < column->cells->len; row++) {
        const struct stored_cell *cell = cell_at(column, row);
        if (!kept[row] && cell->known)
            sum += mp_cell_type_is_real(column->type) ? cell->real : (double)cell->number;
        unknown += !kept[row] && !cell->known;
    }
    /* Reals are written with too few digits for a count. */
    bool is_count = column->type == MP_CELL_COUNT || column->type == MP_CELL_BYTES;
    json_t *total = is_count && sum < 0x1p63 ? json_integer((json_int_t)sum) : json_real(sum);
    json_object_set_new(column->described, "dropped",
                        json_pack("{so sI}", "sum", total, "unknown", (json_int_t)unknown));
}

json_t *mp_stored_table_json(struct mp_stored_table *table, struct mp_row_limits limits)
{
    if (table->unread_rows)
        limits.first = limits.unsorted;
    g_autofree bool *kept = choose_rows(table, limits);
    json_int_t count = 0;
    for (uint32_t row = 0; row < table->rows; row++)
        count += kept[row];
    json_t *columns = json_array();
    for (size_t i = 0; i < table->column_count; i++) {
        const struct stored_column *column = &table->columns[i];
        if (!column->cells)
            continue;
        describe_cells(table->pool, column, kept);
        if (count < table->rows && column->type < MP_CELL_FORMATTED)
            describe_dropped(column, kept);
        json_array_append(columns, column->described);
    }
    /* clang-format off */
    return json_pack("{so sI sI sI sb so}",
        "columns",  columns,
        "rows",     count,
        "inOrder",  (json_int_t)MIN(table->rows, limits.first),
        "dropped",  table->rows - count + (json_int_t)table->unread_rows,
        "sortable", table->unread_rows == 0,
        "note",     mp_html_text(table->note));
    /* clang-format on */
}
