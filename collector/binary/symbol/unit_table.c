#include "binary/symbol/unit_table.h"

#include "binary/symbol/spans.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_IMPORT_DEPTH = 16 };

struct mp_unit_table {
    struct mp_split_units *split_units;
    GArray *code_units;    /* Dwarf_Die; those of split DWARF are skeletons */
    GArray *spans;         /* their values index code_units */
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

/* The units' own ranges are used, since Clang writes no .debug_aranges. */
struct mp_unit_table *mp_unit_table_open(Dwarf *dwarf, struct mp_split_units *split_units)
{
    struct mp_unit_table *table = g_new(struct mp_unit_table, 1);
    *table = (struct mp_unit_table){split_units, g_array_new(FALSE, FALSE, sizeof(Dwarf_Die)),
                                    mp_spans_new(), g_hash_table_new(NULL, NULL)};
    Dwarf_Die unit;
    for (struct mp_unit_list list = {.dwarf = dwarf}; mp_unit_list_next(&list, &unit);) {
        if (mp_die_add_ranges(&unit, table->spans, table->code_units->len))
            g_array_append_val(table->code_units, unit);
        if (dwarf_tag(&unit) == DW_TAG_compile_unit)
            add_imports(table, &unit, dwarf_srclang(&unit), 0);
    }
    mp_spans_sort(table->spans);
    return table;
}

void mp_unit_table_close(struct mp_unit_table *table)
{
    g_array_unref(table->code_units);
    g_array_unref(table->spans);
    g_hash_table_unref(table->languages);
    g_free(table);
}

/* When the linker keeps one copy of an inline function, every unit that had a copy claims it.
 * The copy is that of the first unit. */
bool mp_unit_table_find(struct mp_unit_table *table, uint64_t address, Dwarf_Die *unit)
{
    size_t first = SIZE_MAX;
    for (const struct mp_span *span = NULL; (span = mp_spans_next(table->spans, address, span));)
        first = MIN(first, span->value);
    if (first == SIZE_MAX)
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

int mp_unit_table_language(const struct mp_unit_table *table, Dwarf_Die *unit)
{
    int own = dwarf_srclang(unit),
        imported = GPOINTER_TO_INT(g_hash_table_lookup(table->languages, unit->addr));
    return own < 0 && imported ? imported : own;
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
