#include "capture/module_warnings.h"

#include <string.h>

enum { MAX_NAMES = 3 };

/* By whether the module was readable. Older captures hold the stored texts, which must stay. */
static const struct module_wording {
    const char *stored, *one, *several, *remedy;
} wordings[] = {
    {" could not be read (deleted, replaced or out of reach), so it is shown as offsets; for "
     "names, run 'memprof symbolize --debug-dir' with the folder of a copy, or keep it in place "
     "and readable while recording",
     "could not be read", "could not be read",
     " (deleted, replaced or out of reach); for names, run 'memprof symbolize --debug-dir' with "
     "the folder of a copy"},
    {" has no symbols, so it is shown as offsets; for names, get its debug file (a -dbgsym "
     "package, DEBUGINFOD_URLS or --debug-dir) and run 'memprof symbolize' on the capture",
     "has no symbols", "have no symbols",
     "; for names, run 'memprof symbolize' with debug files (-dbgsym packages, DEBUGINFOD_URLS or "
     "--debug-dir)"},
};

char *mp_module_warning(const char *path, bool readable)
{
    return g_strconcat(path, wordings[readable].stored, NULL);
}

bool mp_is_module_warning(const char *text)
{
    return g_str_has_suffix(text, wordings[false].stored) ||
           g_str_has_suffix(text, wordings[true].stored);
}

char *mp_debug_warning(const char *path, const char *problem)
{
    return g_strconcat(path, MP_DEBUG_WARNING_MARK, problem, NULL);
}

bool mp_is_debug_warning(const char *text)
{
    return strstr(text, MP_DEBUG_WARNING_MARK) != NULL;
}

static GPtrArray *file_names(const GPtrArray *stored, const struct module_wording *wording)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < stored->len; i++) {
        const char *text = stored->pdata[i];
        if (!g_str_has_suffix(text, wording->stored))
            continue;
        g_autofree char *path = g_strndup(text, strlen(text) - strlen(wording->stored));
        if (g_hash_table_contains(seen, basename(path)))
            continue;
        char *name = g_strdup(basename(path));
        g_ptr_array_add(names, name);
        g_hash_table_add(seen, name);
    }
    return names;
}

static char *spell_warning(const GPtrArray *names, const struct module_wording *wording)
{
    GString *text = g_string_new(names->pdata[0]);
    for (guint i = 1; i < MIN(names->len, MAX_NAMES); i++)
        g_string_append_printf(text, "%s%s", i + 1 == names->len ? " and " : ", ",
                               (const char *)names->pdata[i]);
    if (names->len > MAX_NAMES)
        g_string_append_printf(text, " and %u more", names->len - MAX_NAMES);
    g_string_append_printf(text, " %s%s", names->len == 1 ? wording->one : wording->several,
                           wording->remedy);
    return g_string_free(text, false);
}

void mp_module_warnings_join(const GPtrArray *stored, GPtrArray *joined)
{
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++) {
        g_autoptr(GPtrArray) names = file_names(stored, &wordings[i]);
        if (names->len > 0)
            g_ptr_array_add(joined, spell_warning(names, &wordings[i]));
    }
}
