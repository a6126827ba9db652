#include "binary/symbol/debug_files.h"

#include "binary/symbol/supplement.h"
#include "util/disk.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

struct mp_debug {
    struct mp_credentials owner;
    const struct mp_debug_search *search;
    struct mp_image *binary, *separate;
    struct mp_image *shared; /* what dwz factored out of a package's debug files */
    struct mp_dwarf_sections *sections, *shared_sections;
    void *abbreviations; /* from mp_supplement_convert */
    char *path;
    char *dwarf_path; /* of the file that holds the DWARF */
    Dwarf *dwarf, *shared_dwarf;
    struct mp_split_units *split_units;
    char *problem, *read_failure; /* the second is said only if that happens */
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
    g_autofree char *id = mp_debug_file_id(file);
    if (wanted->build_id ? g_strcmp0(id, wanted->build_id) == 0 : has_crc(fd, wanted->crc))
        return file;
    mp_image_close(file);
    return NULL;
}

static bool adds_names(const struct mp_debug *debug, const struct mp_image *file)
{
    if (mp_image_has_dwarf(file) || mp_image_section(file, ".debug_str", NULL))
        return true;
    if (mp_image_section_of_type(debug->binary, SHT_SYMTAB, NULL))
        return false;
    return mp_image_section_of_type(file, SHT_SYMTAB, NULL) ||
           (mp_image_section(file, ".gnu_debugdata", NULL) &&
            !mp_image_section(debug->binary, ".gnu_debugdata", NULL));
}

