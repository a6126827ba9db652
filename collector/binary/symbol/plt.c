#include "binary/symbol/plt.h"

#include "binary/arch.h"
#include "binary/symbol/demangle.h"

#include <glib.h>

static char *relocation_target(Elf *elf, const GElf_Shdr *relocations, const GElf_Rela *relocation,
                               struct mp_symtab *symtab)
{
    struct mp_symbol resolver;
    if (mp_arch_is_ifunc_relocation(relocation))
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

static char *slot_target(const struct mp_image *binary, struct mp_symtab *symtab, uint64_t slot)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = mp_image_next_section(binary, section, &header));) {
        Elf_Data *data = header.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            if (relocation.r_offset == slot)
                return relocation_target(mp_image_elf(binary), &header, &relocation, symtab);
        }
    }
    return NULL;
}

char *mp_plt_name(const struct mp_image *binary, struct mp_symtab *symtab, uint64_t address)
{
    uint64_t slot = binary && mp_image_is_decodable(binary) ? mp_arch_plt_slot(binary, address) : 0;
    g_autofree char *target = slot ? slot_target(binary, symtab, slot) : NULL;
    return target ? g_strconcat(target, "@plt", NULL) : NULL;
}
