#include "binary/elf/memory_elf.h"

#include "binary/elf/image.h"
#include "util/disk.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

static Elf_Data *add_section(Elf *elf, GString *names, struct mp_section_bytes contents,
                             GElf_Word type)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    if (!data || !gelf_update_shdr(section, &(GElf_Shdr){.sh_name = names->len, .sh_type = type}))
        return NULL;
    g_string_append_len(names, contents.name, (gssize)strlen(contents.name) + 1);
    data->d_buf = (void *)contents.bytes;
    data->d_size = contents.size;
    data->d_align = 1;
    return data;
}

static bool write_sections(Elf *elf, const struct mp_section_bytes *sections, size_t count)
{
    g_autoptr(GString) names = g_string_new_len("", 1);
    Elf64_Ehdr *header = elf64_newehdr(elf);
    Elf_Data *table =
        header ? add_section(elf, names, (struct mp_section_bytes){.name = ".shstrtab"}, SHT_STRTAB)
               : NULL;
    if (!table)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (sections[i].size > 0 && !add_section(elf, names, sections[i], SHT_PROGBITS))
            return false;
    }
    table->d_buf = names->str;
    table->d_size = names->len;
    header->e_ident[EI_DATA] = G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB;
    header->e_version = EV_CURRENT;
    header->e_shstrndx = 1;
    return elf_update(elf, ELF_C_WRITE) >= 0;
}

int mp_memory_elf_write(const struct mp_section_bytes *sections, size_t count)
{
    int fd = memfd_create("sections", MFD_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    if (!write_sections(elf, sections, count))
        mp_close_fd(&fd);
    elf_end(elf);
    return fd;
}

/* The file has only one byte for each section, and is then given the real ones. */
Elf *mp_memory_elf_new(const struct mp_section_bytes *sections, size_t count)
{
    g_autofree struct mp_section_bytes *starts = g_memdup2(sections, count * sizeof *sections);
    for (size_t i = 0; i < count; i++)
        starts[i] = (struct mp_section_bytes){starts[i].name, "", MIN(starts[i].size, 1)};
    int fd = mp_memory_elf_write(starts, count);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool ok = elf_cntl(elf, ELF_C_FDREAD) == 0;
    mp_close_fd(&fd);
    Elf_Scn *section = elf_getscn(elf, 1);
    for (size_t i = 0; ok && i < count; i++) {
        if (sections[i].size == 0)
            continue;
        section = elf_nextscn(elf, section);
        ok = mp_section_replace(section, sections[i].bytes, sections[i].size);
    }
    if (!ok)
        g_clear_pointer(&elf, elf_end);
    return elf;
}
