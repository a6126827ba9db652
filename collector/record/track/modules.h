/* modules.h: the ELF files that processes have mapped, opened once and shared between them. Use
 * from one thread. */
#pragma once

#include "binary/elf/image.h"
#include "record/track/tracker.h"

struct mp_mapped_module {
    struct mp_image *image; /* NULL if the file could not be read */
    char *path;
    struct mp_writer *writer;
    struct mp_credentials opened_for;
    int fd;
    const char *allocator; /* see mp_module_allocator */
    bool knows_allocator;
    uint32_t id; /* in the capture; 0 until it is needed there */
    unsigned references;
    int64_t idle_since_us;
};

struct mp_modules {
    struct mp_writer *writer;
    GHashTable *by_file; /* the caller destroys it at the end */
};

struct mp_modules mp_modules_open(struct mp_writer *writer);
/* Modules outlive their last process briefly, since the next one often maps the same files. */
void mp_modules_free_idle(struct mp_modules *modules);

/* Finds the file behind an executable mapping, and makes sure that it is the one mapped. */
struct mp_mapped_module *mp_modules_acquire(struct mp_modules *modules, const struct mp_map *map,
                                            const struct mp_process_handles *handles,
                                            const struct mp_credentials *owner);
void mp_module_release(struct mp_mapped_module *module);
uint32_t mp_module_id(struct mp_mapped_module *module);
/* As mp_allocator_built_into. */
const char *mp_module_allocator(struct mp_mapped_module *module);
