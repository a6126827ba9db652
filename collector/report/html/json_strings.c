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

json_t *mp_html_symbol(const char *name)
{
    g_autofree char *shorter = name ? mp_symbol_shorten(name) : NULL;
    const char *plain = shorter ? shorter : name;
    if (!plain || g_utf8_strlen(plain, -1) <= MAX_SYMBOL_CHARACTERS)
        return mp_html_text(plain);
    g_autofree char *start = g_utf8_substring(plain, 0, MAX_SYMBOL_CHARACTERS);
    g_autofree char *cut = g_strconcat(start, "…", NULL);
    return mp_html_text(cut);
}

json_t *mp_html_source_line(const struct mp_frame *frame)
{
    const struct mp_module *module = frame->function->module;
    if (!frame->file || !frame->line)
        return mp_html_text(module ? module->name : NULL);
    g_autofree char *text = g_strdup_printf("%s:%u", basename(frame->file), frame->line);
    return mp_html_text(text);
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
