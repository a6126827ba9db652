#include "binary/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <glib.h>
#include <unistd.h>

char *mp_build_id_spell(const void *bytes, size_t count)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(text, FALSE);
}

struct mp_elf_file *mp_elf_file_open(int fd)
{
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    struct mp_elf_file *file = g_new0(struct mp_elf_file, 1);
    file->fd = fd;
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF) {
        mp_elf_file_close(file);
        return NULL;
    }
    const void *id;
    ssize_t id_bytes = dwelf_elf_gnu_build_id(file->elf, &id);
    if (id_bytes > 0)
        file->build_id = mp_build_id_spell(id, id_bytes);
    return file;
}

void mp_elf_file_close(struct mp_elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->fd);
    g_free(file->build_id);
    g_free(file);
}

const char *mp_elf_file_section_name(const struct mp_elf_file *file, const GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    return elf_strptr(file->elf, names, header->sh_name);
}

Elf_Scn *mp_elf_file_section(const struct mp_elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(mp_elf_file_section_name(file, header), name) == 0)
            return section;
    }
    return NULL;
}

Elf_Scn *mp_elf_file_section_of_type(const struct mp_elf_file *file, GElf_Word type,
                                     GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    }
    return NULL;
}

bool mp_elf_file_has_dwarf(const struct mp_elf_file *file)
{
    GElf_Shdr header;
    return mp_elf_file_section(file, ".debug_info", &header) ||
           mp_elf_file_section(file, ".zdebug_info", &header);
}
