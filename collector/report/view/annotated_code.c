#include "report/view/annotated_code.h"

#include "report/output/cell_text.h"
#include "util/search.h"

#include <inttypes.h>

enum {
    CONTEXT = 2,       /* lines or instructions on either side */
    TAB_COLUMNS = 8,   /* as terminals and compilers count them */
    MAX_HOT_ROWS = 4,  /* that a long hot line may take; any other line is cut to one */
    MAX_COLUMNS = 200, /* where the terminal sets no limit */
    MIN_TEXT_COLUMNS = 20,
    SHARE_COLUMNS = 6,
    WAITING_COLUMNS = 8,
};

/* A position is a line's number or an instruction's address. 0 is none. */
struct code_section {
    const struct mp_terminal *terminal;
    const struct mp_hot_place *hot; /* by position */
    size_t count;
    const struct mp_code_place *first;
    bool has_waiting;
    int position_columns;
    GString *row;
};

static uint64_t position_of(const struct mp_code_place *place)
{
    return place->source->text ? place->frame->line : place->address;
}

static uint64_t position_before(const struct code_section *section, uint64_t position)
{
    const struct mp_code_place *place = section->first;
    return place->source->text ? position - 1 : mp_module_file_previous(place->module, position);
}

static uint64_t position_after(const struct code_section *section, uint64_t position)
{
    const struct mp_source_text *text = section->first->source->text;
    if (text)
        return position < text->line_count ? position + 1 : 0;
    return mp_module_file_next(section->first->module, position);
}

static char *spell_position(const struct code_section *section, uint64_t position)
{
    if (!position)
        return g_strdup("");
    return g_strdup_printf(section->first->source->text ? "%" PRIu64 : "%" PRIx64, position);
}

static GString *printable(const char *text)
{
    GString *out = g_string_new(NULL);
    g_auto(GStrv) pieces = g_strsplit(text, "\t", -1);
    for (char **piece = pieces; *piece; piece++) {
        mp_terminal_escape(out, *piece);
        if (piece[1])
            g_string_append_printf(
                out, "%*s", (int)(TAB_COLUMNS - mp_terminal_width(out->str) % TAB_COLUMNS), "");
    }
    return g_string_truncate(out, strlen(g_strchomp(out->str)));
}

static void append_percent(const struct code_section *section, const struct mp_cell *cell,
                           int columns)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (cell && cell->known)
        mp_append_cell(section->terminal, 0, text, MP_CELL_PERCENT, cell);
    g_string_append_printf(section->row, "%*s", columns, text->str);
}

/* Returns the columns that are left for text. hot may be NULL. */
static size_t begin_row(const struct code_section *section, const struct mp_hot_place *hot,
                        const char *position, const char *rule)
{
    g_string_truncate(section->row, 0);
    append_percent(section, hot ? &hot->share : NULL, SHARE_COLUMNS);
    if (section->has_waiting)
        append_percent(section, hot ? &hot->waiting : NULL, WAITING_COLUMNS);
    g_string_append_printf(section->row, " %*s %s ", section->position_columns, position, rule);
    size_t used = mp_terminal_width(section->row->str);
    return MAX(MIN(section->terminal->width, MAX_COLUMNS), used + MIN_TEXT_COLUMNS) - used;
}

static void end_row(const struct code_section *section, const char *style)
{
    g_autoptr(GString) styled = g_string_new(NULL);
    mp_terminal_append_styled(section->terminal, styled, style, g_strchomp(section->row->str));
    fprintf(section->terminal->out, "%s\n", styled->str);
}

/* Breaks after a space, unless that would leave half of the row empty. */
static const char *end_of_row(const char *text, size_t columns)
{
    const char *end = mp_terminal_skip(text, columns);
    const char *space = *end ? memrchr(text, ' ', end - text) : NULL;
    return space && space - text > (end - text) / 2 ? space + 1 : end;
}

static void print_text(const struct code_section *section, const struct mp_hot_place *hot,
                       uint64_t position, const char *text)
{
    const char *mark = section->terminal->unicode ? "…" : "..";
    g_autofree char *label = spell_position(section, position);
    size_t rows = hot ? MAX_HOT_ROWS : 1;
    for (size_t row = 0; row == 0 || (*text && row < rows); row++) {
        size_t room = row ? begin_row(section, NULL, "", "+") : begin_row(section, hot, label, "|");
        bool is_cut = row + 1 == rows && mp_terminal_width(text) > room;
        const char *end = is_cut ? mp_terminal_skip(text, room - mp_terminal_width(mark))
                                 : end_of_row(text, room);
        g_string_append(g_string_append_len(section->row, text, end - text), is_cut ? mark : "");
        end_row(section, hot ? MP_STYLE_BOLD : MP_STYLE_PLAIN);
        text = end;
    }
}

static void print_remark(const struct code_section *section, const char *remark)
{
    g_autoptr(GString) text = printable(remark);
    mp_terminal_elide(section->terminal, text, begin_row(section, NULL, "", "^"));
    g_string_append(section->row, text->str);
    end_row(section, MP_STYLE_DIM);
}

/* A hot instruction has its line beside it, since that still says where to look. */
static char *instruction_text(const struct code_section *section, const struct mp_hot_place *hot,
                              uint64_t address)
{
    g_autofree char *code = mp_module_file_disassemble(section->first->module, address);
    if (!hot || hot->place->source->state == MP_SOURCE_NONE)
        return g_strdup(code ? code : "");
    return g_strdup_printf("%s%s; line %u", code ? code : "", code ? "  " : "",
                           hot->place->frame->line);
}

