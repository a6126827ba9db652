#include "report/diff/stable_key.h"

#include "capture/reader.h"
#include "capture/sites/function_names.h"

#include <inttypes.h>

struct build {
    char *id;
    bool rebuilt;
    size_t captures, last_capture;
};

struct mp_builds {
    GHashTable *by_name;
    size_t captures;
};

static void free_build(void *build)
{
    g_free(((struct build *)build)->id);
    g_free(build);
}

static bool note_module(sqlite3_stmt *row, void *context)
{
    struct mp_builds *builds = context;
    const char *path = (const char *)sqlite3_column_text(row, 0);
    const char *id = (const char *)sqlite3_column_text(row, 1);
    const char *name = basename(path ? path : "?");
    struct build *build = g_hash_table_lookup(builds->by_name, name);
    if (!build) {
        build = g_new0(struct build, 1);
        build->id = g_strdup(id);
        g_hash_table_insert(builds->by_name, g_strdup(name), build);
    }
    build->rebuilt |= !id || g_strcmp0(id, build->id) != 0;
    build->captures += build->last_capture != builds->captures;
    build->last_capture = builds->captures;
    return true;
}

struct mp_builds *mp_builds_read(const char *const *paths, struct mp_error *err)
{
    struct mp_builds *builds = g_new0(struct mp_builds, 1);
    builds->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_build);
    for (; *paths; paths++) {
        builds->captures++;
        struct mp_reader *reader = mp_reader_open(*paths, err);
        bool read = reader && mp_reader_each(reader, "SELECT path, build_id FROM module",
                                             note_module, builds, err);
        mp_reader_close(reader);
        if (!read) {
            mp_builds_free(builds);
            return NULL;
        }
    }
    return builds;
}

void mp_builds_free(struct mp_builds *builds)
{
    if (builds)
        g_hash_table_unref(builds->by_name);
    g_free(builds);
}

/* Without template arguments, or what compilers add to their copies: ".constprop.0", ".cold". Other
 * dots stay, since Go's and Java's names are made of them. */
static char *stable_name(const char *name)
{
    static const char *const marks[] = {" [clone ", ".constprop", ".isra", ".part",
                                        ".cold",    ".lto_priv",  ".llvm", ".localalias"};
    char *stable = mp_name_without_templates(name);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        char *mark = strstr(stable, marks[i]);
        const char *end = mark ? mark + strlen(marks[i]) : NULL;
        if (mark && (!g_ascii_isalpha(end[-1]) || !*end || *end == '.'))
            *mark = '\0';
    }
    char *counter = strrchr(stable, '.');
    if (counter && counter[1] && counter[1 + strspn(counter + 1, "0123456789")] == '\0')
        *counter = '\0';
    return stable;
}

static bool is_everywhere(const struct mp_builds *builds, const struct build *build)
{
    return build && build->captures == builds->captures;
}

/* A library may have changed its version, and the program its whole name. */
static char *module_alias(const struct mp_builds *builds, const char *name)
{
    if (is_everywhere(builds, g_hash_table_lookup(builds->by_name, name)))
        return g_strdup(name);
    const char *suffix = strstr(name, ".so");
    return suffix ? g_strndup(name, suffix + strlen(".so") - name) : g_strdup("the program");
}

/* For code that is known only as "module+0x1234". Addresses hold within one build, and no further.
 */
static char *stable_offset(const struct mp_builds *builds, const char *text, bool *ordered)
{
    const char *plus = g_strrstr(text, "+0x");
    g_autofree char *module = plus ? g_strndup(text, plus - text) : NULL;
    const struct build *build = module ? g_hash_table_lookup(builds->by_name, module) : NULL;
    if (is_everywhere(builds, build) && !build->rebuilt)
        return g_strdup(text);
    *ordered = false;
    g_autofree char *alias = build ? module_alias(builds, module) : NULL;
    return alias ? g_strdup_printf("[unnamed code in %s]", alias) : g_strdup("[unnamed code]");
}

struct mp_stable_key mp_stable_key_of_function(const struct mp_builds *builds,
                                               const struct mp_function *function)
{
    bool ordered = true;
    char *name = function->named ? stable_name(function->name)
                                 : stable_offset(builds, function->name, &ordered);
    return (struct mp_stable_key){.group = g_strdup(name),
                                  .order = g_strdup(""),
                                  .name = name,
                                  .group_name = g_strdup(name),
                                  .ordered = true};
}

