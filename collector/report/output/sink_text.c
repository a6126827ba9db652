/* sink_text.c: aligned tables for people, fitted to their terminal. The first rows of a table
 * decide its layout, and later ones are streamed. */
#include "report/output/append.h"
#include "report/output/cell_text.h"
#include "report/output/formats.h"
#include "report/output/look_alikes.h"

#include <string.h>

enum {
    DEFAULT_TOP = 20,
    MEASURED_ROWS = 2000,
    PIPE_WIDTH = 120, /* with no terminal, asides move below a line that is wider than this */
    GAP = 2,
    MIN_TEXT_WIDTH = 10,
    MIN_LAST_WIDTH = 14,
    MIN_LOCATION_WIDTH = 13, /* of " (file:line)" */
    LEGIBLE_WIDTH = 22,      /* if a name gets less, the last column moves below the row */
};

struct grid_cell {
    GString *text, *aside; /* escaped */
    char *whole;           /* in the subject column: the name before any shortening; may be NULL */
};

/* Of the table that is being written. */
struct text_grid {
    struct mp_terminal terminal;
    const struct mp_table *table;
    GArray *pending; /* of struct grid_cell, row after row */
    size_t pending_rows;
    bool laid_out, asides_inline, short_titles;
    size_t subject;     /* the column that says what a row is about; SIZE_MAX for none */
    size_t moved_below; /* the column that moved to a line of its own; SIZE_MAX for none */
    bool shown[MP_MAX_COLUMNS];
    size_t widths[MP_MAX_COLUMNS];
    GString *line;
    uint64_t start_ns;
    bool has_upper_bound; /* in this table or an earlier one */
};

/* The strings are reused for later rows, so a long listing allocates nothing. */
static struct grid_cell *pending_row(struct text_grid *grid, size_t row)
{
    size_t count = grid->table->column_count;
    while (grid->pending->len < (row + 1) * count) {
        struct grid_cell cell = {g_string_new(NULL), g_string_new(NULL), NULL};
        g_array_append_val(grid->pending, cell);
    }
    return &g_array_index(grid->pending, struct grid_cell, row * count);
}

static size_t cell_width(const struct text_grid *grid, const struct grid_cell *cell)
{
    bool with_aside = grid->asides_inline && cell->aside->len;
    return mp_terminal_width(cell->text->str) +
           (with_aside ? GAP + mp_terminal_width(cell->aside->str) : 0);
}

/* A short title drops its first word: "mostly accessed by" becomes "accessed by". */
static const char *title_of(const struct text_grid *grid, size_t column)
{
    const struct mp_column *description = &grid->table->columns[column];
    const char *space = strchr(description->title, ' ');
    return grid->short_titles && space && mp_cell_type_is_text(description->type)
               ? space + 1
               : description->title;
}

/* Sets each column to the width of its widest cell, and returns the width of a line. Empty columns
 * are hidden. */
static size_t measure(struct text_grid *grid)
{
    size_t total = 0;
    for (size_t column = 0; column < grid->table->column_count; column++) {
        size_t width = 0;
        for (size_t row = 0; column != grid->moved_below && row < grid->pending_rows; row++)
            width = MAX(width, cell_width(grid, &pending_row(grid, row)[column]));
        grid->shown[column] = width > 0;
        grid->widths[column] = width > 0 ? MAX(width, strlen(title_of(grid, column))) : 0;
        total += width > 0 ? grid->widths[column] + (total ? GAP : 1) : 0;
    }
    return total;
}

/* Makes the widest text column one character narrower; false if all are at their minimum. The last
 * column matters least, so its width counts double. */
static bool narrow_widest(struct text_grid *grid, size_t last)
{
    size_t *widest = NULL, best_score = 0;
    for (size_t column = 0; column <= last; column++) {
        size_t *width = &grid->widths[column], score = *width * (column == last ? 2 : 1);
        if (mp_cell_type_is_text(grid->table->columns[column].type) && score >= best_score &&
            *width > (column == last ? MIN_LAST_WIDTH : MIN_TEXT_WIDTH)) {
            widest = width;
            best_score = score;
        }
    }
    if (widest)
        --*widest;
    return widest != NULL;
}

static size_t last_shown(const struct text_grid *grid)
{
    size_t last = grid->table->column_count - 1;
    while (last > 0 && !grid->shown[last])
        last--;
    return last;
}

/* Returns whether the table now fits, with the columns before the last still legible. */
static bool shrink_to_fit(struct text_grid *grid)
{
    size_t total = measure(grid), last = last_shown(grid), natural[MP_MAX_COLUMNS];
    memcpy(natural, grid->widths, sizeof natural);
    while (total > grid->terminal.width && narrow_widest(grid, last))
        total--;
    for (size_t column = 0; column < last; column++) {
        if (grid->widths[column] < MIN(natural[column], LEGIBLE_WIDTH))
            return false;
    }
    return total <= grid->terminal.width;
}

/* Until the table fits: moves the asides below their rows, then shortens the titles and the text
 * columns, then moves the last column below too. */