static void print_position(const struct code_section *section, const struct mp_hot_place *hot,
                           uint64_t position)
{
    const struct mp_source_text *source = section->first->source->text;
    g_autofree char *raw = source ? mp_source_text_line(source, (uint32_t)position)
                                  : instruction_text(section, hot, position);
    g_autoptr(GString) text = printable(raw);
    print_text(section, hot, position, text->str);
    if (hot && hot->remark[0])
        print_remark(section, hot->remark);
}

/* Prints what lies between the last position printed and a hot one, or else marks the gap. */
static void print_before(const struct code_section *section, uint64_t printed, uint64_t hot)
{
    uint64_t above[CONTEXT + 1], at = position_before(section, hot);
    size_t count = 0;
    for (; at > printed && count <= CONTEXT; at = position_before(section, at))
        above[count++] = at;
    /* A gap of one would take as much room as its mark. */
    bool is_joined = printed && at == printed;
    if (printed && !is_joined) {
        begin_row(section, NULL, "", ":");
        end_row(section, MP_STYLE_DIM);
    }
    for (size_t i = is_joined ? count : MIN(count, CONTEXT); i-- > 0;)
        print_position(section, NULL, above[i]);
}

/* Returns the last position printed. */
static uint64_t print_after(const struct code_section *section, uint64_t hot, uint64_t next_hot)
{
    uint64_t printed = hot;
    for (int i = 0; i < CONTEXT; i++) {
        uint64_t at = position_after(section, printed);
        if (!at || at >= next_hot)
            break;
        print_position(section, NULL, at);
        printed = at;
    }
    return printed;
}

/* The function into which all of the section's code was inlined; NULL if there is no such one. */
static const struct mp_function *common_host(const struct code_section *section)
{
    const struct mp_function *host = mp_location_outermost(section->first->location)->function;
    for (size_t i = 1; i < section->count; i++) {
        if (mp_location_outermost(section->hot[i].place->location)->function != host)
            return NULL;
    }
    return host == section->first->frame->function ? NULL : host;
}

static void print_heading(const struct code_section *section)
{
    const struct mp_code_place *place = section->first;
    const struct mp_function *function = place->frame->function, *host = common_host(section);
    const struct mp_module *module = function->module;
    g_autofree char *name = mp_symbol_shorten(function->name);
    g_autofree char *host_name = host ? mp_symbol_shorten(host->name) : NULL;
    const char *path = place->frame->file ? place->frame->file : module ? module->path : NULL;
    fputc('\n', section->terminal->out);
    mp_terminal_say(section->terminal, MP_STYLE_BOLD, "%s (%.1f%%%s%s)%s%s",
                    name ? name : function->name, section->hot->function_percent,
                    host ? ", inlined into " : "", host_name ? host_name : (host ? host->name : ""),
                    path ? " in " : "", path ? path : "");
}

static void print_why_not_shown(const struct code_section *section)
{
    const struct mp_code_place *place = section->first;
    const struct mp_module *module = place->frame->function->module;
    if (place->module->why_no_code)
        mp_terminal_say(section->terminal, MP_STYLE_WARNING, "%s: %s, and %s %s",
                        place->address ? "addresses only" : "no code", place->source->why_not_shown,
                        module ? module->name : "the code", place->module->why_no_code);
    else
        mp_terminal_say(section->terminal, MP_STYLE_WARNING, "instructions: %s",
                        place->source->why_not_shown);
}

static void print_section(struct code_section *section)
{
    /* One more digit, in case the context passes a power of ten. */
    g_autofree char *last =
        spell_position(section, position_of(section->hot[section->count - 1].place));
    section->position_columns = (int)strlen(last) + 1;
    print_heading(section);
    if (!section->first->source->text)
        print_why_not_shown(section);
    g_string_printf(section->row, "%*s%*s", SHARE_COLUMNS, "share", WAITING_COLUMNS,
                    section->has_waiting ? "waiting" : "");
    end_row(section, MP_STYLE_DIM);
    uint64_t printed = 0;
    for (size_t i = 0; i < section->count; i++) {
        uint64_t position = position_of(section->hot[i].place);
        print_before(section, printed, position);
        print_position(section, &section->hot[i], position);
        printed = print_after(section, position,
                              i + 1 < section->count ? position_of(section->hot[i + 1].place)
                                                     : UINT64_MAX);
    }
}

static int compare_sections(const struct mp_hot_place *a, const struct mp_hot_place *b)
{
    const struct mp_frame *one = a->place->frame, *other = b->place->frame;
    if (a->function_rank != b->function_rank)
        return MP_COMPARE(b->function_rank, a->function_rank);
    if (a->function_percent != b->function_percent)
        return MP_COMPARE(b->function_percent, a->function_percent);
    if (one->function != other->function)
        return MP_COMPARE(one->function->id, other->function->id);
    if (a->place->source->state != b->place->source->state)
        return MP_COMPARE(a->place->source->state, b->place->source->state);
    return g_strcmp0(one->file, other->file);
}

static int in_printed_order(const void *left, const void *right)
{
    const struct mp_hot_place *a = left, *b = right;
    int order = compare_sections(a, b);
    return order ? order : MP_COMPARE(position_of(a->place), position_of(b->place));
}

void mp_annotated_code_print(const struct mp_terminal *terminal, GArray *hot)
{
    g_array_sort(hot, in_printed_order);
    const struct mp_hot_place *all = (const void *)hot->data;
    g_autoptr(GString) row = g_string_new(NULL);
    for (size_t start = 0, end = 0; start < hot->len; start = end) {
        struct code_section section = {terminal, &all[start], .first = all[start].place,
                                       .row = row};
        for (; end < hot->len && compare_sections(&all[start], &all[end]) == 0; end++)
            section.has_waiting |= all[end].waiting.known;
        section.count = end - start;
        print_section(&section);
    }
}
