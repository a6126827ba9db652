/* text_table.c: an aligned table for people, fitted to their terminal. */
#include "report/output/capture_header.h"
#include "report/output/cell_text.h"
#include "report/output/formats.h"
#include "report/output/grid.h"
#include "util/units.h"

enum { DEFAULT_TOP = 20 };

struct text_sink {
    struct mp_sink sink;
    const struct mp_query *query;
    struct mp_terminal terminal;
    const struct mp_table *table;
    struct mp_grid *grid;
    uint64_t start_ns;
    bool has_upper_bound;
};

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct text_sink *self = (struct text_sink *)sink;
    self->table = table;
    self->start_ns = mp_query_start_ns(self->query);
    self->grid = mp_grid_new(self->terminal, table);
    mp_header_print(self->query, &self->terminal);
}

static void add_row(struct mp_sink *sink, const struct mp_cell *cells)
{
    struct text_sink *self = (struct text_sink *)sink;
    struct mp_grid_cell *spelled = mp_grid_add_row(self->grid);
    for (size_t i = 0; i < self->table->column_count; i++) {
        const struct mp_column *column = &self->table->columns[i];
        if (!column->title)
            continue;
        if (cells[i].known)
            mp_append_cell(&self->terminal, self->start_ns, spelled[i].text, column->type,
                           &cells[i]);
        if (cells[i].aside)
            mp_append_symbol(spelled[i].aside, cells[i].aside);
        self->has_upper_bound |= cells[i].upper_bound;
    }
}

static void end(struct mp_sink *sink)
{
    struct text_sink *self = (struct text_sink *)sink;
    uint64_t omitted = self->table->omitted_rows;
    mp_grid_flush(self->grid);
    if (omitted > 0)
        mp_terminal_say(&self->terminal, MP_STYLE_DIM,
                        "%s more row%s; 'memprof report --top 0' shows all",
                        mp_spell_count(omitted).text, omitted == 1 ? "" : "s");
    if (self->has_upper_bound)
        mp_terminal_say(&self->terminal, MP_STYLE_DIM,
                        "%s marks a sum of peaks that may not have come at the same time",
                        self->terminal.unicode ? "≤" : "<=");
    if (self->table->note)
        mp_terminal_say(&self->terminal, MP_STYLE_PLAIN, "%s", self->table->note);
    mp_header_print_warnings(self->query, &self->terminal);
}

static void free_sink(struct mp_sink *sink)
{
    struct text_sink *self = (struct text_sink *)sink;
    mp_grid_free(self->grid);
    g_free(self);
}

static struct mp_sink *open_sink(const struct mp_query *query, struct mp_streams streams)
{
    struct text_sink *self = g_new(struct text_sink, 1);
    *self = (struct text_sink){
        .sink = {begin, add_row, end, free_sink, .for_people = true},
        .query = query,
        .terminal = mp_terminal_detect(streams.out),
    };
    return &self->sink;
}

const struct mp_format mp_text_format = {
    .name = "text", .open = open_sink, .default_top = DEFAULT_TOP};
