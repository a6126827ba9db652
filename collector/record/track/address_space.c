#include "record/track/address_space.h"

#include "record/track/proc_maps.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RESYNC_GAP_US = 20 * 1000, RESYNC_COST_FACTOR = 50 };

struct mp_mapped_region *mp_region_new(enum mp_memory_kind kind, char *name, uint64_t bytes)
{
    struct mp_mapped_region *region = g_rc_box_new(struct mp_mapped_region);
    *region = (struct mp_mapped_region){.kind = kind, .name = name, .bytes = bytes};
    return region;
}

void mp_region_clear(void *region)
{
    g_free(((struct mp_mapped_region *)region)->name);
}

void mp_region_release(struct mp_mapped_region *region)
{
    g_rc_box_release_full(region, mp_region_clear);
}

enum mp_memory_kind mp_region_kind_of(const struct mp_map *map)
{
    static const struct {
        const char *prefix;
        enum mp_memory_kind kind;
    } known[] = {
        {"[heap]", MP_MEMORY_HEAP},        {"[stack", MP_MEMORY_STACK},
        {"[anon_shmem", MP_MEMORY_SHARED}, {"[anon", MP_MEMORY_ANON},
        {"[", MP_MEMORY_KERNEL},           {"anon_inode:", MP_MEMORY_KERNEL},
        {"/SYSV", MP_MEMORY_SHARED},       {"/dev/shm/", MP_MEMORY_SHARED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_str_has_prefix(map->path, known[i].prefix))
            return known[i].kind;
    }
    if (strcmp(map->path, "//anon") == 0 || g_str_has_prefix(map->path, "/dev/zero") ||
        g_str_has_prefix(map->path, "/anon_hugepage"))
        return map->shared ? MP_MEMORY_SHARED : MP_MEMORY_ANON;
    return map->shared && g_str_has_prefix(map->path, "/memfd:") ? MP_MEMORY_SHARED
                                                                 : MP_MEMORY_FILE;
}

uint32_t mp_region_id(struct mp_mapped_region *region, struct mp_writer *writer)
{
    if (!region->id)
        region->id = mp_writer_region(writer, region->kind, region->name, region->bytes);
    return region->id;
}

uint32_t mp_region_object_id(struct mp_mapped_region *region, struct mp_writer *writer)
{
    /* An object of the kind "heap" must have an allocation site, and this one has none. */
    enum mp_memory_kind kind = region->kind == MP_MEMORY_HEAP ? MP_MEMORY_ANON : region->kind;
    if (!region->object_id)
        region->object_id = mp_writer_object(writer, kind, region->name, 0, region->bytes);
    return region->object_id;
}

static void clear_loaded_module(void *value)
{
    struct mp_loaded_module *loaded = value;
    mp_module_release(loaded->module);
    mp_region_release(loaded->bss);
}

void mp_address_space_init(struct mp_address_space *space, const struct mp_address_space *parent)
{
    *space = (struct mp_address_space){
        .first_break = parent ? parent->first_break : 0,
        .regions = parent ? mp_ranges_fork(parent->regions) : mp_ranges_open(mp_region_clear),
        .loaded_modules =
            parent ? mp_ranges_fork(parent->loaded_modules) : mp_ranges_open(clear_loaded_module),
    };
}

void mp_address_space_clear(struct mp_address_space *space)
{
    mp_ranges_close(space->regions);
    mp_ranges_close(space->loaded_modules);
    mp_ranges_close(space->sampled_heap);
    mp_language_notes_clear(&space->notes);
}

/* A module is gone once something else takes the place of its code. path is NULL for a hole. */
static void unload_replaced(struct mp_address_space *space, uint64_t start, uint64_t end,
                            const char *path)
{
    for (;;) {
        const struct mp_loaded_module *replaced = NULL;
        for (struct mp_range piece = {.end = start};
             mp_ranges_next(space->loaded_modules, &piece, end);) {
            const struct mp_loaded_module *loaded = piece.value;
            if (piece.start < loaded->code_end && piece.end > loaded->code_start &&
                !(path && g_str_has_prefix(path, loaded->module->path)))
                replaced = loaded;
        }
        if (!replaced)
            return;
        mp_ranges_erase(space->loaded_modules, replaced->start, replaced->end);
    }
}

static bool is_the_executable(const struct mp_address_space *space,
                              const struct mp_mapped_module *module)
{
    struct stat program, file;
    if (space->handles->executable_fd < 0)
        return module->image && mp_image_has_interpreter(module->image) &&
               !strstr(module->path, ".so");
    return fstat(space->handles->executable_fd, &program) == 0 && fstat(module->fd, &file) == 0 &&
           program.st_dev == file.st_dev && program.st_ino == file.st_ino;
}

