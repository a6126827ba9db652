#include "record/track/modules.h"

#include "binary/symbol/allocator_code.h"
#include "util/disk.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED " (deleted)"

enum { IDLE_US = 1500 * 1000, COMPARED_BYTES = 512 };

static void free_module(void *data)
{
    struct mp_mapped_module *module = data;
    if (module->id)
        mp_writer_release_module(module->writer, module->id);
    mp_image_close(module->image);
    mp_close_fd(&module->fd);
    g_free(module->path);
    g_free(module);
}

struct mp_modules mp_modules_open(struct mp_writer *writer)
{
    return (struct mp_modules){writer,
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_module)};
}

static gboolean has_expired(void *key G_GNUC_UNUSED, void *value, void *context G_GNUC_UNUSED)
{
    const struct mp_mapped_module *module = value;
    return !module->references && g_get_monotonic_time() - module->idle_since_us > IDLE_US;
}

void mp_modules_free_idle(struct mp_modules *modules)
{
    g_hash_table_foreach_remove(modules->by_file, has_expired, NULL);
}

/* All processes on a kernel have the same vDSO, so the collector's own will do. */
static int open_own_vdso(void)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    ssize_t size = (ssize_t)(header->e_shoff + header->e_shnum * header->e_shentsize);
    if (write(fd, header, (size_t)size) != size)
        mp_close_fd(&fd);
    return fd;
}

static bool has_build_id(int fd, const struct mp_map *map)
{
    struct mp_error ignored;
    struct mp_image *image = mp_image_open(fd, &ignored);
    g_autofree char *wanted = mp_build_id_to_hex(map->build_id, map->build_id_bytes);
    /* perf.data pads short ids with zeros. */
    const char *found = image ? mp_image_build_id(image) : NULL;
    bool same = found && g_str_has_prefix(wanted, found);
    mp_image_close(image);
    return same;
}

/* Stacked file systems may show an inode other than the mapping's; the bytes then decide. */
static bool has_mapped_bytes(int fd, const struct mp_map *map, int memory_fd)
{
    uint8_t in_file[COMPARED_BYTES], in_memory[COMPARED_BYTES];
    uint64_t middle = (map->end - map->start) / 2;
    for (uint64_t offset = 0; offset <= middle; offset += middle + !middle) {
        ssize_t got = pread(fd, in_file, sizeof in_file, (off_t)(map->file_offset + offset));
        if (got < 0 || (got == 0 && offset == 0) ||
            pread(memory_fd, in_memory, (size_t)got, (off_t)(map->start + offset)) != got ||
            memcmp(in_file, in_memory, (size_t)got) != 0)
            return false;
    }
    return true;
}

static bool has_inode(int fd, const struct mp_map *map)
{
    struct stat status;
    return map->inode && fstat(fd, &status) == 0 && status.st_ino == map->inode;
}

static int keep_if_mapped(int fd, const struct mp_map *map, int memory_fd)
{
    if (fd < 0)
        return -1;
    bool is_mapped = map->build_id_bytes
                         ? has_build_id(fd, map)
                         : has_inode(fd, map) || (memory_fd >= 0 && !strstr(map->path, DELETED) &&
                                                  has_mapped_bytes(fd, map, memory_fd));
    if (!is_mapped)
        mp_close_fd(&fd);
    return fd;
}

static int open_mapped_file(const struct mp_map *map, const struct mp_process_handles *handles,
                            const struct mp_credentials *owner)
{
    if (handles->executable_fd >= 0 && has_inode(handles->executable_fd, map))
        return fcntl(handles->executable_fd, F_DUPFD_CLOEXEC, 0);
    g_autofree char *in_its_root =
        g_strdup_printf("/proc/%d/root%s", handles->local_pid, map->path);
    g_autofree char *by_mapping = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                                  handles->local_pid, map->start, map->end);
    const char *paths[] = {handles->local_pid ? in_its_root : NULL, map->path,
                           handles->local_pid ? by_mapping : NULL};
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < G_N_ELEMENTS(paths); i++) {
        if (paths[i])
            fd = keep_if_mapped(mp_credentials_open(owner, paths[i]), map, handles->memory_fd);
    }
    return fd;
}

static char *key_of(int fd, const char *path, const struct mp_credentials *owner)
{
    struct stat status = {0};
    if (fd >= 0)
        fstat(fd, &status);
    return g_strdup_printf("%u %ju %ju %jd.%ld %s", owner->uid, (uintmax_t)status.st_dev,
                           (uintmax_t)status.st_ino, (intmax_t)status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec, path);
}

struct mp_mapped_module *mp_modules_acquire(struct mp_modules *modules, const struct mp_map *map,
                                            const struct mp_process_handles *handles,
                                            const struct mp_credentials *owner)
{
    bool is_vdso = strcmp(map->path, "[vdso]") == 0;
    int fd = map->path[0] == '/' ? open_mapped_file(map, handles, owner) : -1;
    size_t length =
        strlen(map->path) - (g_str_has_suffix(map->path, DELETED) ? strlen(DELETED) : 0);
    g_autofree char *path = g_strndup(map->path, length);
    bool is_own_vdso = is_vdso && (handles->memory_fd >= 0 || handles->local_pid);
    g_autofree char *key = key_of(fd, is_own_vdso ? "" : path, owner);
    struct mp_mapped_module *module = g_hash_table_lookup(modules->by_file, key);
    if (module) {
        mp_close_fd(&fd);
    } else {
        struct mp_error ignored;
        module = g_new(struct mp_mapped_module, 1);
        *module = (struct mp_mapped_module){.path = g_steal_pointer(&path),
                                            .writer = modules->writer,
                                            .opened_for = *owner,
                                            .fd = is_own_vdso ? open_own_vdso() : fd};
        module->image = module->fd >= 0 ? mp_image_open(module->fd, &ignored) : NULL;
        g_hash_table_insert(modules->by_file, g_steal_pointer(&key), module);
    }
    module->references++;
    return module;
}

void mp_module_release(struct mp_mapped_module *module)
{
    if (--module->references == 0)
        module->idle_since_us = g_get_monotonic_time();
}

uint32_t mp_module_id(struct mp_mapped_module *module)
{
    if (module->id)
        return module->id;
    module->id = mp_writer_module(module->writer, module->path,
                                  module->image ? mp_image_build_id(module->image) : NULL,
                                  module->image ? module->fd : -1, &module->opened_for);
    return module->id;
}

const char *mp_module_allocator(struct mp_mapped_module *module)
{
    if (!module->knows_allocator && module->image)
        module->allocator = mp_allocator_built_into(module->image);
    module->knows_allocator = true;
    return module->allocator;
}
