#include "binary/symbol/function_units.h"

#include "binary/symbol/demangle.h"
#include "binary/symbol/die.h"
#include "binary/symbol/skeleton.h"
#include "util/number_map.h"

#include <dwarf.h>
#include <string.h>

enum { SCAN_BYTES = 256 << 10, FILTER_SLOTS = 1 << 18, LONGEST_JUMP_BYTES = 16 };

struct mp_function_units {
    GPtrArray *lists;              /* each a GArray of offsets */
    struct mp_number_map *by_name; /* those lists, by digest_name */
    bool are_complete;
};

struct name_search {
    const struct mp_dwarf_sections *sections;
    struct mp_number_map *by_string; /* the lists, by the offset of their name in .debug_str */
    bool filter[FILTER_SLOTS];       /* by the low bits of those offsets */
    char buffer[SCAN_BYTES + sizeof(uint32_t)];
};

size_t mp_linker_name_length(const char *linker_name)
{
    return strcspn(linker_name, ".@");
}

/* Names are long, and two that are taken for each other only make more suggestions. */
static uint64_t digest_name(const char *name, size_t length)
{
    uint64_t middle = 0, end = 0;
    size_t taken = MIN(length, sizeof end);
    memcpy(&middle, name + (length - taken) / 2, taken);
    memcpy(&end, name + length - taken, taken);
    return mp_hash_bits(middle + length, 64) ^ end;
}

static GArray *list_in(const struct mp_number_map *map, uint64_t key)
{
    return GSIZE_TO_POINTER(mp_number_map_get(map, key));
}

static void list_names(struct mp_function_units *units, const struct mp_symtab *symtab)
{
    const GArray *functions = mp_symtab_functions(symtab);
    for (size_t i = 0; i < functions->len; i++) {
        const struct mp_span *span = &g_array_index(functions, struct mp_span, i);
        bool shares_start = (i > 0 && span[-1].start == span->start) ||
                            (i + 1 < functions->len && span[1].start == span->start);
        if (!shares_start && span->end - span->start > LONGEST_JUMP_BYTES)
            continue;
        const char *name = mp_symtab_linker_name(symtab, span);
        uint64_t digest = digest_name(name, mp_linker_name_length(name));
        if (!mp_is_mangled(name) || list_in(units->by_name, digest))
            continue;
        GArray *list = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        g_ptr_array_add(units->lists, list);
        mp_number_map_set(units->by_name, digest, (uintptr_t)list);
    }
}

/* False if a string is too long to be looked at. */
static bool find_strings(struct name_search *search, const struct mp_number_map *by_name)
{
    char *buffer = search->buffer;
    size_t kept = 0, got;
    for (uint64_t start = 0;
         (got = mp_dwarf_sections_copy(search->sections, ".debug_str", start + kept, buffer + kept,
                                       SCAN_BYTES - kept)) > 0;) {
        const char *text = buffer, *end = buffer + kept + got;
        for (const char *zero; (zero = memchr(text, '\0', end - text)); text = zero + 1) {
            GArray *list = list_in(by_name, digest_name(text, zero - text));
            uint64_t offset = start + (text - buffer);
            if (list) {
                mp_number_map_set(search->by_string, offset, (uintptr_t)list);
                search->filter[offset % FILTER_SLOTS] = true;
            }
        }
        start += text - buffer;
        kept = end - text;
        memmove(buffer, text, kept);
    }
    return kept == 0;
}

static void note_mention(const struct name_search *search, const void *bytes, uint64_t place)
{
    uint32_t offset;
    memcpy(&offset, bytes, sizeof offset);
    GArray *list =
        search->filter[offset % FILTER_SLOTS] ? list_in(search->by_string, offset) : NULL;
    if (list)
        g_array_append_val(list, place);
}

static void search_units(struct name_search *search)
{
    enum { OVERLAP = sizeof(uint32_t) - 1 };
    size_t got;
    for (uint64_t start = 0;
         (got = mp_dwarf_sections_copy(search->sections, ".debug_info", start + OVERLAP,
                                       search->buffer + OVERLAP, SCAN_BYTES)) > 0;
         start += got) {
        for (size_t i = 0; i < got; i++)
            note_mention(search, search->buffer + i, start + i);
        memmove(search->buffer, search->buffer + got, OVERLAP);
    }
}

/* Clang's DWARF 5 gives each unit a table of its strings. */
static void search_tables(const struct name_search *search, Dwarf *dwarf)
{
    enum { HEADER_BYTES = 8 };
    struct mp_section_bytes tables = mp_dwarf_sections_get(search->sections, ".debug_str_offsets");
    const char *bytes = tables.bytes;
    Dwarf_Word searched = 0, start;
    Dwarf_Die unit;
    for (struct mp_unit_list list = {.dwarf = dwarf}; bytes && mp_unit_list_next(&list, &unit);) {
        Dwarf_Attribute base;
        uint32_t length;
        if (dwarf_formudata(dwarf_attr(&unit, DW_AT_str_offsets_base, &base), &start) != 0 ||
            start < searched + HEADER_BYTES || start > tables.size)
            continue;
        memcpy(&length, bytes + start - HEADER_BYTES, sizeof length);
        uint64_t end = MIN(start - HEADER_BYTES + sizeof length + length, tables.size);
        for (searched = start; searched + sizeof length <= end; searched += sizeof length)
            note_mention(search, bytes + searched, dwarf_dieoffset(&unit));
    }
}

static bool has_split_units(Dwarf *dwarf)
{
    Dwarf_Die unit;
    for (struct mp_unit_list list = {.dwarf = dwarf}; mp_unit_list_next(&list, &unit);) {
        if (mp_skeleton_read(&unit, &(struct mp_skeleton){0}))
            return true;
    }
    return false;
}

struct mp_function_units *mp_function_units_open(struct mp_debug *debug,
                                                 const struct mp_symtab *symtab)
{
    struct mp_function_units *units = g_new(struct mp_function_units, 1);
    units->lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    units->by_name = mp_number_map_new();
    list_names(units, symtab);
    g_autofree struct name_search *search = g_new0(struct name_search, 1);
    search->sections = mp_debug_sections(debug);
    search->by_string = mp_number_map_new();
    units->are_complete = find_strings(search, units->by_name) &&
                          !mp_debug_shared_sections(debug) &&
                          !has_split_units(mp_debug_dwarf(debug));
    search_tables(search, mp_debug_dwarf(debug));
    search_units(search);
    mp_number_map_free(search->by_string);
    return units;
}

void mp_function_units_close(struct mp_function_units *units)
{
    if (!units)
        return;
    g_ptr_array_unref(units->lists);
    mp_number_map_free(units->by_name);
    g_free(units);
}

const GArray *mp_function_units_find(const struct mp_function_units *units, const char *name)
{
    return list_in(units->by_name, digest_name(name, strlen(name)));
}

bool mp_function_units_are_complete(const struct mp_function_units *units)
{
    return units->are_complete;
}
