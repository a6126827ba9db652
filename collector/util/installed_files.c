#include "util/installed_files.h"

#include "memprof_launcher.h"

#include <glib.h>
#include <glob.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const char *launcher;

void mp_take_over_from_launcher(void)
{
    launcher = g_getenv(MP_ENV_LAUNCHER);
    if (!launcher)
        return;
    g_unsetenv(MP_ENV_LAUNCHER);
    for (char **entry = environ; *entry; entry++) {
        if (g_str_has_prefix(*entry, MP_ENV_HELD_PREFIX))
            *entry += strlen(MP_ENV_HELD_PREFIX);
    }
    prctl(PR_SET_NAME, "memprof"); /* the kernel has named us after the loader */
}

const char *mp_own_program(void)
{
    return launcher ? launcher : "/proc/self/exe";
}

char *mp_find_own_library(const char *name, struct mp_error *err)
{
    static const char *const places[] = {".", "../lib", "../lib64"};
    g_autofree char *self =
        launcher ? g_strdup(launcher) : g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "");
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *relative = g_build_filename(places[i], name, NULL);
        char *path = g_canonicalize_filename(relative, folder);
        if (access(path, R_OK) == 0)
            return path;
        g_free(path);
    }
    mp_fail(err, "run 'make', or 'make install' again", "there is no %s near %s", name, folder);
    return NULL;
}

char **mp_find_allocators(const char *root)
{
    static const char *const files[] = {"libmimalloc.so.[23]", "libtcmalloc_minimal.so.4",
                                        "libjemalloc.so.2"};
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        /* The folders for 64 bits come first, since lib may hold a 32-bit copy. */
        g_autofree char *pattern = g_build_filename(
            root, "usr/{lib/*64-linux-gnu,lib64,lib,local/lib64,local/lib}", files[i], NULL);
        glob_t found = {0};
        if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
            g_strv_builder_add(paths, found.gl_pathv[0]);
        globfree(&found);
    }
    return g_strv_builder_end(paths);
}