static void load(struct mp_address_space *space, const struct mp_map *map)
{
    struct mp_mapped_module *module =
        mp_modules_acquire(space->modules, map, space->handles, space->owner);
    struct mp_loaded_module found = {.module = module,
                                     .bias = map->start - map->file_offset,
                                     .start = map->start,
                                     .end = map->end,
                                     .code_start = map->start,
                                     .code_end = map->end};
    if (module->image &&
        mp_image_bias(module->image, map->start, map->file_offset, true, &found.bias)) {
        mp_image_span(module->image, &found.start, &found.end);
        found.start = MIN(found.start + found.bias, map->start);
        found.end = MAX(found.end + found.bias, map->end);
        /* If a file begins with code, the loader maps all of it as code and then its data on top.
         */
        uint64_t code_end = mp_image_code_end(module->image) + found.bias;
        if (code_end > map->start)
            found.code_end = MIN(code_end, map->end);
    }
    /* Keep a module that is loaded already. A late listing may show its file as deleted, even
     * though it was opened in time. */
    const struct mp_loaded_module *present = mp_ranges_value(space->loaded_modules, map->start);
    bool is_present =
        present && (present->module == module ? present->bias == found.bias
                                              : !module->image && present->module->image);
    bool is_not_elf = module->fd >= 0 && !module->image;
    if (is_present || is_not_elf) {
        mp_module_release(module);
        return;
    }
    if (module->image)
        mp_language_load_module(module->image, module->path, found.bias, &space->notes);
    found.is_executable = is_the_executable(space, module);
    found.bss = mp_region_new(MP_MEMORY_FILE, g_strconcat(module->path, " [bss]", NULL), 0);
    struct mp_loaded_module *loaded = g_rc_box_dup(sizeof found, &found);
    mp_ranges_set(space->loaded_modules, found.start, found.end, loaded);
    g_rc_box_release_full(loaded, clear_loaded_module);
}

/* Without an inode, only the forks that inherit the region are known to share its memory. */
static uint64_t identify_memory(const struct mp_map *map, const char *name)
{
    if (!map->inode && !g_str_has_prefix(map->path, "/SYSV"))
        return ((uint64_t)g_random_int() << 31 ^ g_random_int()) | 1;
    g_autofree char *path = g_strndup(name, strcspn(name, " ")); /* without " (deleted)" */
    return ((uint64_t)(g_str_hash(path) | 1) << 31 ^ map->inode) & INT64_MAX;
}

void mp_address_space_map(struct mp_address_space *space, const struct mp_map *map)
{
    if (map->end <= map->start)
        return;
    enum mp_memory_kind kind = mp_region_kind_of(map);
    const char *name = map->path;
    const struct mp_mapped_region *former = mp_ranges_value(space->regions, map->start);
    /* The kernel reports some growth of the break before it counts the new part as the heap. */
    bool at_break = (former && former->kind == MP_MEMORY_HEAP) ||
                    (space->first_break >= map->start && space->first_break < map->end);
    if (at_break && strcmp(name, "//anon") == 0)
        kind = MP_MEMORY_HEAP, name = "[heap]";
    else if (kind == MP_MEMORY_SHARED && (name[1] == '/' || g_str_has_prefix(name, "/dev/zero")))
        name = "[shared memory]";
    else if (g_str_has_prefix(name, "/SYSV"))
        name = "[shared memory, System V]";

    struct mp_mapped_region *region = mp_region_new(kind, g_strdup(name), map->end - map->start);
    region->executable = map->executable;
    region->memory = map->shared ? identify_memory(map, name) : 0;
    region->origin = map->start - map->file_offset;
    mp_ranges_set(space->regions, map->start, map->end, region);
    mp_region_release(region);
    unload_replaced(space, map->start, map->end, map->path);
    if (map->executable && (kind == MP_MEMORY_FILE || strcmp(map->path, "[vdso]") == 0))
        load(space, map);
}

void mp_address_space_unmap(struct mp_address_space *space, uint64_t start, uint64_t end)
{
    mp_ranges_erase(space->regions, start, end);
    unload_replaced(space, start, end, NULL);
}

