#include "report/html/json_strings.h"

#include "capture/sites/function_names.h"
#include "report/output/terminal.h"

#include <inttypes.h>
#include <string.h>

enum { LONG_SYMBOL_BYTES = 32, MAX_SYMBOL_CHARACTERS = 160 };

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
    if (!name || strlen(name) <= LONG_SYMBOL_BYTES)
        return mp_html_text(name);
    g_autofree char *plain = strchr(name, '<') ? mp_name_without_templates(name) : g_strdup(name);
    if (g_utf8_strlen(plain, -1) <= MAX_SYMBOL_CHARACTERS)
        return mp_html_text(plain);
    *g_utf8_offset_to_pointer(plain, MAX_SYMBOL_CHARACTERS) = '\0';
    g_autofree char *cut = g_strconcat(plain, "…", NULL);
    return mp_html_text(cut);
}

json_t *mp_html_source_line(const struct mp_frame *frame)
{
    const struct mp_module *module = frame->function->module;
    if (!frame->file || !frame->line)
        return mp_html_text(module ? module->name : NULL);
    g_autofree char *place = g_strdup_printf("%s:%u", basename(frame->file), frame->line);
    return mp_html_text(place);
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
