#include "binary/symbol/unit_table.h"

#include "binary/symbol/spans.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_IMPORT_DEPTH = 16, LEAST_GROUP_UNITS = 64 };

struct mp_unit_table {
    const struct mp_debug *debug;
    struct mp_split_units *split_units;
    struct mp_unit_list unlisted;
    GArray *code_units;    /* Dwarf_Die; those of split DWARF are skeletons */
    GPtrArray *groups;     /* the spans of successive units; their values index code_units */
    GHashTable *languages; /* of the partial units, by the address of their DIE */
};

/* dwz moves what units have in common to partial units, which name no language. A unit imports them
 * with its first children.
 * NOLINTNEXTLINE(misc-no-recursion): bounded by depth */
static void add_imports(struct mp_unit_table *table, Dwarf_Die *unit, int language, int depth)
{
    Dwarf_Die import;
    for (bool more = depth < MAX_IMPORT_DEPTH && dwarf_child(unit, &import) == 0;
         more && dwarf_tag(&import) == DW_TAG_imported_unit;) {
        Dwarf_Die partial = import;
        if (mp_die_follow(&partial, DW_AT_import) &&
            !g_hash_table_contains(table->languages, partial.addr)) {
            g_hash_table_insert(table->languages, partial.addr, GINT_TO_POINTER(language));
            add_imports(table, &partial, language, depth + 1);
        }
        uintptr_t previous = (uintptr_t)import.addr;
        more = dwarf_siblingof(&import, &import) == 0 && (uintptr_t)import.addr > previous;
    }
}

/* The units' own ranges are used, since Clang writes no .debug_aranges. False if none is left. */
static bool list_group(struct mp_unit_table *table)
{
    if (table->unlisted.has_ended)
        return false;
    GArray *spans = mp_spans_new();
    size_t goal = table->code_units->len + MAX(table->code_units->len / 8, LEAST_GROUP_UNITS);
    Dwarf_Die unit;
    while (table->code_units->len < goal && mp_unit_list_next(&table->unlisted, &unit)) {
        if (mp_die_add_ranges(&unit, spans, table->code_units->len))
            g_array_append_val(table->code_units, unit);
        if (dwarf_tag(&unit) == DW_TAG_compile_unit)
            add_imports(table, &unit, dwarf_srclang(&unit), 0);
    }
    mp_spans_sort(spans);
    g_ptr_array_add(table->groups, spans);
    return true;
}

struct mp_unit_table *mp_unit_table_open(struct mp_debug *debug)
{
    struct mp_unit_table *table = g_new0(struct mp_unit_table, 1);
    table->debug = debug;
    table->unlisted.dwarf = mp_debug_dwarf(debug);
    table->split_units = mp_debug_split_units(debug);
    table->code_units = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    table->groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    table->languages = g_hash_table_new(NULL, NULL);
    return table;
}

void mp_unit_table_close(struct mp_unit_table *table)
{
    g_array_unref(table->code_units);
    g_ptr_array_unref(table->groups);
    g_hash_table_unref(table->languages);
    g_free(table);
}

/* When the linker keeps one copy of an inline function, every unit that had a copy claims it.
 * The copy is that of the first unit. */
bool mp_unit_table_find(struct mp_unit_table *table, uint64_t address, Dwarf_Die *unit)
{
    size_t first = SIZE_MAX;
    for (size_t i = 0; first == SIZE_MAX && (i < table->groups->len || list_group(table)); i++) {
        const GArray *spans = table->groups->pdata[i];
        for (const struct mp_span *span = NULL; (span = mp_spans_next(spans, address, span));)
            first = MIN(first, span->value);
    }
    if (first == SIZE_MAX || mp_debug_has_failed(table->debug))
        return false;
    *unit = g_array_index(table->code_units, Dwarf_Die, first);
    mp_split_units_complete(table->split_units, unit);
    return true;
}

bool mp_unit_table_next(struct mp_unit_table *table, struct mp_unit_list *list, Dwarf_Die *unit)
{
    if (!mp_unit_list_next(list, unit))
        return false;
    mp_split_units_complete(table->split_units, unit);
    return true;
}

int mp_unit_table_language(struct mp_unit_table *table, Dwarf_Die *unit)
{
    int own = dwarf_srclang(unit);
    if (own >= 0 || dwarf_tag(unit) != DW_TAG_partial_unit)
        return own;
    void *imported;
    while (!g_hash_table_lookup_extended(table->languages, unit->addr, NULL, &imported)) {
        if (!list_group(table))
            return own;
    }
    return imported ? GPOINTER_TO_INT(imported) : own;
}

bool mp_unit_table_follow(struct mp_unit_table *table, Dwarf_Attribute *reference, Dwarf_Die *die)
{
    Dwarf_Die target;
    uint64_t signature;
    if (dwarf_formref_die(reference, &target)) {
        *die = target;
        return true;
    }
    if (!reference || reference->form != DW_FORM_ref_sig8)
        return false;
    memcpy(&signature, reference->valp, sizeof signature);
    return mp_split_units_type(table->split_units, signature, die);
}