void mp_address_space_move_region(struct mp_address_space *space, const struct mp_range *piece,
                                  uint64_t start, uint64_t end)
{
    const struct mp_mapped_region *former = piece->value;
    struct mp_mapped_region *region =
        mp_region_new(former->kind, g_strdup(former->name), end - start);
    region->executable = former->executable;
    region->memory = former->memory;
    region->origin = former->origin + (start - piece->start);
    mp_ranges_set(space->regions, start, end, region);
    mp_region_release(region);
}

struct mp_ranges *mp_address_space_copy_loaded(const struct mp_address_space *space, uint64_t start,
                                               uint64_t end)
{
    uint64_t low = start, high = end;
    for (struct mp_range piece = {.end = start};
         mp_ranges_next(space->loaded_modules, &piece, end);) {
        const struct mp_loaded_module *loaded = piece.value;
        low = MIN(low, loaded->start);
        high = MAX(high, loaded->end);
    }
    return mp_ranges_fork_part(space->loaded_modules, low, high);
}

void mp_address_space_read_listing(struct mp_address_space *space, const char *text,
                                   uint64_t *covered_to)
{
    g_autofree char *copy = g_strdup(text);
    struct mp_map map;
    for (char *rest = copy; mp_proc_maps_next(&rest, &map); *covered_to = map.end) {
        mp_address_space_unmap(space, *covered_to, map.start);
        mp_address_space_map(space, &map);
    }
}

static void fill_gap(struct mp_address_space *space, const struct mp_map *map)
{
    uint64_t known_bytes = 0;
    for (struct mp_range piece = {.end = map->start};
         mp_ranges_next(space->regions, &piece, map->end);)
        known_bytes += piece.end - piece.start;
    const struct mp_mapped_region *region = mp_ranges_value(space->regions, map->start);
    if (!region || known_bytes < map->end - map->start || (map->executable && !region->executable))
        mp_address_space_map(space, map);
}

void mp_address_space_resync(struct mp_address_space *space)
{
    int64_t start_us = g_get_monotonic_time();
    if (space->handles->maps_fd < 0 || start_us < space->next_resync_us)
        return;
    g_autofree char *text = mp_proc_maps_read(space->handles->maps_fd);
    struct mp_map map;
    for (char *rest = text; mp_proc_maps_next(&rest, &map);)
        fill_gap(space, &map);
    int64_t end_us = g_get_monotonic_time();
    space->next_resync_us = end_us + MAX(RESYNC_GAP_US, (end_us - start_us) * RESYNC_COST_FACTOR);
}

bool mp_address_space_read(const struct mp_address_space *space, uint64_t address, void *buffer,
                           size_t size)
{
    /* Reading a device's pages could block, or have effects. */
    const struct mp_mapped_region *region = mp_ranges_value(space->regions, address);
    if (space->handles->memory_fd < 0 || (region && region->kind == MP_MEMORY_KERNEL) ||
        (region && region->kind == MP_MEMORY_FILE && g_str_has_prefix(region->name, "/dev/")))
        return false;
    return pread(space->handles->memory_fd, buffer, size, (off_t)address) == (ssize_t)size;
}

struct mp_mapped_region *mp_address_space_region(struct mp_address_space *space, uint64_t address)
{
    if (!mp_ranges_value(space->regions, address))
        mp_address_space_resync(space);
    return mp_ranges_value(space->regions, address);
}

struct mp_loaded_module *mp_address_space_code(struct mp_address_space *space, uint64_t address)
{
    struct mp_loaded_module *loaded = mp_ranges_value(space->loaded_modules, address);
    if (loaded)
        return loaded;
    const struct mp_mapped_region *region = mp_ranges_value(space->regions, address);
    if (!region || !region->executable)
        mp_address_space_resync(space);
    return mp_ranges_value(space->loaded_modules, address);
}

struct mp_loaded_module *mp_address_space_data(const struct mp_address_space *space,
                                               uint64_t address,
                                               const struct mp_mapped_region *region)
{
    struct mp_loaded_module *loaded = mp_ranges_value(space->loaded_modules, address);
    if (!loaded || !region)
        return loaded;
    bool is_anonymous = region->kind == MP_MEMORY_ANON || region->kind == MP_MEMORY_HEAP;
    return is_anonymous || g_str_has_prefix(region->name, loaded->module->path) ? loaded : NULL;
}

struct mp_loaded_module *mp_address_space_executable(const struct mp_address_space *space)
{
    struct mp_loaded_module *found = NULL;
    for (struct mp_range piece = {0}; mp_ranges_next(space->loaded_modules, &piece, UINT64_MAX);) {
        if (((struct mp_loaded_module *)piece.value)->is_executable)
            found = piece.value;
    }
    return found;
}
