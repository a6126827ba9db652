#include "binary/elf/frame_table.h"

#include "util/hash.h"
#include "util/radix_sort.h"
#include "util/search.h"

#include <dwarf.h>
#include <string.h>

struct indexed_fde {
    struct mp_extent code;
    Dwarf_Off offset;
};

/* Either .eh_frame or .debug_frame. */
enum { RECENT_BITS = 12 };

struct frame_table {
    const unsigned char *ident;
    Elf_Data *data; /* NULL if the file has no such section */
    uint64_t address;
    bool is_eh_frame;
    GArray *fdes; /* struct indexed_fde, by start */
    /* By a hash of the address, where its last search ended. One in a large file is slow. */
    uint32_t *recent_counts;
    GArray *other_functions; /* struct mp_extent, by start; may be NULL */

    /* The CIE that was read last. Most FDEs have the same one as their neighbour. */
    Dwarf_Off cie_offset;
    Dwarf_CFI_Entry cie;
    uint8_t address_encoding;
};

/* Reads the fixed-width DW_EH_PE encodings, which are all that linkers emit for addresses.
 * `here` is the link address of the first byte. */
static bool read_encoded(struct mp_bytes *bytes, uint8_t encoding, uint64_t here, uint64_t *value)
{
    static const uint8_t widths[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    int width = widths[encoding & 7];
    if (width == 0 || !mp_bytes_skip(bytes, width))
        return false;
    *value = 0;
    memcpy(value, bytes->at - width, width);
    if ((encoding & DW_EH_PE_signed) && width < 8 && *value >> (8 * width - 1))
        *value |= UINT64_MAX << (8 * width);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        *value += here;
    return true;
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return DW_EH_PE_absptr;
    const uint8_t *data = cie->augmentation_data;
    struct mp_bytes bytes = {data, data + cie->augmentation_data_size};
    for (const char *letter = cie->augmentation + 1; *letter && bytes.at < bytes.end; letter++) {
        uint64_t personality;
        if (*letter == 'R')
            return *bytes.at;
        if (*letter == 'L')
            bytes.at++;
        else if (*letter == 'P' && !read_encoded(&bytes, *bytes.at++, 0, &personality))
            return DW_EH_PE_omit;
    }
    return DW_EH_PE_absptr;
}

/* Returns the offset of the next entry; 0 at the end, or if this one is damaged. */
static Dwarf_Off read_entry(const struct frame_table *table, Dwarf_Off offset,
                            Dwarf_CFI_Entry *entry)
{
    Dwarf_Off next;
    if (!table->data || offset >= table->data->d_size ||
        dwarf_next_cfi(table->ident, table->data, table->is_eh_frame, offset, &next, entry) != 0)
        return 0;
    return next;
}

static bool load_cie(struct frame_table *table, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;
    if (offset == table->cie_offset)
        return true;
    if (!read_entry(table, offset, &entry) || !dwarf_cfi_cie_p(&entry))
        return false;
    table->cie_offset = offset;
    table->cie = entry;
    table->address_encoding = address_encoding(&entry.cie);
    return true;
}

/* Reads the start of an FDE, and loads its CIE. *rest is what follows. */
static bool read_code_range(struct frame_table *table, const Dwarf_CFI_Entry *entry,
                            struct mp_extent *code, struct mp_bytes *rest)
{
    if (dwarf_cfi_cie_p(entry) || !load_cie(table, entry->fde.CIE_pointer))
        return false;
    *rest = (struct mp_bytes){entry->fde.start, entry->fde.end};
    uint64_t here = table->address + (uint64_t)(rest->at - (const uint8_t *)table->data->d_buf);
    uint64_t length;
    if (!read_encoded(rest, table->address_encoding, here, &code->start) ||
        !read_encoded(rest, table->address_encoding & 0x0f, 0, &length))
        return false;
    code->end = code->start + length;
    return code->end > code->start;
}

/* The linker's own index is not used, since static executables and .debug_frame have none.
 * Large libraries have 100,000 entries, hence the radix sort. */
static void index_fdes(struct frame_table *table)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct indexed_fde));
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; (next = read_entry(table, at, &entry)) > at; at = next) {
        struct indexed_fde fde = {.offset = at};
        struct mp_bytes rest;
        if (read_code_range(table, &entry, &fde.code, &rest))
            g_array_append_val(found, fde);
    }
    const struct indexed_fde *fdes = (const void *)found->data;
    g_autofree struct mp_keyed *order = g_new(struct mp_keyed, found->len);
    for (guint i = 0; i < found->len; i++)
        order[i] = (struct mp_keyed){fdes[i].code.start, i};
    mp_sort_keyed(order, found->len);
    table->fdes = g_array_set_size(g_array_new(false, false, sizeof *fdes), found->len);
    for (guint i = 0; i < found->len; i++)
        g_array_index(table->fdes, struct indexed_fde, i) = fdes[order[i].index];
}

