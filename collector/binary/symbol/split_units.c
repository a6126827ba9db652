#include "binary/symbol/split_units.h"

#include "binary/symbol/skeleton.h"
#include "binary/symbol/split_file.h"
#include "util/disk.h"

#include <dwarf.h>
#include <errno.h>
#include <string.h>

struct split_unit {
    struct mp_joined_unit *joined; /* NULL if it was not found */
    Dwarf_Die die;
};

struct mp_split_units {
    struct mp_split_module module;
    GHashTable *by_skeleton; /* struct split_unit, by the address of the skeleton's DIE */
    GPtrArray *packages;     /* struct mp_split_file; NULL until they have been looked for */
    char *package_fault;     /* what to say of the first .dwp that exists, if it lacks a unit */
    GPtrArray *type_files;   /* each a Dwarf with type units from a package */
    GHashTable *types;       /* their Dwarf_Die, by signature */
    char *problem;
};

static void free_unit(void *pointer)
{
    struct split_unit *unit = pointer;
    mp_joined_unit_close(unit->joined);
    g_free(unit);
}

static void end_dwarf(void *dwarf)
{
    dwarf_end(dwarf);
}

struct mp_split_units *mp_split_units_open(const struct mp_split_module *module)
{
    struct mp_split_units *units = g_new(struct mp_split_units, 1);
    *units = (struct mp_split_units){
        .module = *module,
        .by_skeleton = g_hash_table_new_full(NULL, NULL, NULL, free_unit),
        .type_files = g_ptr_array_new_with_free_func(end_dwarf),
        .types = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free)};
    return units;
}

void mp_split_units_close(struct mp_split_units *units)
{
    if (!units)
        return;
    g_hash_table_unref(units->by_skeleton);
    g_hash_table_unref(units->types);
    g_ptr_array_unref(units->type_files);
    g_clear_pointer(&units->packages, g_ptr_array_unref);
    g_free(units->package_fault);
    g_free(units->problem);
    g_free(units);
}

static GPtrArray *places_of(const struct mp_split_module *module, const char *link)
{
    GPtrArray *paths = mp_debug_places(module->search, NULL, module->path, link);
    if (strcmp(module->path, module->dwarf_path) != 0)
        g_ptr_array_extend_and_steal(
            paths, mp_debug_places(module->search, NULL, module->dwarf_path, link));
    if (module->search->list_named)
        module->search->list_named(module->search->context, basename(link), paths);
    return paths;
}

/* If something is at the path and *fault is NULL, sets that to what is wrong should it not serve.
 */
static struct mp_split_file *open_file(const struct mp_split_module *module, const char *path,
                                       const char *if_unsuitable, char **fault)
{
    int fd = mp_credentials_open(module->owner, path);
    const char *why = fd >= 0 ? if_unsuitable : mp_debug_why_unopened(errno);
    if (why && !*fault)
        *fault = g_strconcat(path, " ", why, NULL);
    return mp_split_file_open(fd);
}

static void add_packages_of(struct mp_split_units *units, const char *path)
{
    g_autofree char *name = g_strconcat(basename(path), ".dwp", NULL);
    g_autoptr(GPtrArray) paths = places_of(&units->module, name);
    for (size_t i = 0; i < paths->len; i++) {
        struct mp_split_file *file =
            open_file(&units->module, paths->pdata[i],
                      "is from another build, or incomplete (DWARF 5 needs llvm-dwp, not GNU dwp)",
                      &units->package_fault);
        if (file && mp_split_file_is_package(file))
            g_ptr_array_add(units->packages, file);
        else
            mp_split_file_close(file);
    }
}

static void open_packages(struct mp_split_units *units)
{
    units->packages = g_ptr_array_new_with_free_func((GDestroyNotify)mp_split_file_close);
    add_packages_of(units, units->module.path);
    if (strcmp(basename(units->module.path), basename(units->module.dwarf_path)) != 0)
        add_packages_of(units, units->module.dwarf_path);
}

static void join(const struct mp_split_units *units, const struct mp_skeleton *skeleton,
                 struct mp_split_file *file, struct split_unit *unit)
{
    int fd = file ? mp_split_file_copy_unit(file, skeleton->id) : -1;
    if (fd >= 0)
        unit->joined = mp_joined_unit_open(skeleton, units->module.sections, fd, &unit->die);
    mp_close_fd(&fd);
}

