#include "sampling/go_runtime.h"

#include "current_thread.h"
#include "sys.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

static bool has_go_note(const ElfW(Phdr) * segments, size_t count, uintptr_t bias)
{
    for (size_t i = 0; i < count; i++) {
        const void *notes = (const void *)(bias + segments[i].p_vaddr);
        if (segments[i].p_type == PT_NOTE && mp_sys_readable((uintptr_t)notes) &&
            memmem(notes, segments[i].p_filesz, "\4\0\0\0Go\0", 8))
            return true;
    }
    return false;
}

bool mp_go_is_main_program(void)
{
    return has_go_note((const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM),
                       _r_debug.r_map->l_addr);
}

bool mp_go_owns(const void *address)
{
    struct dl_find_object module;
    if (_dl_find_object((void *)address, &module) != 0)
        return false;
    const ElfW(Ehdr) *header = module.dlfo_map_start;
    return mp_sys_readable((uintptr_t)header) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= MP_SMALLEST_PAGE_BYTES &&
           has_go_note((const void *)((const char *)header + header->e_phoff), header->e_phnum,
                       module.dlfo_link_map->l_addr);
}
