#include "binary/elf/bounds.h"

#include "util/search.h"

#include <gelf.h>

struct mp_bounds {
    Elf *elf;
    GArray *frames, *functions, *variables; /* struct mp_extent, sorted; NULL until needed */
};

struct mp_bounds *mp_bounds_open(Elf *elf)
{
    struct mp_bounds *bounds = g_new0(struct mp_bounds, 1);
    bounds->elf = elf;
    return bounds;
}

void mp_bounds_close(struct mp_bounds *bounds)
{
    if (!bounds)
        return;
    g_clear_pointer(&bounds->frames, g_array_unref);
    g_clear_pointer(&bounds->functions, g_array_unref);
    g_clear_pointer(&bounds->variables, g_array_unref);
    g_free(bounds);
}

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

static GArray *read_symbols(Elf *elf, int type)
{
    GArray *extents = g_array_new(false, false, sizeof(struct mp_extent));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            list_symbols(elf_getdata(section, NULL), type, extents);
    }
    g_array_sort(extents, compare_starts);
    return extents;
}

static guint count_starting_before(const GArray *extents, uint64_t address)
{
    return address > 0 ? MP_COUNT_UP_TO(extents, struct mp_extent, start, address - 1) : 0;
}

static const struct mp_extent *find_covering(const GArray *extents, uint64_t address)
{
    guint count = count_starting_before(extents, address + 1);
    if (count == 0)
        return NULL;
    const struct mp_extent *extent = &g_array_index(extents, struct mp_extent, count - 1);
    return address < extent->end ? extent : NULL;
}

const struct mp_extent *mp_bounds_function(struct mp_bounds *bounds, uint64_t address)
{
    if (!bounds->frames) {
        bounds->frames = g_array_new(false, false, sizeof(struct mp_extent));
        mp_frame_section_list(bounds->elf, bounds->frames);
        g_array_sort(bounds->frames, compare_starts);
    }
    const struct mp_extent *extent = find_covering(bounds->frames, address);
    if (extent)
        return extent;
    if (!bounds->functions)
        bounds->functions = read_symbols(bounds->elf, STT_FUNC);
    return find_covering(bounds->functions, address);
}

const struct mp_extent *mp_bounds_next_variable(struct mp_bounds *bounds, uint64_t address)
{
    if (!bounds->variables)
        bounds->variables = read_symbols(bounds->elf, STT_OBJECT);
    guint index = count_starting_before(bounds->variables, address);
    if (index == bounds->variables->len)
        return NULL;
    return &g_array_index(bounds->variables, struct mp_extent, index);
}
