#include "report/view/annotated_code.h"

#include "report/output/cell_text.h"
#include "report/view/code_sections.h"
#include "report/view/waiting_cells.h"

enum {
    CONTEXT = 2,       /* lines or instructions on either side */
    MAX_HOT_ROWS = 4,  /* that a long hot line may take; any other line is cut to one */
    MAX_COLUMNS = 200, /* where the terminal sets no limit */
    MIN_TEXT_COLUMNS = 20,
    SHARE_COLUMNS = 6,
    WAITING_COLUMNS = 8,
};

struct code_printer {
    const struct mp_terminal *terminal;
    const struct mp_profile *profile;
    const struct mp_code_section *section;
    bool has_waiting;
    int position_columns;
    GString *row;
};

static void append_percent(const struct code_printer *printer, const struct mp_cell *cell,
                           int columns)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (cell && cell->known)
        mp_append_cell(printer->terminal, 0, text, MP_CELL_PERCENT, cell);
    g_string_append_printf(printer->row, "%*s", columns, text->str);
}

/* Returns the columns that are left for text. hot may be NULL. */
static size_t begin_row(const struct code_printer *printer, const struct mp_hot_place *hot,
                        const char *position, const char *rule)
{
    g_string_truncate(printer->row, 0);
    append_percent(printer, hot ? &hot->share : NULL, SHARE_COLUMNS);
    if (printer->has_waiting)
        append_percent(printer, hot ? &hot->waiting : NULL, WAITING_COLUMNS);
    g_string_append_printf(printer->row, " %*s %s ", printer->position_columns, position, rule);
    size_t used = mp_terminal_width(printer->row->str);
    return MAX(MIN(printer->terminal->width, MAX_COLUMNS), used + MIN_TEXT_COLUMNS) - used;
}

static void end_row(const struct code_printer *printer, const char *style)
{
    g_autoptr(GString) styled = g_string_new(NULL);
    mp_terminal_append_styled(printer->terminal, styled, style, g_strchomp(printer->row->str));
    fprintf(printer->terminal->out, "%s\n", styled->str);
}

/* Breaks after a space, unless that would leave half of the row empty. */
static const char *end_of_row(const char *text, size_t columns)
{
    const char *end = mp_terminal_skip(text, columns);
    const char *space = *end ? memrchr(text, ' ', end - text) : NULL;
    return space && space - text > (end - text) / 2 ? space + 1 : end;
}

static void print_text(const struct code_printer *printer, const struct mp_hot_place *hot,
                       uint64_t position, const char *text)
{
    const char *mark = printer->terminal->unicode ? "…" : "..";
    g_autofree char *label = mp_code_section_label(printer->section, position);
    size_t rows = hot ? MAX_HOT_ROWS : 1;
    for (size_t row = 0; row == 0 || (*text && row < rows); row++) {
        size_t room = row ? begin_row(printer, NULL, "", "+") : begin_row(printer, hot, label, "|");
        bool is_cut = row + 1 == rows && mp_terminal_width(text) > room;
        const char *end = is_cut ? mp_terminal_skip(text, room - mp_terminal_width(mark))
                                 : end_of_row(text, room);
        g_string_append(g_string_append_len(printer->row, text, end - text), is_cut ? mark : "");
        end_row(printer, hot ? MP_STYLE_BOLD : MP_STYLE_PLAIN);
        text = end;
    }
}

static void print_remark(const struct code_printer *printer, const struct mp_hot_place *hot)
{
    g_autofree char *brief = hot->site ? mp_symbol_shorten(hot->site->name) : NULL;
    g_autofree char *pattern = mp_timing_pattern(printer->profile, hot->timing);
    g_autoptr(GString) remark = g_string_new(brief ? brief : hot->site ? hot->site->name : NULL);
    mp_aside_append(remark, "", pattern);
    if (remark->len == 0)
        return;
    g_autoptr(GString) text = mp_code_printable(remark->str);
    mp_terminal_elide(printer->terminal, text, begin_row(printer, NULL, "", "^"));
    g_string_append(printer->row, text->str);
    end_row(printer, MP_STYLE_DIM);
}

static void print_row(const struct code_printer *printer, const struct mp_code_row *row)
{
    if (!row->position && !row->hot) {
        begin_row(printer, NULL, "", ":");
        end_row(printer, MP_STYLE_DIM);
        return;
    }
    g_autoptr(GString) text = mp_code_section_text(printer->section, row);
    print_text(printer, row->hot, row->position, text->str);
    if (row->hot)
        print_remark(printer, row->hot);
}

static const char *shown_in_place_of_source(const struct mp_code_place *place)
{
    if (!place->module->why_no_code)
        return "instructions";
    return place->address ? "addresses only" : "no code";
}

static void print_heading(const struct code_printer *printer)
{
    const struct mp_code_section *section = printer->section;
    const struct mp_function *function = section->first->frame->function,
                             *host = mp_code_section_host(section);
    g_autofree char *name = mp_symbol_shorten(function->name);
    g_autofree char *host_name = host ? mp_symbol_shorten(host->name) : NULL;
    g_autofree char *excuse = mp_code_section_excuse(section);
    const char *path = mp_code_section_path(section);
    fputc('\n', printer->terminal->out);
    mp_terminal_say(printer->terminal, MP_STYLE_BOLD, "%s (%.1f%%%s%s)%s%s",
                    name ? name : function->name, section->hot->function_percent,
                    host ? ", inlined into " : "", host_name ? host_name : (host ? host->name : ""),
                    path ? " in " : "", path ? path : "");
    if (excuse)
        mp_terminal_say(printer->terminal, MP_STYLE_WARNING, "%s: %s",
                        shown_in_place_of_source(section->first), excuse);
    g_string_printf(printer->row, "%*s%*s", SHARE_COLUMNS, "share", WAITING_COLUMNS,
                    printer->has_waiting ? "waiting" : "");
    end_row(printer, MP_STYLE_DIM);
}

static void print_section(struct code_printer printer)
{
    const struct mp_code_section *section = printer.section;
    const struct mp_code_row *rows = (const void *)section->rows->data;
    for (guint i = 0; i < section->rows->len; i++) {
        if (!rows[i].hot)
            continue;
        /* One more digit, in case the context passes a power of ten. */
        g_autofree char *label = mp_code_section_label(section, rows[i].position);
        printer.position_columns = (int)strlen(label) + 1;
        printer.has_waiting |= rows[i].hot->waiting.known;
    }
    print_heading(&printer);
    for (guint i = 0; i < section->rows->len; i++)
        print_row(&printer, &rows[i]);
}

void mp_annotated_code_print(const struct mp_terminal *terminal, const struct mp_profile *profile,
                             GArray *hot)
{
    g_autoptr(GArray) sections = mp_code_sections(hot, CONTEXT);
    g_autoptr(GString) row = g_string_new(NULL);
    for (guint i = 0; i < sections->len; i++)
        print_section((struct code_printer){
            terminal, profile, &g_array_index(sections, struct mp_code_section, i), .row = row});
}
