/* sink_text.c: an aligned table for people, fitted to their terminal. */
#include "report/output/cell_text.h"
#include "report/output/formats.h"
#include "report/output/grid.h"

enum { DEFAULT_TOP = 20 };

struct text_sink {
    struct mp_sink sink;
    struct mp_document document;
    struct mp_terminal terminal;
    const struct mp_table *table;
    struct mp_grid *grid;
    uint64_t start_ns;
    bool has_upper_bound;
};

static void finish_table(struct text_sink *self)
{
    mp_grid_flush(self->grid);
    g_clear_pointer(&self->grid, mp_grid_free);
    if (self->table->omitted_rows > 0)
        self->document.print_omitted(self->table, &self->terminal);
}

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct text_sink *self = (struct text_sink *)sink;
    const struct mp_document *document = &self->document;
    if (self->grid) {
        finish_table(self);
        fputc('\n', self->terminal.out);
    } else {
        document->print_header(document->subject, &self->terminal);
    }
    self->grid = mp_grid_new(self->terminal, table);
    self->table = table;
    self->start_ns = document->start_ns ? document->start_ns(document->subject) : 0;
}

static void add_row(struct mp_sink *sink, const struct mp_cell *cells)
{
    struct text_sink *self = (struct text_sink *)sink;
    struct mp_grid_cell *texts = mp_grid_add_row(self->grid);
    for (size_t i = 0; i < self->table->column_count; i++) {
        const struct mp_column *column = &self->table->columns[i];
        if (!column->title)
            continue;
        if (cells[i].known)
            mp_append_cell(&self->terminal, self->start_ns, texts[i].text, column->type, &cells[i]);
        if (cells[i].aside && self->document.verbose)
            mp_terminal_escape(texts[i].aside, cells[i].aside);
        else if (cells[i].aside)
            mp_append_symbol(texts[i].aside, cells[i].aside);
        self->has_upper_bound |= cells[i].upper_bound;
    }
}

static void end(struct mp_sink *sink)
{
    struct text_sink *self = (struct text_sink *)sink;
    finish_table(self);
    if (self->has_upper_bound)
        mp_terminal_say(&self->terminal, MP_STYLE_DIM,
                        "%s marks a sum of peaks that may not have come at the same time",
                        self->terminal.unicode ? "≤" : "<=");
    if (self->table->note)
        mp_terminal_say(&self->terminal, MP_STYLE_PLAIN, "%s", self->table->note);
    mp_terminal_print_warnings(&self->terminal, self->document.warnings);
}

static void free_sink(struct mp_sink *sink)
{
    struct text_sink *self = (struct text_sink *)sink;
    mp_grid_free(self->grid);
    g_free(self);
}

static struct mp_sink *open_sink(struct mp_document document, struct mp_streams streams)
{
    struct text_sink *self = g_new(struct text_sink, 1);
    *self = (struct text_sink){
        .sink = {begin, add_row, end, free_sink, .for_people = true},
        .document = document,
        .terminal = mp_terminal_detect(streams.out),
    };
    return &self->sink;
}

const struct mp_format mp_text_format = {
    .name = "text", .open = open_sink, .default_top = DEFAULT_TOP};
