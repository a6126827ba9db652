/* sink_text.c: an aligned table for people, fitted to their terminal. */
#include "report/output/cell_text.h"
#include "report/output/formats.h"
#include "report/output/grid.h"

enum { DEFAULT_TOP = 20 };

struct text_state {
    struct mp_terminal terminal;
    const struct mp_table *table; /* the one that the grid lays out */
    struct mp_grid *grid;
    uint64_t start_ns;
    bool has_upper_bound;
};

static void finish_table(struct text_state *state, const struct mp_document *document)
{
    mp_grid_flush(state->grid);
    g_clear_pointer(&state->grid, mp_grid_free);
    if (state->table->omitted_rows > 0)
        document->print_omitted(state->table, &state->terminal);
}

static void begin(struct mp_format_sink *self)
{
    struct text_state *state = self->state;
    const struct mp_document *document = &self->document;
    if (state->grid) {
        finish_table(state, document);
        fputc('\n', self->streams.out);
    } else {
        state->terminal = mp_terminal_detect(self->streams.out);
        state->start_ns = document->start_ns ? document->start_ns(document->subject) : 0;
        document->print_header(document->subject, &state->terminal);
    }
    state->table = self->table;
    state->grid = mp_grid_new(state->terminal, self->table);
}

static void add_row(struct mp_format_sink *self, const struct mp_cell *cells)
{
    struct text_state *state = self->state;
    struct mp_grid_cell *texts = mp_grid_add_row(state->grid);
    for (size_t i = 0; i < self->table->column_count; i++) {
        const struct mp_column *column = &self->table->columns[i];
        if (!column->title)
            continue;
        if (cells[i].known)
            mp_append_cell(&state->terminal, state->start_ns, texts[i].text, column->type,
                           &cells[i]);
        if (cells[i].aside && self->document.verbose)
            mp_terminal_escape(texts[i].aside, cells[i].aside);
        else if (cells[i].aside)
            mp_append_symbol(texts[i].aside, cells[i].aside);
        state->has_upper_bound |= cells[i].upper_bound;
    }
}

static void end(struct mp_format_sink *self)
{
    struct text_state *state = self->state;
    finish_table(state, &self->document);
    if (state->has_upper_bound)
        mp_terminal_say(&state->terminal, MP_STYLE_DIM,
                        "%s marks a sum of peaks that may not have come at the same time",
                        state->terminal.unicode ? "≤" : "<=");
    if (self->table->note)
        mp_terminal_say(&state->terminal, MP_STYLE_PLAIN, "%s", self->table->note);
    mp_terminal_print_warnings(&state->terminal, self->document.warnings);
}

static void clear_state(void *state)
{
    mp_grid_free(((struct text_state *)state)->grid);
}

const struct mp_format mp_text_format = {"text",      begin,
                                         add_row,     end,
                                         clear_state, sizeof(struct text_state),
                                         DEFAULT_TOP, .for_people = true};
