#include "report/query/builds.h"

#include "capture/reader.h"

#include <glib.h>
#include <string.h>

struct module_build {
    const char *id; /* interned */
    bool rebuilt;
    size_t captures, last_capture;
};

struct mp_builds {
    GHashTable *by_name;
    size_t captures;
};

static bool add_module(sqlite3_stmt *row, void *context)
{
    struct mp_builds *builds = context;
    const char *path = (const char *)sqlite3_column_text(row, 0);
    const char *id = (const char *)sqlite3_column_text(row, 1);
    const char *name = basename(path ? path : "?");
    struct module_build *build = g_hash_table_lookup(builds->by_name, name);
    if (!build) {
        build = g_new0(struct module_build, 1);
        build->id = g_intern_string(id);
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
    builds->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (; *paths; paths++) {
        builds->captures++;
        struct mp_reader *reader = mp_reader_open(*paths, err);
        bool read = reader && mp_reader_each(reader, "SELECT path, build_id FROM module",
                                             add_module, builds, err);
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

enum mp_build_state mp_builds_state(const struct mp_builds *builds, const char *name)
{
    const struct module_build *build = g_hash_table_lookup(builds->by_name, name);
    if (!build)
        return MP_BUILD_ABSENT;
    if (build->captures < builds->captures)
        return MP_BUILD_IN_SOME;
    return build->rebuilt ? MP_BUILD_CHANGED : MP_BUILD_SAME;
}
