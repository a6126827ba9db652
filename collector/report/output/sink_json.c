/* sink_json.c: {"meta": {...}, "rows": [...]}, with one row to a line. Rows are streamed, so
 * Jansson builds only the meta object and the strings that need escapes. A verbose document is
 * short, and Jansson builds all of it. */
#include "report/output/append.h"
#include "report/output/cell_text.h"
#include "report/output/formats.h"

struct json_state {
    GString *labels[MP_MAX_COLUMNS]; /* each key, with its punctuation */
    uint64_t rows;
    json_t *tree; /* the whole of a verbose document; NULL for any other */
};

json_t *mp_json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

json_t *mp_json_texts(const void *texts, size_t count, json_t *(*convert)(const char *text))
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, convert(((const char *const *)texts)[i]));
    return array;
}

/* Only ASCII is written, so that the output is also safe to show on a terminal. */
static int append_ascii(const char *text, size_t length, void *out)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == 0x7f)
            mp_append(out, "\\u007f");
        else
            g_string_append_c((GString *)out, text[i]);
    }
    return 0;
}

/* Frees the value. */
static void append_value(GString *out, json_t *value, size_t flags)
{
    json_dump_callback(value, append_ascii, out, flags | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
}

static void append_string(GString *out, const char *text)
{
    size_t length = strlen(text);
    if (mp_terminal_plain_length(text, length) < length || strcspn(text, "\"\\") < length) {
        append_value(out, mp_json_text(text), 0);
        return;
    }
    mp_append(out, "\"");
    mp_append_bytes(out, text, length);
    mp_append(out, "\"");
}

static void append_cell(GString *out, enum mp_cell_type type, const struct mp_cell *cell)
{
    if (!cell->known) {
        mp_append(out, "null");
    } else if (type == MP_CELL_SYMBOLS) {
        mp_append(out, "[");
        for (size_t i = 0; i < cell->list->len; i++) {
            if (i > 0)
                mp_append(out, ", ");
            append_string(out, cell->list->pdata[i]);
        }
        mp_append(out, "]");
    } else if (mp_cell_type_is_text(type)) {
        append_string(out, cell->text);
    } else if (type == MP_CELL_ADDRESS) {
        mp_append(out, "\"");
        mp_append_number(out, type, cell);
        mp_append(out, "\"");
    } else {
        mp_append_number(out, type, cell);
    }
}

json_t *mp_json_row(const struct mp_table *table, const struct mp_cell *cells)
{
    json_t *row = json_object();
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct mp_column *column = &table->columns[i];
        if (!column->key)
            continue;
        append_cell(mp_string_clear(text), column->type, &cells[i]);
        json_object_set_new(row, column->key, json_loads(text->str, JSON_DECODE_ANY, NULL));
    }
    return row;
}

static void begin(struct mp_format_sink *self)
{
    struct json_state *state = self->state;
    const struct mp_table *table = self->table;
    json_t *meta = self->document.make_meta(self->document.subject, table);
    if (self->document.verbose) {
        state->tree = json_pack("{so s[]}", "meta", meta, "rows");
        return;
    }
    const char *lead = "{";
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].key) {
            state->labels[i] = g_string_new(NULL);
            g_string_printf(state->labels[i], "%s\"%s\": ", lead, table->columns[i].key);
            lead = ", ";
        }
    }
    append_value(self->line, meta, JSON_INDENT(2));
    fprintf(self->streams.out, "{\"meta\": %s,\n\"rows\": [", self->line->str);
}

static void add_row(struct mp_format_sink *self, const struct mp_cell *cells)
{
    struct json_state *state = self->state;
    if (state->tree) {
        json_array_append_new(json_object_get(state->tree, "rows"),
                              mp_json_row(self->table, cells));
        return;
    }
    GString *line = g_string_assign(self->line, state->rows++ ? ",\n  " : "\n  ");
    for (size_t i = 0; i < self->table->column_count; i++) {
        if (!state->labels[i])
            continue;
        mp_append_bytes(line, state->labels[i]->str, state->labels[i]->len);
        append_cell(line, self->table->columns[i].type, &cells[i]);
    }
    mp_append(line, "}");
    fwrite(line->str, 1, line->len, self->streams.out);
}

static void end(struct mp_format_sink *self)
{
    struct json_state *state = self->state;
    if (state->tree)
        append_value(self->line, g_steal_pointer(&state->tree),
                     JSON_INDENT(1) | JSON_REAL_PRECISION(MP_REAL_DIGITS));
    else
        g_string_assign(self->line, "\n]}");
    fprintf(self->streams.out, "%s\n", self->line->str);
}

static void clear_state(void *data)
{
    struct json_state *state = data;
    for (size_t i = 0; i < MP_MAX_COLUMNS; i++)
        if (state->labels[i])
            g_string_free(state->labels[i], true);
    json_decref(state->tree);
}

const struct mp_format mp_json_format = {
    "json", begin, add_row, end, clear_state, .state_bytes = sizeof(struct json_state)};
