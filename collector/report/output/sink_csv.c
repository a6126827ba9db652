/* sink_csv.c: a line of keys, then a line for each row. An unknown value is an empty field. */
#include "report/output/append.h"
#include "report/output/cell_text.h"
#include "report/output/formats.h"

#include <string.h>

/* The text has been escaped, so it holds no line break. */
static void append_field(GString *line, const char *text, bool always_quote)
{
    /* A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first. */
    char first = text[strspn(text, " ")];
    bool formula = first && strchr("=+-@", first);
    if (!always_quote && !formula && !strpbrk(text, "\",;")) {
        mp_append(line, text);
        return;
    }
    mp_append(line, formula ? "\"'" : "\"");
    for (; *text; text++) {
        if (*text == '"')
            mp_append(line, "\"");
        g_string_append_c(line, *text);
    }
    mp_append(line, "\"");
}

static void append_cell(struct mp_format_sink *self, enum mp_cell_type type,
                        const struct mp_cell *cell)
{
    if (!mp_cell_type_is_text(type)) {
        mp_append_number(self->line, type, cell);
        return;
    }
    GString *field = mp_string_clear(self->field);
    if (type == MP_CELL_SYMBOLS) {
        for (size_t i = 0; i < cell->list->len; i++)
            mp_terminal_escape(g_string_append(field, i ? " <- " : ""), cell->list->pdata[i]);
    } else {
        mp_terminal_escape(field, cell->text);
    }
    append_field(self->line, field->str, self->document.verbose);
}

/* Writes the line of keys if cells is NULL. */
static void add_row(struct mp_format_sink *self, const struct mp_cell *cells)
{
    GString *line = mp_string_clear(self->line);
    for (size_t i = 0; i < self->table->column_count; i++) {
        const struct mp_column *column = &self->table->columns[i];
        if (!column->key)
            continue;
        if (!cells)
            mp_append(line, column->key);
        else if (cells[i].known)
            append_cell(self, column->type, &cells[i]);
        mp_append(line, ",");
    }
    line->str[line->len - 1] = '\n';
    fwrite(line->str, 1, line->len, self->streams.out);
}

static void begin(struct mp_format_sink *self)
{
    add_row(self, NULL);
}

/* CSV has no place for the warnings or the note, and they must not be lost. */
static void end(struct mp_format_sink *self)
{
    struct mp_terminal terminal = mp_terminal_detect(self->streams.diagnostics);
    fflush(self->streams.out);
    if (self->table->note)
        mp_terminal_say(&terminal, MP_STYLE_PLAIN, "%s", self->table->note);
    mp_terminal_print_warnings(&terminal, self->document.warnings);
}

const struct mp_format mp_csv_format = {.name = "csv", .begin = begin, .row = add_row, .end = end};