/* If found_path is not NULL, it is replaced by the path at which the file was found. */
static struct mp_image *find_file(const struct mp_debug *debug, const struct file_identity *wanted,
                                  const char *referrer, const char *link, char **found_path)
{
    g_autoptr(GPtrArray) paths = mp_debug_places(debug->search, wanted->build_id, referrer, link);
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
    debug->path = g_strdup(path);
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
    mp_split_units_close(debug->split_units);
    dwarf_end(debug->dwarf);
    dwarf_end(debug->shared_dwarf);
    mp_dwarf_sections_close(debug->sections);
    mp_dwarf_sections_close(debug->shared_sections);
    mp_image_close(debug->shared);
    mp_image_close(debug->separate);
    mp_image_close(debug->binary);
    g_free(debug->abbreviations);
    g_free(debug->problem);
    g_free(debug->read_failure);
    g_free(debug->dwarf_path);
    g_free(debug->path);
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

const struct mp_image *mp_debug_dwarf_file(const struct mp_debug *debug)
{
    return debug->separate ? debug->separate : debug->binary;
}

static Dwarf *begin_dwarf(struct mp_dwarf_sections *sections)
{
    bool has_units = mp_dwarf_sections_get(sections, ".debug_info").size > 0;
    Elf *elf = has_units ? mp_dwarf_sections_elf(sections) : NULL;
    return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

/* If the files had only strings in common, libdw needs something more to accept the shared one. */
static Dwarf *begin_shared_dwarf(struct mp_debug *debug)
{
    debug->shared_sections = mp_dwarf_sections_open(debug->shared);
    if (!mp_image_has_dwarf(debug->shared) &&
        mp_dwarf_sections_get(debug->shared_sections, ".debug_str").size > 0)
        mp_dwarf_sections_replace(debug->shared_sections,
                                  (struct mp_section_bytes){".debug_info", "", 1});
    return begin_dwarf(debug->shared_sections);
}

static void note_shared_problem(struct mp_debug *debug, const char *link)
{
    g_autofree char *folder = g_path_get_dirname(debug->dwarf_path);
    g_autofree char *path = g_build_filename(g_path_is_absolute(link) ? "" : folder, link, NULL);
    int fd = mp_credentials_open(&debug->owner, path);
    const char *why = fd >= 0 ? MP_DEBUG_FILE_DIFFERS : mp_debug_why_unopened(errno);
    mp_close_fd(&fd);
    debug->problem = g_strdup_printf("%s, which dwz made, %s; put this build's file there, or give "
                                     "its folder to 'memprof symbolize --debug-dir'",
                                     path, why ? why : "is missing");
}

/* Otherwise libdw would open any path that the file names, with our rights. */
static bool attach_shared_dwarf(struct mp_debug *debug, const char *link, const char *build_id)
{
    debug->shared = find_file(debug, &(struct file_identity){.build_id = build_id},
                              debug->dwarf_path, link, NULL);
    if (debug->shared && !mp_image_section(debug->shared, ".gnu_debugaltlink", NULL))
        debug->shared_dwarf = begin_shared_dwarf(debug);
    if (debug->shared_dwarf)
        dwarf_setalt(debug->dwarf, debug->shared_dwarf);
    else
        note_shared_problem(debug, link);
    return debug->shared_dwarf != NULL;
}

static bool read_dwarf(struct mp_debug *debug, const struct mp_image *file)
{
    struct mp_supplement standard = {0};
    debug->sections = mp_dwarf_sections_open(file);
    if (mp_supplement_read(file, &standard))
        debug->abbreviations = mp_supplement_convert(debug->sections);
    g_autofree char *shared_id = standard.checksum;
    debug->dwarf = !shared_id || debug->abbreviations ? begin_dwarf(debug->sections) : NULL;
    if (!debug->dwarf)
        return false;
    if (shared_id)
        return attach_shared_dwarf(debug, standard.name, shared_id);
    const char *link;
    const void *id;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(debug->dwarf, &link, &id);
    if (id_bytes <= 0)
        return id_bytes == 0;
    shared_id = mp_build_id_to_hex(id, id_bytes);
    return attach_shared_dwarf(debug, link, shared_id);
}

Dwarf *mp_debug_dwarf(struct mp_debug *debug)
{
    const struct mp_image *file = mp_debug_dwarf_file(debug);
    if (debug->dwarf_tried)
        return debug->dwarf;
    debug->dwarf_tried = true;
    if (!mp_image_has_dwarf(file))
        return NULL;
    debug->read_failure =
        g_strdup_printf("the DWARF in %s is damaged, or changed while it was read; "
                        "put this build's file back, and run 'memprof symbolize'",
                        debug->dwarf_path);
    if (read_dwarf(debug, file))
        debug->split_units = mp_split_units_open(&(struct mp_split_module){
            debug->path, debug->dwarf_path, debug->sections, &debug->owner, debug->search});
    else
        g_clear_pointer(&debug->dwarf, dwarf_end);
    if (!debug->dwarf && !debug->problem)
        debug->problem = g_strdup_printf(
            "the DWARF in %s is damaged, or in an unknown form; build or install it again",
            debug->dwarf_path);
    return debug->dwarf;
}

bool mp_debug_has_failed(const struct mp_debug *debug)
{
    return debug->dwarf &&
           (mp_dwarf_sections_have_failed(debug->sections) ||
            (debug->shared_sections && mp_dwarf_sections_have_failed(debug->shared_sections)));
}

const struct mp_dwarf_sections *mp_debug_sections(const struct mp_debug *debug)
{
    return debug->sections;
}

const struct mp_dwarf_sections *mp_debug_shared_sections(const struct mp_debug *debug)
{
    return debug->shared_sections;
}

struct mp_split_units *mp_debug_split_units(const struct mp_debug *debug)
{
    return debug->split_units;
}

const char *mp_debug_problem(const struct mp_debug *debug)
{
    if (mp_debug_has_failed(debug))
        return debug->read_failure;
    return debug->split_units ? mp_split_units_problem(debug->split_units) : debug->problem;
}

bool mp_debug_dwarf_is_slow(const struct mp_debug *debug)
{
    return !debug->dwarf_tried && g_str_has_prefix(debug->dwarf_path, MP_SYSTEM_DEBUG_DIR "/");
}
