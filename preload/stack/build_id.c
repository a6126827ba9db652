#include "stack/build_id.h"

#include "sys.h"

#include <link.h>
#include <string.h>

enum { MAX_NOTES = 16 };

static bool read_memory(int memory_fd, uintptr_t address, void *buffer, size_t bytes)
{
    return MP_SYS(pread64, memory_fd, buffer, bytes, address) == (long)bytes;
}

static bool read_as_hex(int memory_fd, uintptr_t address, size_t bytes, char *text)
{
    static const char digits[] = "0123456789abcdef";
    uint8_t id[MP_BUILD_ID_TEXT_BYTES / 2] = {0};
    if (bytes > sizeof id || !read_memory(memory_fd, address, id, bytes))
        return false;
    for (size_t i = 0; i < bytes; i++) {
        *text++ = digits[id[i] >> 4];
        *text++ = digits[id[i] & 15];
    }
    *text = '\0';
    return bytes >= sizeof(uint32_t);
}

/* Linkers put the notes in the first segment, so their offset is the same in the file and in
 * memory. */
static bool search_notes(int memory_fd, uintptr_t header, const ElfW(Phdr) * segment, char *text)
{
    uintptr_t align_mask = segment->p_align == 8 ? 7 : 3, place = header + segment->p_offset;
    uintptr_t end = place + segment->p_filesz;
    struct {
        ElfW(Nhdr) sizes;
        char owner[sizeof ELF_NOTE_GNU];
    } note = {0};
    for (int i = 0;
         i < MAX_NOTES && place < end && read_memory(memory_fd, place, &note, sizeof note); i++) {
        uintptr_t content =
            (place + sizeof note.sizes + note.sizes.n_namesz + align_mask) & ~align_mask;
        if (note.sizes.n_type == NT_GNU_BUILD_ID &&
            memcmp(note.owner, ELF_NOTE_GNU, sizeof note.owner) == 0)
            return read_as_hex(memory_fd, content, note.sizes.n_descsz, text);
        place = (content + note.sizes.n_descsz + align_mask) & ~align_mask;
    }
    return false;
}

bool mp_build_id_read(int memory_fd, uintptr_t header, char text[MP_BUILD_ID_TEXT_BYTES])
{
    ElfW(Ehdr) file = {0};
    if (!read_memory(memory_fd, header, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    for (size_t i = 0; i < file.e_phnum; i++) {
        ElfW(Phdr) segment = {0};
        if (!read_memory(memory_fd, header + file.e_phoff + i * sizeof segment, &segment,
                         sizeof segment))
            return false;
        if (segment.p_type == PT_NOTE && search_notes(memory_fd, header, &segment, text))
            return true;
    }
    return false;
}
