#include "binary/symbol/debug_fetcher.h"

#include "binary/symbol/supplement.h"
#include "util/credentials.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fts.h>
#include <glib.h>
#include <string.h>

struct mp_fetcher {
    const char *const *dirs;
    struct mp_credentials self;
    GHashTable *paths;       /* by build id; NULL until the folders have been searched */
    GHashTable *ranks;       /* of those files */
    GHashTable *split_files; /* a GPtrArray of paths, by file name */
    bool client_tried;
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_end) *end;
    const char *error;
};

struct mp_fetcher *mp_fetcher_new(const char *const *dirs)
{
    struct mp_fetcher *fetcher = g_new0(struct mp_fetcher, 1);
    fetcher->dirs = dirs;
    fetcher->self = mp_credentials_self();
    return fetcher;
}

void mp_fetcher_free(struct mp_fetcher *fetcher)
{
    if (fetcher->client)
        fetcher->end(fetcher->client);
    g_clear_pointer(&fetcher->paths, g_hash_table_unref);
    g_clear_pointer(&fetcher->split_files, g_hash_table_unref);
    g_clear_pointer(&fetcher->ranks, g_hash_table_unref);
    g_free(fetcher);
}

static void add_split_file(struct mp_fetcher *fetcher, const char *path)
{
    GPtrArray *paths = g_hash_table_lookup(fetcher->split_files, basename(path));
    if (!paths) {
        paths = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(fetcher->split_files, g_strdup(basename(path)), paths);
    }
    g_ptr_array_add(paths, g_strdup(path));
}

/* Chooses among files with the same build id. What dwz shares may be only strings. */
static int rank_of(const struct mp_image *file)
{
    if (mp_image_has_dwarf(file))
        return 3;
    if (mp_image_section_of_type(file, SHT_SYMTAB, NULL))
        return 2;
    return mp_image_section(file, ".gnu_debugdata", NULL) ||
           mp_image_section(file, ".debug_str", NULL);
}

static void consider_file(struct mp_fetcher *fetcher, const char *path)
{
    struct mp_image *file = mp_image_adopt(mp_credentials_open(&fetcher->self, path));
    g_autofree char *build_id = file ? mp_debug_file_id(file) : NULL;
    if (mp_image_section(file, ".debug_info.dwo", NULL))
        add_split_file(fetcher, path);
    if (build_id &&
        rank_of(file) > GPOINTER_TO_INT(g_hash_table_lookup(fetcher->ranks, build_id))) {
        g_hash_table_insert(fetcher->ranks, g_strdup(build_id), GINT_TO_POINTER(rank_of(file)));
        g_hash_table_insert(fetcher->paths, g_strdup(build_id), g_strdup(path));
    }
    mp_image_close(file);
}

static void search_folders(struct mp_fetcher *fetcher)
{
    fetcher->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    fetcher->ranks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    fetcher->split_files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    if (!fetcher->dirs || !fetcher->dirs[0])
        return;
    FTS *tree =
        fts_open((char *const *)fetcher->dirs, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            consider_file(fetcher, entry->fts_path);
    }
    fts_close(tree);
}

/* Loaded on demand: linking it would add curl and its TLS libraries to the start of every run. */
static void start_client(struct mp_fetcher *fetcher)
{
    fetcher->client_tried = true;
    const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !urls[strspn(urls, " ")])
        return;
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (library) {
        __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
        fetcher->find = dlsym(library, "debuginfod_find_debuginfo");
        fetcher->end = dlsym(library, "debuginfod_end");
        fetcher->client = begin && fetcher->find && fetcher->end ? begin() : NULL;
    }
    if (!fetcher->client)
        fetcher->error = "libdebuginfod.so.1 is not installed";
}

int mp_fetcher_open(void *context, const char *build_id)
{
    struct mp_fetcher *fetcher = context;
    if (!fetcher->paths)
        search_folders(fetcher);
    const char *path = g_hash_table_lookup(fetcher->paths, build_id);
    if (path)
        return mp_credentials_open(&fetcher->self, path);
    if (!fetcher->client_tried)
        start_client(fetcher);
    /* The id becomes part of a URL and of a path in the cache. */
    if (!fetcher->client || !build_id[0] || build_id[strspn(build_id, "0123456789abcdef")])
        return -1;
    int fd = fetcher->find(fetcher->client, (const unsigned char *)build_id, 0, NULL);
    if (fd < 0 && fd != -ENOENT)
        fetcher->error = g_strerror(-fd);
    return MAX(fd, -1);
}

void mp_fetcher_list_named(void *context, const char *name, GPtrArray *paths)
{
    struct mp_fetcher *fetcher = context;
    if (!fetcher->paths)
        search_folders(fetcher);
    const GPtrArray *found = g_hash_table_lookup(fetcher->split_files, name);
    for (size_t i = 0; found && i < found->len; i++)
        g_ptr_array_add(paths, g_strdup(found->pdata[i]));
}

const char *mp_fetcher_error(const struct mp_fetcher *fetcher)
{
    return fetcher->error;
}
