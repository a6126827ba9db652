#include "report/top/screen_lines.h"

#include <string.h>

enum { GAP = 2, MIN_TEXT_WIDTH = 8, LABEL_WIDTH = 18 };

bool mp_screen_shows_column(const struct mp_view_snapshot *snapshot, size_t column)
{
    for (guint i = 0; snapshot->columns[column].title && i < snapshot->rows->len; i++) {
        if (*((const struct mp_snapshot_row *)snapshot->rows->pdata[i])->cells[column].text)
            return true;
    }
    return false;
}

static GString *on_one_line(const char *text)
{
    GString *line = g_string_new(text);
    g_string_replace(line, "\n", " < ", 0);
    return line;
}

/* A column that is not shown has no width. */
static void fit_columns(const struct mp_view_snapshot *snapshot, const GPtrArray *rows,
                        size_t screen_width, size_t *widths)
{
    size_t total = 0;
    for (size_t column = 0; column < snapshot->column_count; column++) {
        widths[column] = mp_screen_shows_column(snapshot, column)
                             ? strlen(snapshot->columns[column].title) + 1
                             : 0;
        for (guint i = 0; widths[column] && i < rows->len; i++) {
            g_autoptr(GString) text =
                on_one_line(((const struct mp_snapshot_row *)rows->pdata[i])->cells[column].text);
            widths[column] = MAX(widths[column], MIN(mp_terminal_width(text->str), screen_width));
        }
        total += widths[column] ? widths[column] + GAP : 0;
    }
    for (; total > screen_width; total--) {
        size_t *widest = NULL;
        for (size_t column = 0; column < snapshot->column_count; column++) {
            if (mp_cell_type_is_text(snapshot->columns[column].type) &&
                widths[column] > (widest ? *widest : MIN_TEXT_WIDTH))
                widest = &widths[column];
        }
        if (!widest)
            return;
        --*widest;
    }
}

static void append_cell(GString *line, const char *cell, enum mp_cell_type type, size_t width,
                        const struct mp_terminal *terminal)
{
    g_autoptr(GString) text = on_one_line(cell);
    mp_terminal_elide(terminal, text, width);
    int padding = (int)(width - MIN(width, mp_terminal_width(text->str)));
    bool flush_left = mp_cell_type_is_text(type) || type == MP_CELL_BAR;
    g_string_append_printf(line, " %*s%s%*s ", flush_left ? 0 : padding, "", text->str,
                           flush_left ? padding : 0, "");
}

void mp_screen_add_table(GPtrArray *lines, const struct mp_view_snapshot *snapshot,
                         const GPtrArray *rows, int sorted_column,
                         const struct mp_terminal *terminal)
{
    size_t widths[MP_MAX_COLUMNS] = {0};
    fit_columns(snapshot, rows, terminal->width, widths);
    for (guint i = 0; i <= rows->len; i++) {
        const struct mp_snapshot_row *row = i ? rows->pdata[i - 1] : NULL;
        GString *line = g_string_new(NULL);
        for (size_t column = 0; column < snapshot->column_count; column++) {
            if (!widths[column])
                continue;
            g_autofree char *title = g_strconcat((int)column == sorted_column ? "*" : "",
                                                 snapshot->columns[column].title, NULL);
            append_cell(line, row ? row->cells[column].text : title, snapshot->columns[column].type,
                        widths[column], terminal);
        }
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
}

void mp_screen_add_fields(GPtrArray *lines, const struct mp_view_snapshot *snapshot,
                          const struct mp_snapshot_row *row)
{
    for (size_t column = 0; column < snapshot->column_count; column++) {
        const struct mp_column *description = &snapshot->columns[column];
        g_autofree char *label =
            g_strdup(description->title ? description->title : description->key);
        g_strdelimit(label, "_", ' ');
        g_auto(GStrv) items = g_strsplit(row->cells[column].text, "\n", -1);
        for (size_t i = 0; items[i]; i++)
            g_ptr_array_add(lines,
                            g_strdup_printf(" %-*s  %s", LABEL_WIDTH, i ? "" : label, items[i]));
    }
}