static void lay_out(struct text_grid *grid)
{
    size_t screen = grid->terminal.width;
    grid->laid_out = grid->asides_inline = true;
    grid->short_titles = false;
    grid->moved_below = SIZE_MAX;
    if (measure(grid) <= (screen == SIZE_MAX ? PIPE_WIDTH : screen))
        return;
    grid->asides_inline = false;
    if (measure(grid) <= screen)
        return;
    grid->short_titles = true;
    if (shrink_to_fit(grid) || !mp_cell_type_is_text(grid->table->columns[last_shown(grid)].type))
        return;
    grid->moved_below = last_shown(grid);
    shrink_to_fit(grid);
}

static void append_spaces(GString *line, size_t count)
{
    memset(mp_append_room(line, count), ' ', count);
}

static void print_line(struct text_grid *grid)
{
    GString *line = grid->line;
    while (line->len > 0 && line->str[line->len - 1] == ' ')
        line->len--;
    mp_append(line, "\n");
    fwrite(line->str, 1, line->len, grid->terminal.out);
    mp_string_clear(line);
}

/* Shortens "function (file:line)". The file name is cut first, down to a minimum. If the
 * parentheses hold only an offset, they are dropped before the function's name is cut. */
static void shorten(const struct text_grid *grid, GString *text, size_t width)
{
    size_t whole = mp_terminal_width(text->str);
    const char *location = whole > width ? g_strrstr(text->str, " (") : NULL;
    if (location) {
        g_autoptr(GString) tail = g_string_new(location);
        size_t name_width = whole - mp_terminal_width(location);
        size_t min_name_width =
            strchr(location, ':') ? MIN(name_width, MIN_TEXT_WIDTH) : name_width;
        size_t tail_width = MAX(width - MIN(width, name_width), MIN_LOCATION_WIDTH);
        mp_terminal_elide(&grid->terminal, tail, tail_width);
        g_string_truncate(text, location - text->str);
        if (width >= mp_terminal_width(tail->str) + min_name_width) {
            mp_terminal_elide(&grid->terminal, text, width - mp_terminal_width(tail->str));
            mp_append(text, tail->str);
        }
    }
    mp_terminal_elide(&grid->terminal, text, width);
}

static void append_cell(struct text_grid *grid, size_t column, struct grid_cell *cell,
                        const char *style)
{
    enum mp_cell_type type = grid->table->columns[column].type;
    size_t width = grid->widths[column];
    if (mp_cell_type_is_text(type) && grid->terminal.width != SIZE_MAX)
        shorten(grid, cell->text, width);
    size_t padding = width - MIN(width, cell_width(grid, cell));
    bool flush_left = mp_cell_type_is_text(type) || type == MP_CELL_BAR;
    append_spaces(grid->line, (grid->line->len ? GAP : 1) + (flush_left ? 0 : padding));
    mp_terminal_append_styled(&grid->terminal, grid->line, style, cell->text->str);
    if (grid->asides_inline && cell->aside->len) {
        append_spaces(grid->line, GAP);
        mp_terminal_append_styled(&grid->terminal, grid->line, MP_STYLE_DIM, cell->aside->str);
    }
    append_spaces(grid->line, flush_left ? padding : 0);
}

static void print_below(struct text_grid *grid, size_t start, GString *text)
{
    size_t screen = grid->terminal.width, width = mp_terminal_width(text->str);
    if (width == 0)
        return;
    size_t indent = MAX(MIN(start + GAP, screen - MIN(screen, width)), GAP);
    mp_terminal_elide(&grid->terminal, text, screen - indent);
    append_spaces(grid->line, indent);
    mp_terminal_append_styled(&grid->terminal, grid->line, MP_STYLE_DIM, text->str);
    print_line(grid);
}

static void print_asides_below(struct text_grid *grid, struct grid_cell *cells)
{
    size_t start = 1, last_start = 0;
    for (size_t column = 0; column < grid->table->column_count; column++) {
        GString *text = cells[column].text;
        if (column == grid->moved_below && text->len) {
            g_string_prepend(g_string_prepend(text, ": "), title_of(grid, column));
            print_below(grid, last_start, text);
        }
        if (!grid->shown[column])
            continue;
        print_below(grid, start, cells[column].aside);
        last_start = start;
        start += grid->widths[column] + GAP;
    }
}

static void print_row(struct text_grid *grid, struct grid_cell *cells, const char *style)
{
    for (size_t column = 0; column < grid->table->column_count; column++) {
        if (grid->shown[column])
            append_cell(grid, column, &cells[column], style);
    }
    print_line(grid);
    if (!grid->asides_inline)
        print_asides_below(grid, cells);
}

static void print_titles(struct text_grid *grid)
{
    struct grid_cell *cells = pending_row(grid, grid->pending_rows);
    for (size_t column = 0; column < grid->table->column_count; column++) {
        if (grid->shown[column])
            g_string_assign(cells[column].text, title_of(grid, column));
    }
    print_row(grid, cells, MP_STYLE_BOLD);
}

static void add_difference(struct grid_cell *cell, const char *other)
{
    g_autofree char *difference = mp_look_alike_difference(cell->whole, other);
    mp_append(cell->aside, cell->aside->len ? ", " : "");
    mp_terminal_escape(cell->aside, difference);
}

