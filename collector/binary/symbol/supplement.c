#include "binary/symbol/supplement.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>

bool mp_supplement_read(const struct mp_image *image, struct mp_supplement *supplement)
{
    enum { FLAG_AT = 2, NAME_AT = 3 };
    const Elf_Data *data = mp_image_section_data(image, ".debug_sup", NULL);
    if (!data || data->d_size <= NAME_AT)
        return false;
    const uint8_t *start = data->d_buf, *end = start + data->d_size;
    const uint8_t *name_end = memchr(start + NAME_AT, '\0', data->d_size - NAME_AT);
    if (!name_end || end - name_end < 2 || name_end[1] > end - name_end - 2)
        return false;
    *supplement = (struct mp_supplement){start[FLAG_AT], (const char *)start + NAME_AT,
                                         mp_build_id_to_hex(name_end + 2, name_end[1])};
    return true;
}

char *mp_debug_file_id(const struct mp_image *image)
{
    struct mp_supplement supplement = {0};
    if (mp_supplement_read(image, &supplement) && supplement.is_shared_file)
        return supplement.checksum;
    g_free(supplement.checksum);
    return g_strdup(mp_image_build_id(image));
}

struct abbrev_copier {
    const uint8_t *at, *end;
    GByteArray *copy;
};

/* Copies one LEB128 number. Returns it, or 0 at the end. */
static uint64_t copy_number(struct abbrev_copier *copier)
{
    uint64_t value = 0;
    for (unsigned shift = 0; copier->at < copier->end; shift += 7) {
        uint8_t byte = *copier->at++;
        g_byte_array_append(copier->copy, &byte, 1);
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

static void copy_table(struct abbrev_copier *copier)
{
    static const uint8_t gnu_form[] = {(DW_FORM_GNU_ref_alt & 0x7f) | 0x80,
                                       DW_FORM_GNU_ref_alt >> 7};
    while (copy_number(copier) != 0) {
        copy_number(copier); /* the tag */
        copy_number(copier); /* whether it has children */
        for (uint64_t name = 1, form = 1; name || form;) {
            name = copy_number(copier);
            guint form_at = copier->copy->len;
            form = copy_number(copier);
            if (form == DW_FORM_implicit_const)
                copy_number(copier);
            if (form == DW_FORM_ref_sup4)
                g_byte_array_append(g_byte_array_set_size(copier->copy, form_at), gnu_form,
                                    sizeof gnu_form);
        }
    }
}

/* dwz writes only 32-bit DWARF. */
static bool move_offsets(struct mp_dwarf_sections *sections, const char *name, GHashTable *moved)
{
    enum { HEADER_BYTES = 12 };
    uint8_t *units = mp_dwarf_sections_edit(sections, name);
    size_t size = mp_dwarf_sections_get(sections, name).size;
    uint32_t length, offset;
    uint16_t version;
    for (size_t at = 0; at + HEADER_BYTES <= size; at += sizeof length + length) {
        memcpy(&length, units + at, sizeof length);
        memcpy(&version, units + at + sizeof length, sizeof version);
        uint8_t *field = units + at + (version >= 5 ? 8 : 6);
        memcpy(&offset, field, sizeof offset);
        void *found;
        if (!g_hash_table_lookup_extended(moved, GUINT_TO_POINTER(offset), NULL, &found))
            return false;
        offset = GPOINTER_TO_UINT(found);
        memcpy(field, &offset, sizeof offset);
    }
    return true;
}

/* GNU's form has a longer number, so the tables of abbreviations move. */
void *mp_supplement_convert(struct mp_dwarf_sections *sections)
{
    struct mp_section_bytes tables = mp_dwarf_sections_get(sections, ".debug_abbrev");
    if (tables.size == 0 || tables.size > G_MAXINT / 2)
        return NULL;
    const uint8_t *start = tables.bytes;
    g_autoptr(GByteArray) copy = g_byte_array_new();
    g_autoptr(GHashTable) moved = g_hash_table_new(NULL, NULL);
    for (struct abbrev_copier copier = {start, start + tables.size, copy};
         copier.at < copier.end;) {
        g_hash_table_insert(moved, GSIZE_TO_POINTER(copier.at - start),
                            GUINT_TO_POINTER(copy->len));
        copy_table(&copier);
    }
    if (!move_offsets(sections, ".debug_info", moved) ||
        !move_offsets(sections, ".debug_types", moved))
        return NULL;
    mp_dwarf_sections_replace(sections,
                              (struct mp_section_bytes){tables.name, copy->data, copy->len});
    return g_byte_array_steal(copy, NULL);
}
