#include "binary/symbol/skeleton.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>

struct mp_joined_unit {
    GByteArray *info, *abbrev; /* of the skeleton's copy */
    Elf *elf;
    Dwarf *dwarf;
};

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

bool mp_skeleton_read(Dwarf_Die *unit, struct mp_skeleton *skeleton)
{
    const char *file = string_of(unit, DW_AT_dwo_name);
    *skeleton = (struct mp_skeleton){.die = *unit,
                                     .file = file ? file : string_of(unit, DW_AT_GNU_dwo_name),
                                     .folder = string_of(unit, DW_AT_comp_dir)};
    return skeleton->file &&
           dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &skeleton->id, NULL, NULL) == 0;
}

#define APPEND(array, type, value)                                                                 \
    g_byte_array_append(array, (uint8_t *)&(type){value}, sizeof(type))

static void append_leb128(GByteArray *bytes, unsigned value)
{
    for (; value >= 0x80; value >>= 7)
        APPEND(bytes, uint8_t, value | 0x80);
    APPEND(bytes, uint8_t, value);
}

static void add_attribute(struct mp_joined_unit *copy, unsigned name, unsigned form,
                          const void *value, size_t bytes)
{
    append_leb128(copy->abbrev, name);
    append_leb128(copy->abbrev, form);
    g_byte_array_append(copy->info, value, bytes);
}

static void add_string(struct mp_joined_unit *copy, unsigned name, const char *text)
{
    if (text)
        add_attribute(copy, name, DW_FORM_string, text, strlen(text) + 1);
}

/* In the 64-bit format, which holds the offsets of either. Returns where the length ends. */
static size_t add_header(struct mp_joined_unit *copy, Dwarf_Half version, uint64_t id)
{
    APPEND(copy->info, uint32_t, UINT32_MAX);
    APPEND(copy->info, uint64_t, 0);
    size_t length_end = copy->info->len;
    APPEND(copy->info, uint16_t, version);
    if (version >= 5) {
        APPEND(copy->info, uint8_t, DW_UT_skeleton);
        APPEND(copy->info, uint8_t, sizeof(Dwarf_Addr));
        APPEND(copy->info, uint64_t, 0); /* the offset of the abbreviations */
        APPEND(copy->info, uint64_t, id);
    } else {
        APPEND(copy->info, uint64_t, 0);
        APPEND(copy->info, uint8_t, sizeof(Dwarf_Addr));
    }
    return length_end;
}

static void copy_skeleton(struct mp_joined_unit *copy, const struct mp_skeleton *skeleton,
                          const char *path)
{
    static const unsigned offsets[] = {DW_AT_stmt_list, DW_AT_addr_base, DW_AT_GNU_addr_base,
                                       DW_AT_rnglists_base, DW_AT_GNU_ranges_base};
    Dwarf_Die die = skeleton->die;
    Dwarf_Half version = 0;
    dwarf_cu_info(die.cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    size_t length_end = add_header(copy, version, skeleton->id);
    append_leb128(copy->info, 1); /* the number of its abbreviation */
    append_leb128(copy->abbrev, 1);
    append_leb128(copy->abbrev, version >= 5 ? DW_TAG_skeleton_unit : DW_TAG_compile_unit);
    append_leb128(copy->abbrev, DW_CHILDREN_no);
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    if (version < 5)
        add_attribute(copy, DW_AT_GNU_dwo_id, DW_FORM_data8, &skeleton->id, sizeof skeleton->id);
    if (dwarf_lowpc(&die, &value) == 0)
        add_attribute(copy, DW_AT_low_pc, DW_FORM_addr, &value, sizeof value);
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        if (dwarf_formudata(dwarf_attr(&die, offsets[i], &attribute), &value) == 0)
            add_attribute(copy, offsets[i], DW_FORM_sec_offset, &value, sizeof value);
    }
    add_string(copy, DW_AT_comp_dir, skeleton->folder);
    add_string(copy, version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name, path);
    APPEND(copy->abbrev, uint32_t, 0); /* ends the attributes, and the table */
    uint64_t length = copy->info->len - length_end;
    memcpy(copy->info->data + length_end - sizeof length, &length, sizeof length);
}

static Elf *surround_copy(const struct mp_joined_unit *copy,
                          const struct mp_dwarf_sections *original)
{
    static const char *const borrowed[] = {".debug_addr",   ".debug_line",     ".debug_line_str",
                                           ".debug_ranges", ".debug_rnglists", ".debug_str"};
    struct mp_section_bytes sections[2 + G_N_ELEMENTS(borrowed)] = {
        {".debug_info", copy->info->data, copy->info->len},
        {".debug_abbrev", copy->abbrev->data, copy->abbrev->len}};
    for (size_t i = 0; i < G_N_ELEMENTS(borrowed); i++)
        sections[2 + i] = mp_dwarf_sections_get(original, borrowed[i]);
    return mp_memory_elf_new(sections, G_N_ELEMENTS(sections));
}

struct mp_joined_unit *mp_joined_unit_open(const struct mp_skeleton *skeleton,
                                           const struct mp_dwarf_sections *sections, int fd,
                                           Dwarf_Die *unit)
{
    struct mp_joined_unit *joined = g_new(struct mp_joined_unit, 1);
    *joined = (struct mp_joined_unit){.info = g_byte_array_new(), .abbrev = g_byte_array_new()};
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    copy_skeleton(joined, skeleton, path);
    joined->elf = surround_copy(joined, sections);
    joined->dwarf = joined->elf ? dwarf_begin_elf(joined->elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_CU *first;
    if (dwarf_get_units(joined->dwarf, NULL, &first, NULL, NULL, NULL, unit) != 0 || !unit->addr)
        g_clear_pointer(&joined, mp_joined_unit_close);
    return joined;
}

void mp_joined_unit_close(struct mp_joined_unit *joined)
{
    if (!joined)
        return;
    dwarf_end(joined->dwarf);
    elf_end(joined->elf);
    g_byte_array_unref(joined->info);
    g_byte_array_unref(joined->abbrev);
    g_free(joined);
}