/* Gives an aside to the rows whose subjects differ only in what is left out. Returns whether there
 * were any. */
static bool mark_look_alikes(struct text_grid *grid)
{
    g_autoptr(GHashTable) first_cells =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) marked = g_hash_table_new(NULL, NULL);
    for (size_t row = 0; grid->subject != SIZE_MAX && row < grid->pending_rows; row++) {
        struct grid_cell *cell = &pending_row(grid, row)[grid->subject];
        if (!cell->whole)
            continue;
        g_autoptr(GString) shown = g_string_new(cell->text->str);
        if (grid->terminal.width != SIZE_MAX && grid->shown[grid->subject])
            shorten(grid, shown, grid->widths[grid->subject]);
        g_string_append_printf(shown, "\n%s", cell->aside->str);
        struct grid_cell *first = g_hash_table_lookup(first_cells, shown->str);
        if (!first) {
            g_hash_table_insert(first_cells, g_strdup(shown->str), cell);
        } else if (strcmp(first->whole, cell->whole) != 0) {
            add_difference(cell, first->whole);
            if (g_hash_table_add(marked, first))
                add_difference(first, cell->whole);
        }
    }
    return g_hash_table_size(marked) > 0;
}

static void flush_rows(struct text_grid *grid)
{
    if (!grid->laid_out && grid->pending_rows > 0) {
        lay_out(grid);
        if (mark_look_alikes(grid))
            lay_out(grid);
        print_titles(grid);
    }
    for (size_t row = 0; row < grid->pending_rows; row++)
        print_row(grid, pending_row(grid, row), MP_STYLE_PLAIN);
    grid->pending_rows = 0;
}

static void clear_cell(void *data)
{
    struct grid_cell *cell = data;
    g_string_free(cell->text, true);
    g_string_free(cell->aside, true);
    g_free(cell->whole);
}

static void clear_grid(void *state)
{
    g_clear_pointer(&((struct text_grid *)state)->pending, g_array_unref);
}

static void finish_table(struct text_grid *grid, const struct mp_document *document)
{
    flush_rows(grid);
    clear_grid(grid);
    if (grid->table->omitted_rows > 0)
        document->print_omitted(grid->table, &grid->terminal);
}

static void begin(struct mp_format_sink *self)
{
    struct text_grid *grid = self->state;
    const struct mp_document *document = &self->document;
    struct mp_terminal terminal = mp_terminal_detect(self->streams.out);
    if (grid->table) {
        finish_table(grid, document);
        fputc('\n', self->streams.out);
    } else {
        document->print_header(document->subject, &terminal);
    }
    *grid = (struct text_grid){
        .terminal = terminal,
        .table = self->table,
        .pending = g_array_new(false, false, sizeof(struct grid_cell)),
        .subject = mp_table_subject(self->table),
        .moved_below = SIZE_MAX,
        .line = self->line,
        .start_ns = document->start_ns ? document->start_ns(document->subject) : 0,
        .has_upper_bound = grid->has_upper_bound,
    };
    g_array_set_clear_func(grid->pending, clear_cell);
}

static void add_row(struct mp_format_sink *self, const struct mp_cell *cells)
{
    struct text_grid *grid = self->state;
    if (grid->laid_out || grid->pending_rows == MEASURED_ROWS)
        flush_rows(grid);
    struct grid_cell *texts = pending_row(grid, grid->pending_rows++);
    for (size_t i = 0; i < self->table->column_count; i++) {
        const struct mp_column *column = &self->table->columns[i];
        GString *text = mp_string_clear(texts[i].text), *aside = mp_string_clear(texts[i].aside);
        if (!column->title)
            continue;
        if (cells[i].known)
            mp_append_cell(&grid->terminal, grid->start_ns, text, column->type, &cells[i]);
        if (i == grid->subject && !grid->laid_out) {
            g_free(texts[i].whole);
            texts[i].whole =
                cells[i].known ? g_strdup(cells[i].brief ? cells[i].brief : cells[i].text) : NULL;
        }
        if (cells[i].aside && self->document.verbose)
            mp_terminal_escape(aside, cells[i].aside);
        else if (cells[i].aside)
            mp_append_symbol(aside, cells[i].aside);
        grid->has_upper_bound |= cells[i].upper_bound;
    }
}

static void end(struct mp_format_sink *self)
{
    struct text_grid *grid = self->state;
    finish_table(grid, &self->document);
    if (grid->has_upper_bound)
        mp_terminal_say(&grid->terminal, MP_STYLE_DIM,
                        "%s marks a sum of peaks that may not have come at the same time",
                        grid->terminal.unicode ? "≤" : "<=");
    if (self->table->note)
        mp_terminal_say(&grid->terminal, MP_STYLE_PLAIN, "%s", self->table->note);
    mp_terminal_print_warnings(&grid->terminal, self->document.warnings);
}

const struct mp_format mp_text_format = {"text",      begin,
                                         add_row,     end,
                                         clear_grid,  sizeof(struct text_grid),
                                         DEFAULT_TOP, .for_people = true};
