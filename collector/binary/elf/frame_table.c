#include "binary/elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

/* A place in a section that is loaded at a link address. */
struct cursor {
    const uint8_t *at, *end;
    const uint8_t *section;
    uint64_t section_address;
};

static Elf_Scn *find_section(Elf *elf, const char *wanted, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        if (g_strcmp0(elf_strptr(elf, names, header->sh_name), wanted) == 0)
            return section;
    }
    return NULL;
}

/* Reads the fixed-width DW_EH_PE encodings, which are all that linkers emit for addresses. */
static bool read_encoded(struct cursor *cursor, uint8_t encoding, uint64_t *value)
{
    static const uint8_t widths[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    int width = widths[encoding & 7];
    if (width == 0 || cursor->end - cursor->at < width)
        return false;
    *value = 0;
    memcpy(value, cursor->at, width);
    if ((encoding & DW_EH_PE_signed) && width < 8 && *value >> (8 * width - 1))
        *value |= UINT64_MAX << (8 * width);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        *value += cursor->section_address + (uint64_t)(cursor->at - cursor->section);
    cursor->at += width;
    return true;
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return DW_EH_PE_absptr;
    const uint8_t *data = cie->augmentation_data;
    struct cursor cursor = {data, data + cie->augmentation_data_size, data, 0};
    for (const char *letter = cie->augmentation + 1; *letter && cursor.at < cursor.end; letter++) {
        uint64_t personality;
        if (*letter == 'R')
            return *cursor.at;
        if (*letter == 'L')
            cursor.at++;
        else if (*letter == 'P' && !read_encoded(&cursor, *cursor.at++, &personality))
            return DW_EH_PE_omit;
    }
    return DW_EH_PE_absptr;
}

static bool read_eh_frame_address(Elf *elf, uint64_t *address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, 12, ELF_T_BYTE);
        if (!data)
            return false;
        const uint8_t *header = data->d_buf; /* a version, three encodings, then the address */
        struct cursor cursor = {header + 4, header + data->d_size, header, segment.p_vaddr};
        return read_encoded(&cursor, header[1], address);
    }
    return false;
}

static Elf_Data *read_eh_frame(Elf *elf, uint64_t *address)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(elf, ".eh_frame", &header);
    if (section) {
        *address = header.sh_addr;
        return elf_rawdata(section, NULL);
    }
    if (!read_eh_frame_address(elf, address))
        return NULL;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        uint64_t offset = *address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && offset < segment.p_filesz)
            return elf_getdata_rawchunk(elf, (int64_t)(segment.p_offset + offset),
                                        segment.p_filesz - offset, ELF_T_BYTE);
    }
    return NULL;
}

void mp_frame_section_list(Elf *elf, GArray *extents)
{
    uint64_t address;
    Elf_Data *data = read_eh_frame(elf, &address);
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    if (!data || !data->d_buf || !ident)
        return;
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off next, unused;
    for (Dwarf_Off at = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0; at = next) {
        if (dwarf_cfi_cie_p(&entry) || entry.fde.CIE_pointer >= data->d_size ||
            dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &common) != 0 ||
            !dwarf_cfi_cie_p(&common))
            continue;
        uint8_t encoding = address_encoding(&common.cie);
        struct cursor cursor = {entry.fde.start, entry.fde.end, data->d_buf, address};
        uint64_t start, length;
        if (read_encoded(&cursor, encoding, &start) &&
            read_encoded(&cursor, encoding & 0x0f, &length) && start + length > start)
            g_array_append_vals(extents, &(struct mp_extent){start, start + length}, 1);
    }
}

bool mp_frame_section_is_named(Elf *elf)
{
    GElf_Shdr header;
    return find_section(elf, ".eh_frame", &header) != NULL;
}

static struct mp_isolated_section isolate(Elf *elf, const char *name, const Elf_Data *data,
                                          uint64_t address)
{
    struct front {
        Elf64_Ehdr header;
        Elf64_Shdr sections[3];
        char names[16];
    } front = {0};
    if (!data || !data->d_buf || !gelf_getehdr(elf, &front.header))
        return (struct mp_isolated_section){0};
    g_strlcpy(front.names + 1, name, sizeof front.names - 1);
    front.header.e_phoff = front.header.e_phnum = 0;
    front.header.e_shoff = offsetof(struct front, sections);
    front.header.e_shnum = G_N_ELEMENTS(front.sections);
    front.header.e_shstrndx = 1;
    front.sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                     .sh_offset = offsetof(struct front, names),
                                     .sh_size = sizeof front.names};
    front.sections[2] = (Elf64_Shdr){.sh_name = 1,
                                     .sh_addr = address,
                                     .sh_type = SHT_PROGBITS,
                                     .sh_offset = sizeof front,
                                     .sh_size = data->d_size};
    size_t size = sizeof front + data->d_size;
    char *file = g_malloc(size);
    memcpy(file, &front, sizeof front);
    memcpy(file + sizeof front, data->d_buf, data->d_size);
    return (struct mp_isolated_section){elf_memory(file, size), file};
}

struct mp_isolated_section mp_frame_section_isolate_eh(Elf *elf)
{
    uint64_t address = 0;
    const Elf_Data *data = read_eh_frame(elf, &address);
    return isolate(elf, ".eh_frame", data, address);
}

struct mp_isolated_section mp_frame_section_isolate_debug(Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(elf, ".debug_frame", &header);
    if (!section || ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
        return (struct mp_isolated_section){0};
    return isolate(elf, ".debug_frame", elf_getdata(section, NULL), 0);
}

void mp_isolated_section_close(struct mp_isolated_section *section)
{
    elf_end(section->elf);
    g_free(section->bytes);
}
