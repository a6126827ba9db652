#include "binary/elf/memory_elf.h"

#include "util/disk.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

/* Constant, so that an Elf can borrow it. These are all the names that a section may have. */
static const char names[] =
    "\0.shstrtab\0.debug_abbrev\0.debug_addr\0.debug_info\0.debug_line\0.debug_line_str\0"
    ".debug_ranges\0.debug_rnglists\0.debug_str\0.debug_abbrev.dwo\0.debug_info.dwo\0"
    ".debug_loc.dwo\0.debug_loclists.dwo\0.debug_rnglists.dwo\0.debug_str.dwo\0"
    ".debug_str_offsets.dwo\0.debug_types.dwo";

static bool add_section(Elf *elf, struct mp_section_bytes contents, GElf_Word type)
{
    const char *name = memmem(names, sizeof names, contents.name, strlen(contents.name) + 1);
    Elf_Scn *section = name ? elf_newscn(elf) : NULL;
    Elf_Data *data = elf_newdata(section);
    if (!data)
        return false;
    data->d_buf = (void *)contents.bytes;
    data->d_size = contents.size;
    data->d_align = 1;
    return gelf_update_shdr(
        section, &(GElf_Shdr){.sh_name = name - names, .sh_type = type, .sh_size = contents.size});
}

static Elf *assemble(int fd, const struct mp_section_bytes *sections, size_t count)
{
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    Elf64_Ehdr *header = elf64_newehdr(elf);
    bool ok =
        header &&
        add_section(elf, (struct mp_section_bytes){".shstrtab", names, sizeof names}, SHT_STRTAB);
    for (size_t i = 0; ok && i < count; i++)
        ok = sections[i].size == 0 || add_section(elf, sections[i], SHT_PROGBITS);
    if (!ok) {
        elf_end(elf);
        return NULL;
    }
    header->e_ident[EI_DATA] = G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB;
    header->e_version = EV_CURRENT;
    header->e_shstrndx = 1;
    return elf;
}

Elf *mp_memory_elf_new(const struct mp_section_bytes *sections, size_t count)
{
    int fd = memfd_create("sections", MFD_CLOEXEC); /* libelf insists on one */
    Elf *elf = assemble(fd, sections, count);
    elf_cntl(elf, ELF_C_FDDONE);
    mp_close_fd(&fd);
    return elf;
}

int mp_memory_elf_write(const struct mp_section_bytes *sections, size_t count)
{
    int fd = memfd_create("sections", MFD_CLOEXEC);
    Elf *elf = assemble(fd, sections, count);
    if (elf_update(elf, ELF_C_WRITE) < 0)
        mp_close_fd(&fd);
    elf_end(elf);
    return fd;
}
