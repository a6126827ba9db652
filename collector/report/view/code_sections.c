#include "report/view/code_sections.h"

#include "report/output/terminal.h"
#include "util/search.h"

#include <inttypes.h>

enum { TAB_COLUMNS = 8 /* as terminals and compilers count them */ };

static uint64_t position_of(const struct mp_code_place *place)
{
    return place->source->text ? place->frame->line : place->address;
}

static uint64_t position_before(const struct mp_code_section *section, uint64_t position)
{
    const struct mp_code_place *place = section->first;
    return place->source->text ? position - 1 : mp_module_file_previous(place->module, position);
}

static uint64_t position_after(const struct mp_code_section *section, uint64_t position)
{
    const struct mp_source_text *text = section->first->source->text;
    if (text)
        return position < text->line_count ? position + 1 : 0;
    return mp_module_file_next(section->first->module, position);
}

static void add_row(const struct mp_code_section *section, uint64_t position,
                    const struct mp_hot_place *hot)
{
    g_array_append_vals(section->rows, &(struct mp_code_row){position, hot}, 1);
}

/* Adds what lies between the last position added and a hot one, or else marks the gap. */
static void add_before(const struct mp_code_section *section, unsigned context, uint64_t added,
                       uint64_t hot)
{
    g_autofree uint64_t *above = g_new(uint64_t, context + 1);
    uint64_t at = position_before(section, hot);
    size_t count = 0;
    for (; at > added && count <= context; at = position_before(section, at))
        above[count++] = at;
    /* A gap of one would take as much room as its mark. */
    bool is_joined = added && at == added;
    if (added && !is_joined)
        add_row(section, 0, NULL);
    for (size_t i = is_joined ? count : MIN(count, context); i-- > 0;)
        add_row(section, above[i], NULL);
}

/* Returns the last position added. */
static uint64_t add_after(const struct mp_code_section *section, unsigned context, uint64_t hot,
                          uint64_t next_hot)
{
    uint64_t added = hot;
    for (unsigned i = 0; i < context; i++) {
        uint64_t at = position_after(section, added);
        if (!at || at >= next_hot)
            break;
        add_row(section, at, NULL);
        added = at;
    }
    return added;
}

static void add_rows(const struct mp_code_section *section, unsigned context)
{
    uint64_t added = 0;
    for (size_t i = 0; i < section->count; i++) {
        uint64_t position = position_of(section->hot[i].place);
        add_before(section, context, added, position);
        add_row(section, position, &section->hot[i]);
        added =
            add_after(section, context, position,
                      i + 1 < section->count ? position_of(section->hot[i + 1].place) : UINT64_MAX);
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

static int in_shown_order(const void *left, const void *right)
{
    const struct mp_hot_place *a = left, *b = right;
    int order = compare_sections(a, b);
    return order ? order : MP_COMPARE(position_of(a->place), position_of(b->place));
}

static void clear_section(void *section)
{
    g_array_unref(((struct mp_code_section *)section)->rows);
}

GArray *mp_code_sections(GArray *hot, unsigned context)
{
    g_array_sort(hot, in_shown_order);
    const struct mp_hot_place *all = (const void *)hot->data;
    GArray *sections = g_array_new(false, false, sizeof(struct mp_code_section));
    g_array_set_clear_func(sections, clear_section);
    for (size_t start = 0, end = 0; start < hot->len; start = end) {
        while (end < hot->len && compare_sections(&all[start], &all[end]) == 0)
            end++;
        struct mp_code_section section = {&all[start], end - start, all[start].place,
                                          g_array_new(false, false, sizeof(struct mp_code_row))};
        add_rows(&section, context);
        g_array_append_val(sections, section);
    }
    return sections;
}

const struct mp_function *mp_code_section_host(const struct mp_code_section *section)
{
    const struct mp_function *host = NULL;
    for (size_t i = 0; i < section->count; i++) {
        const struct mp_location *location = section->hot[i].place->location;
        if (!location)
            continue;
        if (host && mp_location_outermost(location)->function != host)
            return NULL;
        host = mp_location_outermost(location)->function;
    }
    return host == section->first->frame->function ? NULL : host;
}

const char *mp_code_section_path(const struct mp_code_section *section)
{
    const struct mp_frame *frame = section->first->frame;
    const struct mp_module *module = frame->function->module;
    return frame->file ? frame->file : module ? module->path : NULL;
}

char *mp_code_section_excuse(const struct mp_code_section *section)
{
    const struct mp_code_place *place = section->first;
    const struct mp_module *module = place->frame->function->module;
    if (place->source->text)
        return NULL;
    if (!place->module->why_no_code)
        return g_strdup(place->source->why_not_shown);
    return g_strdup_printf("%s, and %s %s", place->source->why_not_shown,
                           module ? module->name : "the code", place->module->why_no_code);
}

char *mp_code_section_label(const struct mp_code_section *section, uint64_t position)
{
    if (!position)
        return g_strdup("");
    return g_strdup_printf(section->first->source->text ? "%" PRIu64 : "%" PRIx64, position);
}

GString *mp_code_printable(const char *text)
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

/* A hot instruction has its line beside it, since that still says where to look. */
static char *instruction_text(const struct mp_code_section *section, const struct mp_code_row *row)
{
    g_autofree char *code = mp_module_file_disassemble(section->first->module, row->position);
    if (!row->hot || row->hot->place->source->state == MP_SOURCE_NONE)
        return g_strdup(code ? code : "");
    return g_strdup_printf("%s%s; line %u", code ? code : "", code ? "  " : "",
                           row->hot->place->frame->line);
}

GString *mp_code_section_text(const struct mp_code_section *section, const struct mp_code_row *row)
{
    const struct mp_source_text *source = section->first->source->text;
    g_autofree char *raw = source ? mp_source_text_line(source, (uint32_t)row->position)
                                  : instruction_text(section, row);
    return mp_code_printable(raw);
}
