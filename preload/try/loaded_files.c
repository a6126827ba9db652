#include "try/loaded_files.h"

#include "segments.h"

#include <string.h>

static uint64_t build_id_in(const uint8_t *notes, const ElfW(Phdr) * segment)
{
    size_t mask = segment->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t content = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        if (content + note->n_descsz > segment->p_filesz)
            break;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            uint64_t id = 0;
            for (size_t i = 0; i < note->n_descsz && i < sizeof id; i++)
                id = id << 8 | notes[content + i];
            return id;
        }
        at = (content + note->n_descsz + mask) & ~mask;
    }
    return 0;
}

static uint64_t build_id_of(const struct dl_phdr_info *file)
{
    uint64_t id = 0;
    for (size_t i = 0; !id && i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE &&
            mp_segments_hold(file, segment->p_vaddr, segment->p_filesz, PF_R))
            id = build_id_in((const uint8_t *)(file->dlpi_addr + segment->p_vaddr), segment);
    }
    return id;
}

enum mp_object_search mp_loaded_file_find_code(const struct mp_try_address *address,
                                               uintptr_t return_address)
{
    struct mp_loaded_object object;
    enum mp_object_search search = mp_loaded_object_find(return_address - 1, &object);
    if (search != MP_OBJECT_FOUND)
        return search;
    if (return_address - object.bias != address->link_address)
        return MP_OBJECT_NONE;
    struct dl_phdr_info file = mp_loaded_object_segments(&object);
    return build_id_of(&file) == address->build_id ? MP_OBJECT_FOUND : MP_OBJECT_NONE;
}

struct global_search {
    const struct mp_try_global *global;
    char *start;
};

static int look_in_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    struct global_search *search = context;
    const struct mp_try_address *start = &search->global->start;
    if (build_id_of(file) == start->build_id &&
        mp_segments_hold(file, start->link_address, search->global->bytes, PF_W))
        search->start = (char *)(file->dlpi_addr + start->link_address);
    return search->start != NULL;
}

char *mp_loaded_file_find_global(const struct mp_try_global *global)
{
    struct global_search search = {global, NULL};
    dl_iterate_phdr(look_in_file, &search);
    return search.start;
}