/* Takes "function (file:line)", "function (module+0x12)" or "module+0x12" apart. Returns the
 * function, and appends its place to order. */
static char *split_frame(const struct mp_builds *builds, const char *frame, GString *order,
                         bool *ordered)
{
    const char *place = g_str_has_suffix(frame, ")") ? g_strrstr(frame, " (") : NULL;
    const char *digits = frame + strlen(frame);
    while (digits > frame && digits[-1] != ':' && digits[-1] != '+')
        digits--;
    g_string_append_printf(order, "%016" PRIx64, (uint64_t)g_ascii_strtoull(digits, NULL, 0));
    if (!place && strstr(frame, "0x"))
        return stable_offset(builds, frame, ordered);
    g_autofree char *function = place ? g_strndup(frame, place - frame) : g_strdup(frame);
    return stable_name(function);
}

static void set_allocation_key(const struct mp_builds *builds, const struct mp_alloc_site *site,
                               struct mp_stable_key *key)
{
    GString *order = g_string_new(NULL), *group = g_string_new(NULL);
    GString *detail = g_string_new(site->via);
    key->name = g_strdup(site->name);
    key->group_name = split_frame(builds, site->name, order, &key->ordered);
    g_string_printf(group, "%s\n%s\n%s", mp_memory_kind_name(site->kind),
                    site->via ? site->via : "", key->group_name);
    for (size_t i = 0; i < site->callers->len; i++) {
        const char *caller = site->callers->pdata[i];
        bool placed = true;
        g_autofree char *function = split_frame(builds, caller, order, &placed);
        g_string_append_printf(group, "\n%s", function);
        g_string_append_printf(detail, "%sfrom %s", detail->len ? ", " : "", caller);
        key->ordered &= placed;
    }
    if (site->file)
        g_string_append_printf(group, "\n%s", basename(site->file));
    key->group = g_string_free(group, false);
    key->order = g_string_free(order, false);
    key->detail = g_string_free(detail, detail->len == 0);
}

/* Takes out of a name what changes by itself: the id in "[tls:1234]", the module in "app .rodata"
 * and "/bin/app [bss]", and the counter in a static variable's "table.0". */
static char *stable_data_name(const struct mp_builds *builds, const struct mp_alloc_site *site)
{
    const char *name = site->name;
    if (g_str_has_prefix(name, "[tls:") || g_str_has_prefix(name, "[stack:"))
        return g_strdup_printf("[%s of threads]", mp_memory_kind_name(site->kind));
    if (site->kind == MP_MEMORY_NAMED)
        return g_strdup(name);
    const char *file = *name == '/' ? basename(name) : name, *space = strrchr(file, ' ');
    g_autofree char *module = space ? g_strndup(file, space - file) : NULL;
    const char *rest = module && g_hash_table_contains(builds->by_name, module) ? space : "";
    if (*rest || (*name == '/' && g_hash_table_contains(builds->by_name, file))) {
        g_autofree char *alias = module_alias(builds, *rest ? module : file);
        return g_strconcat(alias, rest, NULL);
    }
    return site->module && !space ? stable_name(name) : g_strdup(name);
}

struct mp_stable_key mp_stable_key_of_site(const struct mp_builds *builds,
                                           const struct mp_alloc_site *site)
{
    struct mp_stable_key key = {.kind = g_strdup(mp_memory_kind_name(site->kind)), .ordered = true};
    if (site->stack_count > 0 && site->kind != MP_MEMORY_NAMED) {
        set_allocation_key(builds, site, &key);
        return key;
    }
    key.name = stable_data_name(builds, site);
    key.group_name = g_strdup(key.name);
    key.group = g_strconcat(mp_memory_kind_name(site->kind), "\n", key.name, NULL);
    key.order = g_strdup("");
    return key;
}

void mp_stable_key_clear(struct mp_stable_key *key)
{
    g_free(key->group);
    g_free(key->order);
    g_free(key->name);
    g_free(key->detail);
    g_free(key->kind);
    g_free(key->group_name);
}
