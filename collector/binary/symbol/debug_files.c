#include "binary/symbol/debug_files.h"

#include <elfutils/libdwelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct mp_debug {
    struct mp_credentials owner;
    const struct mp_debug_search *search;
    struct mp_image *binary, *separate;
    struct mp_image *shared; /* what dwz factored out of a package's debug files */
    char *dwarf_path;        /* of the file that holds the DWARF */
    Dwarf *dwarf, *shared_dwarf;
    bool dwarf_tried;
};

/* Identifies the right debug file: the build id, or without one the debuglink's checksum. */
struct file_identity {
    const char *build_id;
    GElf_Word crc;
};

static bool has_crc(int fd, GElf_Word expected)
{
    enum { CHUNK_BYTES = 1 << 16 };
    g_autofree Bytef *chunk = g_malloc(CHUNK_BYTES);
    uLong crc = 0;
    ssize_t count;
    for (off_t at = 0; (count = pread(fd, chunk, CHUNK_BYTES, at)) > 0; at += count)
        crc = crc32(crc, chunk, count);
    return count == 0 && crc == expected;
}

static struct mp_image *open_if_wanted(int fd, const struct file_identity *wanted)
{
    struct mp_image *file = mp_image_adopt(fd);
    if (!file)
        return NULL;
    if (wanted->build_id ? g_strcmp0(mp_image_build_id(file), wanted->build_id) == 0
                         : has_crc(fd, wanted->crc))
        return file;
    mp_image_close(file);
    return NULL;
}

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

/* The places for a file that `referrer` names as `link`, which may be NULL. */
static GPtrArray *candidate_paths(const struct mp_debug *debug, const char *build_id,
                                  const char *referrer, const char *link)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = g_path_get_dirname(referrer);
    for (const char *const *dir = debug->search->dirs; dir && *dir; dir++)
        add_paths_in(paths, *dir, build_id, folder, link);
    add_paths_in(paths, SYSTEM_DEBUG_DIR, build_id, folder, link);
    if (link) {
        g_ptr_array_add(paths,
                        g_build_filename(g_path_is_absolute(link) ? "" : folder, link, NULL));
        g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
    }
    return paths;
}

static bool adds_names(const struct mp_debug *debug, const struct mp_image *file)
{
    return mp_image_has_dwarf(file) || mp_image_section(file, ".debug_str", NULL) ||
           (mp_image_section_of_type(file, SHT_SYMTAB, NULL) &&
            !mp_image_section_of_type(debug->binary, SHT_SYMTAB, NULL));
}

/* If found_path is not NULL, it is replaced by the path at which the file was found. */
static struct mp_image *find_file(const struct mp_debug *debug, const struct file_identity *wanted,
                                  const char *referrer, const char *link, char **found_path)
{
    g_autoptr(GPtrArray) paths = candidate_paths(debug, wanted->build_id, referrer, link);
    for (size_t i = 0; i < paths->len; i++) {
        struct mp_image *file =
            open_if_wanted(mp_credentials_open(&debug->owner, paths->pdata[i]), wanted);
        if (file && adds_names(debug, file)) {
            if (found_path) {
                g_free(*found_path);
                *found_path = g_ptr_array_steal_index(paths, i);
            }
            return file;
        }
        mp_image_close(file);
    }
    if (!debug->search->fetch || !wanted->build_id)
        return NULL;
    return open_if_wanted(debug->search->fetch(debug->search->context, wanted->build_id), wanted);
}

struct mp_debug *mp_debug_open(int fd, const char *path, const char *build_id,
                               const struct mp_credentials *owner,
                               const struct mp_debug_search *search)
{
    struct mp_debug *debug = g_new0(struct mp_debug, 1);
    struct file_identity wanted = {.build_id = build_id};
    debug->owner = *owner;
    debug->search = search;
    debug->dwarf_path = g_strdup(path);
    debug->binary = build_id ? open_if_wanted(fd, &wanted) : mp_image_adopt(fd);
    const char *link = NULL;
    if (debug->binary) {
        wanted.build_id = mp_image_build_id(debug->binary);
        link = dwelf_elf_gnu_debuglink(mp_image_elf(debug->binary), &wanted.crc);
    }
    if (!mp_image_has_dwarf(debug->binary))
        debug->separate = find_file(debug, &wanted, path, link, &debug->dwarf_path);
    if (!debug->binary && !debug->separate)
        g_clear_pointer(&debug, mp_debug_close);
    return debug;
}

void mp_debug_close(struct mp_debug *debug)
{
    if (!debug)
        return;
    dwarf_end(debug->dwarf);
    dwarf_end(debug->shared_dwarf);
    mp_image_close(debug->shared);
    mp_image_close(debug->separate);
    mp_image_close(debug->binary);
    g_free(debug->dwarf_path);
    g_free(debug);
}

struct mp_image *mp_debug_binary(const struct mp_debug *debug)
{
    return debug->binary;
}

const struct mp_image *mp_debug_separate_file(const struct mp_debug *debug)
{
    return debug->separate;
}

/* Otherwise libdw would open any path that the file names, with our rights. */
static bool attach_shared_dwarf(struct mp_debug *debug)
{
    const char *link;
    const void *id;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(debug->dwarf, &link, &id);
    if (id_bytes <= 0)
        return id_bytes == 0;
    g_autofree char *build_id = mp_build_id_to_hex(id, id_bytes);
    debug->shared = find_file(debug, &(struct file_identity){.build_id = build_id},
                              debug->dwarf_path, link, NULL);
    if (!debug->shared || mp_image_section(debug->shared, ".gnu_debugaltlink", NULL))
        return false;
    debug->shared_dwarf = dwarf_begin_elf(mp_image_elf(debug->shared), DWARF_C_READ, NULL);
    if (debug->shared_dwarf)
        dwarf_setalt(debug->dwarf, debug->shared_dwarf);
    return debug->shared_dwarf != NULL;
}

Dwarf *mp_debug_dwarf(struct mp_debug *debug)
{
    const struct mp_image *file = debug->separate ? debug->separate : debug->binary;
    if (debug->dwarf_tried || !mp_image_has_dwarf(file))
        return debug->dwarf;
    debug->dwarf_tried = true;
    debug->dwarf = dwarf_begin_elf(mp_image_elf(file), DWARF_C_READ, NULL);
    if (debug->dwarf && !attach_shared_dwarf(debug))
        g_clear_pointer(&debug->dwarf, dwarf_end);
    return debug->dwarf;
}

bool mp_debug_dwarf_is_slow(const struct mp_debug *debug)
{
    return !debug->dwarf_tried && g_str_has_prefix(debug->dwarf_path, SYSTEM_DEBUG_DIR "/");
}
