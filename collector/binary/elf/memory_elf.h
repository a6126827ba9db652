/* memory_elf.h: ELF files made in memory, to give libdw sections that no file on disk has in the
 * form that it needs. It keeps no state. */
#pragma once

#include <gelf.h>

struct mp_section_bytes {
    const char *name;
    const void *bytes;
    size_t size; /* an empty section is left out */
};

/* Borrows the sections' bytes until the caller calls elf_end. NULL on failure. */
Elf *mp_memory_elf_new(const struct mp_section_bytes *sections, size_t count);
/* Copies the sections to a file without a name. The caller closes the descriptor; -1 on failure. */
int mp_memory_elf_write(const struct mp_section_bytes *sections, size_t count);
