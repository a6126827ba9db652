#include "report/diff/stable_key.h"

#include "capture/sites/function_names.h"

#include <inttypes.h>

/* Removes template arguments, and the suffixes that compilers give their copies of a function, such
 * as ".constprop.0" and ".cold". Other dots stay, since Go and Java names contain them. */
static char *stable_name(const char *name)
{
    static const char *const suffixes[] = {" [clone ", ".constprop", ".isra", ".part",
                                           ".cold",    ".lto_priv",  ".llvm", ".localalias"};
    char *stable = mp_name_without_templates(name);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *found = strstr(stable, suffixes[i]);
        const char *end = found ? found + strlen(suffixes[i]) : NULL;
        if (found && (!g_ascii_isalpha(end[-1]) || !*end || *end == '.'))
            *found = '\0';
    }
    char *counter = strrchr(stable, '.');
    if (counter && counter[1] && counter[1 + strspn(counter + 1, "0123456789")] == '\0')
        *counter = '\0';
    return stable;
}

/* A name for the module that matches across captures, even if a library's version or the program's
 * file name has changed. */
static char *module_alias(const struct mp_builds *builds, const char *name)
{
    if (mp_builds_state(builds, name) >= MP_BUILD_CHANGED)
        return g_strdup(name);
    const char *suffix = strstr(name, ".so");
    return suffix ? g_strndup(name, suffix + strlen(".so") - name) : g_strdup("the program");
}

/* Names code that is known only as "module+0x1234". The offset is kept only if the module is the
 * same build in every capture; otherwise *ordered is cleared. */
static char *stable_offset(const struct mp_builds *builds, const char *text, bool *ordered)
{
    const char *plus = g_strrstr(text, "+0x");
    g_autofree char *module = plus ? g_strndup(text, plus - text) : NULL;
    enum mp_build_state state = module ? mp_builds_state(builds, module) : MP_BUILD_ABSENT;
    if (state == MP_BUILD_SAME)
        return g_strdup(text);
    *ordered = false;
    g_autofree char *alias = state != MP_BUILD_ABSENT ? module_alias(builds, module) : NULL;
    return alias ? g_strdup_printf("[unnamed code in %s]", alias) : g_strdup("[unnamed code]");
}

struct mp_stable_key mp_stable_key_of_function(const struct mp_builds *builds,
                                               const struct mp_function *function)
{
    bool ordered = true;
    g_autofree char *stable = function->named ? stable_name(function->name)
                                              : stable_offset(builds, function->name, &ordered);
    const char *name = g_intern_string(stable);
    return (struct mp_stable_key){name, "", name, name, .ordered = true};
}

/* Parses "function (file:line)", "function (module+0x12)" or "module+0x12". Returns the function's
 * stable name, and appends the line or offset to order. */
static char *split_frame(const struct mp_builds *builds, const char *frame, GString *order,
                         bool *ordered)
{
    const char *location = g_str_has_suffix(frame, ")") ? g_strrstr(frame, " (") : NULL;
    const char *digits = frame + strlen(frame);
    while (digits > frame && digits[-1] != ':' && digits[-1] != '+')
        digits--;
    g_string_append_printf(order, "%016" PRIx64, (uint64_t)g_ascii_strtoull(digits, NULL, 0));
    if (!location && strstr(frame, "0x"))
        return stable_offset(builds, frame, ordered);
    g_autofree char *function = location ? g_strndup(frame, location - frame) : g_strdup(frame);
    return stable_name(function);
}

static struct mp_stable_key allocation_key(const struct mp_builds *builds,
                                           const struct mp_alloc_site *site, const char *kind)
{
    g_autoptr(GString) order = g_string_new(NULL);
    g_autoptr(GString) group = g_string_new(NULL);
    g_autoptr(GString) detail = g_string_new(site->via);
    bool ordered = true;
    g_autofree char *group_name = split_frame(builds, site->plain_name, order, &ordered);
    g_string_printf(group, "%s\n%s\n%s", kind, site->via ? site->via : "", group_name);
    for (size_t i = 0; i < site->callers->len; i++) {
        const char *caller = site->callers->pdata[i];
        g_autofree char *function = split_frame(builds, caller, order, &ordered);
        g_string_append_printf(group, "\n%s", function);
        g_string_append_printf(detail, "%sfrom %s", detail->len ? ", " : "", caller);
    }
    if (site->file)
        g_string_append_printf(group, "\n%s", basename(site->file));
    return (struct mp_stable_key){.group = g_intern_string(group->str),
                                  .order = g_intern_string(order->str),
                                  .name = g_intern_string(site->plain_name),
                                  .group_name = g_intern_string(group_name),
                                  .detail = detail->len ? g_intern_string(detail->str) : NULL,
                                  .variable = g_intern_string(site->variable),
                                  .kind = kind,
                                  .ordered = ordered};
}

/* Removes the parts of a name that vary between runs or builds: the id in "[tls:1234]", the module
 * in "app .rodata" and "/bin/app [bss]", and the counter in a static variable's "table.0". */
static char *stable_data_name(const struct mp_builds *builds, const struct mp_alloc_site *site)
{
    const char *name = site->plain_name;
    if (g_str_has_prefix(name, "[tls:") || g_str_has_prefix(name, "[stack:"))
        return g_strdup_printf("[%s of threads]", mp_memory_kind_name(site->kind));
    if (site->kind == MP_MEMORY_NAMED)
        return g_strdup(name);
    const char *file = *name == '/' ? basename(name) : name, *space = strrchr(file, ' ');
    g_autofree char *module = space ? g_strndup(file, space - file) : NULL;
    bool is_section = module && mp_builds_state(builds, module) != MP_BUILD_ABSENT;
    if (is_section || (*name == '/' && mp_builds_state(builds, file) != MP_BUILD_ABSENT)) {
        g_autofree char *alias = module_alias(builds, is_section ? module : file);
        return g_strconcat(alias, is_section ? space : "", NULL);
    }
    return site->module && !space ? stable_name(name) : g_strdup(name);
}

struct mp_stable_key mp_stable_key_of_site(const struct mp_builds *builds,
                                           const struct mp_alloc_site *site)
{
    const char *kind = mp_memory_kind_name(site->kind);
    if (site->stack_count > 0 && site->kind != MP_MEMORY_NAMED)
        return allocation_key(builds, site, kind);
    g_autofree char *stable = stable_data_name(builds, site);
    g_autofree char *group = g_strconcat(kind, "\n", stable, NULL);
    const char *name = g_intern_string(stable);
    return (struct mp_stable_key){g_intern_string(group), "", name, name, .kind = kind,
                                  .ordered = true};
}
