#include "segments.h"

#include "sys.h"

#include <string.h>
#include <sys/auxv.h>

struct dl_phdr_info mp_segments_of_program(void)
{
    return (struct dl_phdr_info){.dlpi_addr = _r_debug.r_map->l_addr,
                                 .dlpi_phdr = (const void *)getauxval(AT_PHDR),
                                 .dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM)};
}

/* Tools that edit a library may move its program headers to its end. */
static bool can_read_table(uintptr_t header, uint64_t offset, uint64_t bytes)
{
    return offset + bytes <= MP_SMALLEST_PAGE_BYTES ||
           (bytes <= MP_SMALLEST_PAGE_BYTES && mp_sys_readable(header + offset) &&
            mp_sys_readable(header + offset + bytes - sizeof(uint64_t)));
}

struct dl_phdr_info mp_segments_at(uintptr_t header)
{
    const ElfW(Ehdr) *file = (const void *)header;
    /* Where a seccomp filter forbids the check, the header is taken on trust. */
    if (mp_sys_try_read(header) == -EFAULT || memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 ||
        !can_read_table(header, file->e_phoff, file->e_phnum * sizeof(ElfW(Phdr))))
        return (struct dl_phdr_info){0};
    const ElfW(Phdr) *segments = (const void *)(header + file->e_phoff);
    for (size_t i = 0; i < file->e_phnum; i++) {
        if (segments[i].p_type == PT_LOAD && segments[i].p_offset == 0)
            return (struct dl_phdr_info){.dlpi_addr = header - segments[i].p_vaddr,
                                         .dlpi_phdr = segments,
                                         .dlpi_phnum = file->e_phnum};
    }
    return (struct dl_phdr_info){0};
}

bool mp_segments_hold(const struct dl_phdr_info *file, uint64_t start, uint64_t bytes,
                      unsigned flag)
{
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & flag) && start >= segment->p_vaddr &&
            start + bytes <= segment->p_vaddr + segment->p_memsz)
            return true;
    }
    return false;
}
