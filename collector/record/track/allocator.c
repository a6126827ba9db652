/* allocator.c: tells which library serves malloc, so that advice can name its settings. */
#include "record/track/tracked_process.h"

#include <string.h>

static bool has_dynamic_name(const struct mp_image *image, const char *name)
{
    const Elf_Data *names = mp_image_section_data(image, ".dynstr", NULL);
    return names && names->d_buf && memmem(names->d_buf, names->d_size, name, strlen(name) + 1);
}

void mp_allocator_describe(struct mp_tracked_process *process)
{
    static const struct {
        const char *name, *file;
        const char *huge_page_mark; /* a dynamic name of the versions that have such a setting */
    } allocators[] = {
        {"jemalloc", "libjemalloc.so", "sdallocx"},
        {"tcmalloc", "libtcmalloc", NULL},
        {"mimalloc", "libmimalloc", "mi_option_set"},
        {"glibc", "libc.so.6", "GLIBC_2.35"}, /* last, since the others replace it */
        {"glibc", "libc-2.", NULL},
    };
    const struct mp_loaded_module *program = mp_address_space_executable(&process->space);
    const char *built_in = program ? mp_module_allocator(program->module) : NULL;
    if (built_in) {
        /* Which settings such a build has is not known. */
        mp_writer_allocator(process->tracker->writer, process->row.id, built_in, false);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++) {
        for (struct mp_range piece = {0};
             mp_ranges_next(process->space.loaded_modules, &piece, UINT64_MAX);) {
            const struct mp_loaded_module *loaded = piece.value;
            const char *file = basename(loaded->module->path);
            if (!g_str_has_prefix(file, allocators[i].file))
                continue;
            mp_writer_allocator(
                process->tracker->writer, process->row.id, allocators[i].name,
                allocators[i].huge_page_mark &&
                    has_dynamic_name(loaded->module->image, allocators[i].huge_page_mark));
            return;
        }
    }
}