/* Where the compiler wrote the .dwo. A relative folder is taken to start at the binary's. */
static char *written_path(const struct mp_split_module *module, const struct mp_skeleton *skeleton)
{
    g_autofree char *beside = g_path_get_dirname(module->path);
    g_autofree char *folder = g_canonicalize_filename(skeleton->folder ? skeleton->folder : ".",
                                                      g_path_is_absolute(beside) ? beside : NULL);
    return g_build_filename(g_path_is_absolute(skeleton->file) ? "" : folder, skeleton->file, NULL);
}

static void note_problem(struct mp_split_units *units, const char *written, const char *fault)
{
    GString *text = g_string_new(units->package_fault);
    g_string_append(text, text->len ? ", and " : "");
    if (fault)
        g_string_append(text, fault);
    else
        g_string_append_printf(text, "%s is missing", written);
    g_string_append_printf(text,
                           "; put this build's .dwo files or %s.dwp beside the binary, or give "
                           "their folder to 'memprof symbolize --debug-dir'",
                           basename(units->module.path));
    units->problem = g_string_free(text, FALSE);
}

static void find_unit(struct mp_split_units *units, const struct mp_skeleton *skeleton,
                      struct split_unit *unit)
{
    if (!units->packages)
        open_packages(units);
    for (size_t i = 0; !unit->joined && i < units->packages->len; i++)
        join(units, skeleton, units->packages->pdata[i], unit);
    if (unit->joined)
        return;
    g_autoptr(GPtrArray) paths = places_of(&units->module, skeleton->file);
    g_ptr_array_insert(paths, 0, written_path(&units->module, skeleton));
    g_autofree char *fault = NULL;
    for (size_t i = 0; !unit->joined && i < paths->len; i++) {
        struct mp_split_file *file =
            open_file(&units->module, paths->pdata[i], MP_DEBUG_FILE_DIFFERS, &fault);
        join(units, skeleton, file, unit);
        mp_split_file_close(file);
    }
    if (!unit->joined && !units->problem)
        note_problem(units, paths->pdata[0], fault);
}

void mp_split_units_complete(struct mp_split_units *units, Dwarf_Die *unit)
{
    struct split_unit *whole = g_hash_table_lookup(units->by_skeleton, unit->addr);
    struct mp_skeleton skeleton;
    if (!whole && mp_skeleton_read(unit, &skeleton)) {
        whole = g_new0(struct split_unit, 1);
        g_hash_table_insert(units->by_skeleton, unit->addr, whole);
        find_unit(units, &skeleton, whole);
    }
    if (whole && whole->joined)
        *unit = whole->die;
}

static void add_types(struct mp_split_units *units, int fd)
{
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    if (!dwarf)
        return;
    elf_cntl(dwarf_getelf(dwarf), ELF_C_FDDONE);
    g_ptr_array_add(units->type_files, dwarf);
    uint8_t kind;
    uint64_t signature;
    Dwarf_Die type;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, &kind, NULL, NULL) == 0;) {
        if ((kind == DW_UT_type || kind == DW_UT_split_type) &&
            dwarf_cu_info(unit, NULL, NULL, NULL, &type, &signature, NULL, NULL) == 0)
            g_hash_table_insert(units->types, g_memdup2(&signature, sizeof signature),
                                g_memdup2(&type, sizeof type));
    }
}

bool mp_split_units_type(struct mp_split_units *units, uint64_t signature, Dwarf_Die *type)
{
    for (size_t i = 0; units->packages && i < units->packages->len &&
                       !g_hash_table_contains(units->types, &signature);
         i++) {
        int fd = mp_split_file_copy_types(units->packages->pdata[i], signature);
        if (fd >= 0)
            add_types(units, fd);
        mp_close_fd(&fd);
    }
    const Dwarf_Die *found = g_hash_table_lookup(units->types, &signature);
    if (found)
        *type = *found;
    else /* so that a damaged package is not copied again */
        g_hash_table_insert(units->types, g_memdup2(&signature, sizeof signature), NULL);
    return found != NULL;
}

const char *mp_split_units_problem(const struct mp_split_units *units)
{
    return units->problem;
}
