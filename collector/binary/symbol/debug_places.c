#include "binary/symbol/debug_places.h"

#include <errno.h>
#include <string.h>

static void add_paths_in(GPtrArray *paths, const char *root, const char *build_id,
                         const char *folder, const char *link)
{
    if (build_id && strlen(build_id) > 2)
        g_ptr_array_add(
            paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", root, build_id, build_id + 2));
    if (link) {
        g_ptr_array_add(paths, g_build_filename(root, folder, link, NULL));
        g_ptr_array_add(paths, g_build_filename(root, link, NULL));
    }
}

GPtrArray *mp_debug_places(const struct mp_debug_search *search, const char *build_id,
                           const char *referrer, const char *link)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = g_path_get_dirname(referrer);
    for (const char *const *dir = search->dirs; dir && *dir; dir++)
        add_paths_in(paths, *dir, build_id, folder, link);
    add_paths_in(paths, MP_SYSTEM_DEBUG_DIR, build_id, folder, link);
    if (!link)
        return paths;
    g_ptr_array_add(paths, g_build_filename(g_path_is_absolute(link) ? "" : folder, link, NULL));
    g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
    /* The file may have been moved together with the referrer. */
    if (strchr(link, '/'))
        g_ptr_array_add(paths, g_build_filename(folder, strrchr(link, '/'), NULL));
    return paths;
}

const char *mp_debug_why_unopened(int cause)
{
    switch (cause) {
    case ENOENT:
    case ENOTDIR:
        return NULL;
    case EINVAL:
        return "is not a regular file";
    case EACCES:
        return "is out of the user's reach";
    default:
        return "cannot be read";
    }
}
