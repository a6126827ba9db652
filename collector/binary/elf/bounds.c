#include "binary/elf/bounds.h"

#include "util/search.h"

static int compare_starts(const void *left, const void *right)
{
    const struct mp_extent *a = left, *b = right;
    return MP_COMPARE(a->start, b->start);
}

static void list_symbols(Elf_Data *table, int type, GArray *extents)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
        struct mp_extent extent = {symbol.st_value, symbol.st_value + symbol.st_size};
        if (GELF_ST_TYPE(symbol.st_info) == type && symbol.st_shndx != SHN_UNDEF &&
            extent.end > extent.start)
            g_array_append_val(extents, extent);
    }
}

/* The struct mp_extent of each symbol of a type, by start. */
static const GArray *get_symbols(struct mp_image *image, enum mp_image_cache which, int type)
{
    GArray *extents = mp_image_cache(image, which);
    if (extents)
        return extents;
    extents = g_array_new(false, false, sizeof(struct mp_extent));
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = mp_image_next_section(image, section, &header));)
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            list_symbols(elf_getdata(section, NULL), type, extents);
    g_array_sort(extents, compare_starts);
    return mp_image_set_cache(image, which, extents, (GDestroyNotify)g_array_unref);
}

const struct mp_extent *mp_bounds_function(struct mp_image *image, uint64_t address)
{
    const struct mp_extent *extent = mp_frame_table_extent(image, address);
    if (extent)
        return extent;
    const GArray *functions = get_symbols(image, MP_IMAGE_FUNCTION_SYMBOLS, STT_FUNC);
    size_t count = MP_COUNT_UP_TO(functions, struct mp_extent, start, address);
    extent = count ? &g_array_index(functions, struct mp_extent, count - 1) : NULL;
    return extent && address < extent->end ? extent : NULL;
}

const struct mp_extent *mp_bounds_next_variable(struct mp_image *image, uint64_t address)
{
    const GArray *variables = get_symbols(image, MP_IMAGE_VARIABLE_SYMBOLS, STT_OBJECT);
    size_t index = address ? MP_COUNT_UP_TO(variables, struct mp_extent, start, address - 1) : 0;
    return index < variables->len ? &g_array_index(variables, struct mp_extent, index) : NULL;
}
