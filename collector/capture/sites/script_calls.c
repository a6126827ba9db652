#include "capture/sites/script_calls.h"

#include <string.h>

static bool holds_packages(const char *folder)
{
    return strcmp(folder, "site-packages") == 0 || strcmp(folder, "dist-packages") == 0 ||
           g_str_has_prefix(folder, "python3") || strcmp(folder, "lib-dynload") == 0;
}

/* "numpy" for ".../site-packages/numpy/core/numeric.py". The caller frees it; NULL for none. */
static char *package_of(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path ? path : "", "/", 0);
    for (guint i = g_strv_length(parts); i-- > 1;) {
        if (holds_packages(parts[i - 1]))
            return g_strndup(parts[i], strcspn(parts[i], "."));
    }
    return NULL;
}

static char *describe_script_function(const struct mp_frame *frame)
{
    g_autofree char *package = package_of(frame->file);
    const char *name = frame->function->name;
    if (!package) /* as for the interpreter's built-in importer */
        return frame->file && frame->file[0] == '<' ? NULL : g_strdup(name);
    if (strcmp(name, "<module>") == 0)
        return g_strconcat("import ", package, NULL);
    return g_strconcat(package, ".", name, NULL);
}

/* What a decorator puts around the function that the script called. */
static bool is_decoration(const char *function)
{
    return strstr(function, "<locals>") || strcmp(function, "wrapper") == 0 ||
           strcmp(function, "inner") == 0;
}

static char *describe_native_function(const struct mp_function *function)
{
    if (!function->module)
        return NULL;
    if (function->named && mp_role_of_function(function, NULL) < MP_ROLE_LIBRARY)
        return g_strdup(function->name);
    g_autofree char *package = package_of(function->module->path);
    /* "_sqlite3" is the native part of sqlite3. */
    return package ? g_strdup(package + (package[0] == '_')) : NULL;
}

char *mp_script_call_describe(const struct mp_trace *trace)
{
    char *call = NULL;
    for (size_t i = trace->origin; !call && i-- > 0;) {
        const struct mp_stack_step *step = &trace->steps[i];
        if (mp_step_is_script(step) && step->role == MP_ROLE_LIBRARY &&
            !is_decoration(step->frame->function->name))
            call = describe_script_function(step->frame);
    }
    for (size_t i = trace->origin; !call && i-- > 0;) {
        if (!mp_step_is_script(&trace->steps[i]))
            call = describe_native_function(trace->steps[i].frame->function);
    }
    return call;
}
