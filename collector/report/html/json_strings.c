#include "report/html/json_strings.h"

#include "report/output/cell_text.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_SYMBOL_CHARACTERS = 160 };

json_t *mp_html_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GString) escaped = g_string_new(NULL);
    mp_terminal_escape(escaped, valid);
    return json_string(escaped->str);
}

json_t *mp_html_cut_text(const char *text, long max_characters)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    if (!valid || g_utf8_strlen(valid, -1) <= max_characters)
        return mp_html_text(valid);
    g_autofree char *start = g_utf8_substring(valid, 0, max_characters);
    g_autofree char *cut = g_strconcat(start, "…", NULL);
    return mp_html_text(cut);
}

json_t *mp_html_symbol(const char *name)
{
    g_autofree char *shorter = name ? mp_symbol_shorten(name) : NULL;
    return mp_html_cut_text(shorter ? shorter : name, MAX_SYMBOL_CHARACTERS);
}

json_t *mp_html_source_line(const struct mp_frame *frame)
{
    const struct mp_module *module = frame->function->module;
    if (!frame->file || !frame->line)
        return mp_html_text(module ? module->name : NULL);
    g_autofree char *text = g_strdup_printf("%s:%u", basename(frame->file), frame->line);
    return mp_html_text(text);
}

json_t *mp_html_line_id(const struct mp_frame *frame)
{
    return json_sprintf("%u:%x:%u", frame->function->id, frame->file ? g_str_hash(frame->file) : 0,
                        frame->line);
}

json_t *mp_html_thread(const struct mp_thread *thread)
{
    return json_pack("{sI si so}", "id", (json_int_t)thread->id, "tid", thread->tid, "name",
                     mp_html_symbol(thread->name));
}

json_t *mp_html_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

char mp_html_mark(const struct mp_cell *cell)
{
    if (cell->upper_bound || cell->lower_bound)
        return cell->upper_bound ? 'u' : 'l';
    return cell->is_estimate ? 'e' : '\0';
}

char *mp_html_range(const struct mp_cell *cell)
{
    return cell->high > 0 ? g_strdup_printf("may be %.0f–%.0f%%", cell->low, cell->high) : NULL;
}

json_t *mp_html_percent(const struct mp_cell *cell)
{
    if (!cell->known)
        return json_null();
    g_autofree char *range = mp_html_range(cell);
    const char mark[] = {mp_html_mark(cell), '\0'};
    return json_pack("{sf ss ss?}", "value", cell->real, "mark", mark, "aside", range);
}

void mp_html_free_json(void *json)
{
    json_decref(json);
}
