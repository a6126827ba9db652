#include "sampling/go_runtime.h"

#include "loaded_object.h"
#include "segments.h"
#include "sys.h"

#include <string.h>

static bool has_go_note(struct dl_phdr_info file)
{
    for (size_t i = 0; i < file.dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file.dlpi_phdr[i];
        const void *notes = (const void *)(file.dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE && mp_sys_readable((uintptr_t)notes) &&
            memmem(notes, segment->p_filesz, "\4\0\0\0Go\0", 8))
            return true;
    }
    return false;
}

bool mp_go_is_main_program(void)
{
    return has_go_note(mp_segments_of_program());
}

bool mp_go_owns(const void *address)
{
    struct mp_loaded_object object;
    return mp_loaded_object_find((uintptr_t)address, &object) == MP_OBJECT_FOUND &&
           has_go_note(mp_loaded_object_segments(&object));
}