/* For a file without section headers. */
static Elf_Data *find_eh_frame_by_segment(const struct mp_image *image, uint64_t *address)
{
    const GElf_Phdr *segment = mp_image_segment(image, PT_GNU_EH_FRAME);
    uint8_t header[12]; /* a version, three encodings, then the address */
    struct mp_bytes bytes = {header + 4, header + sizeof header};
    if (!segment || mp_image_read(image, segment->p_vaddr, header, sizeof header) < sizeof header ||
        !read_encoded(&bytes, header[1], segment->p_vaddr + 4, address))
        return NULL;
    return mp_image_read_to_end(image, *address);
}

static void free_table(void *pointer)
{
    struct frame_table *table = pointer;
    g_array_unref(table->fdes);
    g_clear_pointer(&table->other_functions, g_array_unref);
    g_free(table->recent_counts);
    g_free(table);
}

static struct frame_table *get_table(struct mp_image *image, enum mp_image_cache which)
{
    struct frame_table *table = mp_image_cache(image, which);
    if (table)
        return table;
    table = g_new(struct frame_table, 1);
    *table = (struct frame_table){.ident = mp_image_header(image)->e_ident,
                                  .is_eh_frame = which == MP_IMAGE_EH_FRAME,
                                  .cie_offset = DW_CIE_ID_64};
    GElf_Shdr header;
    table->data =
        mp_image_section_data(image, table->is_eh_frame ? ".eh_frame" : ".debug_frame", &header);
    if (table->data)
        table->address = header.sh_addr;
    else if (table->is_eh_frame)
        table->data = find_eh_frame_by_segment(image, &table->address);
    index_fdes(table);
    return mp_image_set_cache(image, which, table, free_table);
}

/* Whether exactly this many entries start at or before the address. */
static bool is_count_up_to(const GArray *fdes, size_t count, uint64_t address)
{
    const struct indexed_fde *entries = (const struct indexed_fde *)fdes->data;
    return count > 0 && entries[count - 1].code.start <= address &&
           (count == fdes->len || entries[count].code.start > address);
}

static const struct indexed_fde *find_indexed(struct frame_table *table, uint64_t address)
{
    if (table->fdes->len == 0)
        return NULL;
    if (!table->recent_counts)
        table->recent_counts = g_new0(uint32_t, 1 << RECENT_BITS);
    uint32_t *count = &table->recent_counts[mp_hash_bits(address, RECENT_BITS)];
    if (!is_count_up_to(table->fdes, *count, address))
        *count = MP_COUNT_UP_TO(table->fdes, struct indexed_fde, code.start, address);
    const struct indexed_fde *fde =
        *count ? &g_array_index(table->fdes, struct indexed_fde, *count - 1) : NULL;
    return fde && address < fde->code.end ? fde : NULL;
}

void mp_frame_table_set_other_functions(struct mp_image *image, GArray *extents)
{
    get_table(image, MP_IMAGE_EH_FRAME)->other_functions = extents;
}

const struct mp_extent *mp_frame_table_extent(struct mp_image *image, uint64_t address)
{
    struct frame_table *table = get_table(image, MP_IMAGE_EH_FRAME);
    const struct indexed_fde *fde = find_indexed(table, address);
    const GArray *others = table->other_functions;
    if (fde || !others)
        return fde ? &fde->code : NULL;
    size_t count = MP_COUNT_UP_TO(others, struct mp_extent, start, address);
    const struct mp_extent *other =
        count ? &g_array_index(others, struct mp_extent, count - 1) : NULL;
    return other && address < other->end ? other : NULL;
}

static bool find_in(struct frame_table *table, uint64_t address, struct mp_fde *fde)
{
    const struct indexed_fde *indexed = find_indexed(table, address);
    Dwarf_CFI_Entry entry;
    if (!indexed || !read_entry(table, indexed->offset, &entry) ||
        !read_code_range(table, &entry, &fde->code, &fde->instructions))
        return false;
    fde->cie = table->cie.cie;
    uint64_t augmentation_bytes = fde->cie.fde_augmentation_data_size;
    return (fde->cie.augmentation[0] != 'z' ||
            mp_bytes_read_leb128(&fde->instructions, &augmentation_bytes)) &&
           mp_bytes_skip(&fde->instructions, augmentation_bytes);
}

/* Go, and C built without unwind tables, have .eh_frame for their start-up code at most. */
bool mp_frame_table_find(struct mp_image *image, uint64_t address, struct mp_fde *fde)
{
    return find_in(get_table(image, MP_IMAGE_EH_FRAME), address, fde) ||
           find_in(get_table(image, MP_IMAGE_DEBUG_FRAME), address, fde);
}
