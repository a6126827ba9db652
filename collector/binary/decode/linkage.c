#include "binary/decode/linkage.h"

#include <glib.h>

enum { GOT_SECTIONS = 2 };

/* Only the loader writes to the GOT. Any other pointer may have changed since. */
struct got_slots {
    GElf_Shdr sections[GOT_SECTIONS];
    GHashTable *relocated; /* struct mp_destination, by the slot's address */
};

static bool is_in_got(const struct got_slots *slots, uint64_t address)
{
    for (size_t i = 0; i < GOT_SECTIONS; i++) {
        if (address - slots->sections[i].sh_addr < slots->sections[i].sh_size)
            return true;
    }
    return false;
}

static struct mp_destination relocation_destination(Elf *elf, const GElf_Shdr *relocations,
                                                    const GElf_Rela *relocation)
{
    int index = (int)GELF_R_SYM(relocation->r_info);
    if (index == 0 && !mp_arch_is_ifunc_relocation(relocation))
        return (struct mp_destination){.address = relocation->r_addend};
    Elf_Scn *symbols = elf_getscn(elf, relocations->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (index == 0 || !gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), index, &symbol))
        return (struct mp_destination){0};
    return (struct mp_destination){.name = elf_strptr(elf, header.sh_link, symbol.st_name)};
}

static void read_relocations(struct mp_image *image, struct got_slots *slots)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = mp_image_next_section(image, section, &header));) {
        bool is_for_loader = header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC);
        Elf_Data *data = is_for_loader ? elf_getdata(section, NULL) : NULL;
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            if (!is_in_got(slots, relocation.r_offset))
                continue;
            struct mp_destination to =
                relocation_destination(mp_image_elf(image), &header, &relocation);
            g_hash_table_insert(slots->relocated, GSIZE_TO_POINTER(relocation.r_offset),
                                g_memdup2(&to, sizeof to));
        }
    }
}

static void free_slots(void *pointer)
{
    struct got_slots *slots = pointer;
    g_hash_table_unref(slots->relocated);
    g_free(slots);
}

static const struct got_slots *slots_of(struct mp_image *image)
{
    static const char *const names[GOT_SECTIONS] = {".got", ".got.plt"};
    struct got_slots *slots = mp_image_cache(image, MP_IMAGE_GOT);
    if (slots)
        return slots;
    slots = g_new0(struct got_slots, 1);
    slots->relocated = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < GOT_SECTIONS; i++) {
        if (!mp_image_section(image, names[i], &slots->sections[i]))
            slots->sections[i].sh_size = 0;
    }
    read_relocations(image, slots);
    return mp_image_set_cache(image, MP_IMAGE_GOT, slots, free_slots);
}

static struct mp_destination slot_destination(struct mp_image *image, uint64_t slot)
{
    const struct got_slots *slots = slots_of(image);
    const struct mp_destination *relocated =
        g_hash_table_lookup(slots->relocated, GSIZE_TO_POINTER(slot));
    if (relocated)
        return *relocated;
    /* With a fixed load address, or packed relocations, the slot holds the link address. */
    struct mp_destination to = {0};
    if (is_in_got(slots, slot))
        mp_image_read(image, slot, &to.address, sizeof to.address);
    return to;
}

struct mp_destination mp_linkage_destination(struct mp_image *image,
                                             const struct mp_instruction *branch)
{
    if (branch->target) {
        uint64_t slot = mp_arch_plt_slot(image, branch->target);
        return slot ? slot_destination(image, slot)
                    : (struct mp_destination){.address = branch->target};
    }
    if (branch->left.kind != MP_OPERAND_MEMORY || branch->memory.base != MP_PC)
        return (struct mp_destination){0};
    return slot_destination(image, mp_instruction_end(branch) + branch->memory.displacement);
}

static void add_export(GHashTable *exports, char *name, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (!name || symbol->st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC))
        return;
    void *address = type == STT_FUNC ? GSIZE_TO_POINTER(symbol->st_value) : NULL, *other;
    if (g_hash_table_lookup_extended(exports, name, NULL, &other) && other != address)
        address = NULL;
    g_hash_table_insert(exports, name, address);
}

static GHashTable *exports_of(struct mp_image *image)
{
    GHashTable *exports = mp_image_cache(image, MP_IMAGE_EXPORTS);
    if (exports)
        return exports;
    exports = g_hash_table_new(g_str_hash, g_str_equal);
    GElf_Shdr header;
    Elf_Scn *section = mp_image_section_of_type(image, SHT_DYNSYM, &header);
    Elf_Data *table = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; table && gelf_getsym(table, i, &symbol); i++)
        add_export(exports, elf_strptr(mp_image_elf(image), header.sh_link, symbol.st_name),
                   &symbol);
    return mp_image_set_cache(image, MP_IMAGE_EXPORTS, exports, (GDestroyNotify)g_hash_table_unref);
}

bool mp_linkage_export(struct mp_image *image, const char *name, uint64_t *address)
{
    void *found;
    if (!g_hash_table_lookup_extended(exports_of(image), name, NULL, &found))
        return false;
    *address = GPOINTER_TO_SIZE(found);
    return true;
}
