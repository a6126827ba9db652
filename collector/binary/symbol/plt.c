#include "binary/symbol/plt.h"

#include "binary/symbol/demangle.h"

#include <glib.h>
#include <string.h>

enum { USUAL_STUB_BYTES = 16 };

/* A stub is "[endbr64] [bnd] jmp *slot(%rip)". Returns the slot's address, or 0. */
static uint64_t slot_of_stub(const uint8_t *code, size_t bytes, uint64_t address)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, jump[] = {0xff, 0x25}, bnd = 0xf2;
    int32_t displacement;
    size_t at = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    at += code[at] == bnd;
    size_t end = at + sizeof jump + sizeof displacement;
    if (end > bytes || memcmp(code + at, jump, sizeof jump) != 0)
        return 0;
    memcpy(&displacement, code + at + sizeof jump, sizeof displacement);
    return address + end + (int32_t)GINT32_FROM_LE(displacement);
}

static uint64_t slot_in_section(const struct mp_elf_file *binary, const char *name,
                                uint64_t address)
{
    GElf_Shdr header;
    Elf_Scn *section = mp_elf_file_section(binary, name, &header);
    if (!section || address - header.sh_addr >= header.sh_size)
        return 0;
    size_t stub_bytes = header.sh_entsize == 8 ? 8 : USUAL_STUB_BYTES;
    size_t offset = (address - header.sh_addr) / stub_bytes * stub_bytes;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf || offset + stub_bytes > data->d_size)
        return 0;
    return slot_of_stub((const uint8_t *)data->d_buf + offset, stub_bytes, header.sh_addr + offset);
}

static char *relocation_target(Elf *elf, const GElf_Shdr *relocations, const GElf_Rela *relocation,
                               struct mp_symtab *symtab)
{
    struct mp_symbol resolver;
    if (GELF_R_TYPE(relocation->r_info) == R_X86_64_IRELATIVE)
        return mp_symtab_find(symtab, MP_SYMBOL_CODE, relocation->r_addend, &resolver)
                   ? g_strdup(resolver.name)
                   : NULL;
    Elf_Scn *symbols = elf_getscn(elf, relocations->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
    return name && name[0] ? mp_demangle(name) : NULL;
}

static char *slot_target(Elf *elf, struct mp_symtab *symtab, uint64_t slot)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            if (relocation.r_offset == slot)
                return relocation_target(elf, &header, &relocation, symtab);
        }
    }
    return NULL;
}

char *mp_plt_name(const struct mp_elf_file *binary, struct mp_symtab *symtab, uint64_t address)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    GElf_Ehdr header;
    if (!binary || !gelf_getehdr(binary->elf, &header) || header.e_machine != EM_X86_64)
        return NULL;
    uint64_t slot = 0;
    for (size_t i = 0; !slot && i < G_N_ELEMENTS(sections); i++)
        slot = slot_in_section(binary, sections[i], address);
    g_autofree char *target = slot ? slot_target(binary->elf, symtab, slot) : NULL;
    return target ? g_strconcat(target, "@plt", NULL) : NULL;
}
