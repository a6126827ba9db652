#include "binary/symbol/definitions.h"

#include "binary/symbol/demangle.h"
#include "binary/symbol/function_units.h"

#include <dwarf.h>
#include <string.h>

struct mp_definitions {
    struct mp_debug *debug;
    const struct mp_symtab *symtab;
    struct mp_function_units *mentions; /* NULL until needed */
    struct mp_unit_list unread;
    struct mp_scopes *scopes;
    GHashTable *by_name; /* a GSList of DIEs, by linker name or else by unqualified name */
    GHashTable *read_units;
    GHashTable *calls; /* for each caller, a table of callees by return address */
};

static void free_dies(void *list)
{
    g_slist_free_full(list, g_free);
}

struct mp_definitions *mp_definitions_open(struct mp_debug *debug, const struct mp_symtab *symtab,
                                           struct mp_scopes *scopes)
{
    struct mp_definitions *definitions = g_new(struct mp_definitions, 1);
    *definitions = (struct mp_definitions){
        .debug = debug,
        .symtab = symtab,
        .unread.dwarf = mp_debug_dwarf(debug),
        .scopes = scopes,
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_dies),
        .read_units = g_hash_table_new(NULL, NULL),
        .calls = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref)};
    return definitions;
}

void mp_definitions_close(struct mp_definitions *definitions)
{
    if (!definitions)
        return;
    mp_function_units_close(definitions->mentions);
    g_hash_table_unref(definitions->by_name);
    g_hash_table_unref(definitions->read_units);
    g_hash_table_unref(definitions->calls);
    g_free(definitions);
}

/* NULL where it is the same as the name, or left out. */
static const char *linker_name_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return name ? name : mp_die_mangled_name(function);
}

static void add_function(struct mp_definitions *definitions, Dwarf_Die *function)
{
    const char *linker_name = linker_name_of(function);
    const char *name = linker_name ? linker_name : dwarf_diename(function);
    if (!name)
        return;
    GSList *known = g_hash_table_lookup(definitions->by_name, name);
    if (!known)
        g_hash_table_insert(definitions->by_name, (char *)name,
                            g_slist_prepend(NULL, mp_die_copy(function)));
    else if (!linker_name)
        known->next = g_slist_prepend(known->next, mp_die_copy(function));
}

static bool visit_function(void *definitions, Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration))
        add_function(definitions, die);
    return tag == DW_TAG_namespace || tag == DW_TAG_module;
}

/* Assembly is skipped, since an assembler describes each alias as a function of its own. */
static void read_unit(struct mp_definitions *definitions, Dwarf_Die *unit)
{
    if (dwarf_srclang(unit) != DW_LANG_Mips_Assembler &&
        g_hash_table_add(definitions->read_units, unit->addr))
        mp_die_walk(unit, visit_function, definitions);
}

/* Linkers move the code that they discard to 0 or 1. */
static bool has_other_code(Dwarf_Die *function, uint64_t address)
{
    Dwarf_Addr base, start, end;
    return dwarf_ranges(function, 0, &base, &start, &end) > 0 && start > 1 &&
           dwarf_haspc(function, address) != 1;
}

static bool is_listed(const GArray *found, Dwarf_Die function)
{
    for (size_t i = 0; i < found->len; i++) {
        if (mp_die_origin(g_array_index(found, Dwarf_Die, i)) == mp_die_origin(function))
            return true;
    }
    return false;
}

/* Adds what the units read so far have. False if found is still empty. */
static bool look_up(struct mp_definitions *definitions, const char *linker_name, const char *name,
                    uint64_t address, GArray *found)
{
    GSList *list = g_hash_table_lookup(definitions->by_name, linker_name);
    const char *scope = g_strrstr(name, "::");
    if (!list) /* GCC gives no linker name to what is private to a file */
        list = g_hash_table_lookup(definitions->by_name, scope ? scope + 2 : name);
    for (; list; list = list->next) {
        Dwarf_Die die = *(Dwarf_Die *)list->data;
        if (is_listed(found, die))
            continue;
        if (g_strcmp0(linker_name_of(&die), linker_name) == 0 ||
            (!has_other_code(&die, address) &&
             g_strcmp0(mp_scopes_function_name(definitions->scopes, die), name) == 0))
            g_array_append_val(found, die);
    }
    return found->len > 0;
}

/* Any unit may have a private function of the same name. A mangled name in the DWARF settles it,
 * since only the first function of that name is kept. */
static bool is_settled(struct mp_definitions *definitions, const char *linker_name,
                       const struct mp_code_name *symbol, uint64_t address, GArray *found)
{
    if (!symbol->is_local)
        return look_up(definitions, linker_name, symbol->name, address, found);
    return mp_is_mangled(linker_name) && g_hash_table_contains(definitions->by_name, linker_name);
}

/* Reads the units that mention a mangled name, until one defines it. False if no other can. */
static bool read_likely_units(struct mp_definitions *definitions, const char *linker_name,
                              const struct mp_code_name *symbol)
{
    if (!definitions->mentions)
        definitions->mentions = mp_function_units_open(definitions->debug, definitions->symtab);
    const GArray *places = mp_function_units_find(definitions->mentions, linker_name);
    for (size_t i = 0;
         places && i < places->len && !g_hash_table_contains(definitions->by_name, linker_name);
         i++) {
        Dwarf_Die inside, unit;
        if (dwarf_offdie(definitions->unread.dwarf, g_array_index(places, uint64_t, i), &inside) &&
            dwarf_diecu(&inside, &unit, NULL, NULL)) {
            mp_split_units_complete(mp_debug_split_units(definitions->debug), &unit);
            read_unit(definitions, &unit);
        }
    }
    return !places || places->len > 0 || !mp_function_units_are_complete(definitions->mentions) ||
           !mp_is_always_in_dwarf(symbol->linker_name);
}

void mp_definitions_find(struct mp_definitions *definitions, const struct mp_code_name *symbol,
                         uint64_t address, GArray *found)
{
    g_autofree char *linker_name =
        g_strndup(symbol->linker_name, mp_linker_name_length(symbol->linker_name));
    Dwarf_Die unit;
    if (mp_scopes_unit(definitions->scopes, address, &unit))
        read_unit(definitions, &unit);
    bool may_be_unread = !mp_is_mangled(linker_name) ||
                         is_settled(definitions, linker_name, symbol, address, found) ||
                         read_likely_units(definitions, linker_name, symbol);
    while (may_be_unread && !is_settled(definitions, linker_name, symbol, address, found) &&
           mp_unit_table_next(mp_scopes_units(definitions->scopes), &definitions->unread, &unit))
        read_unit(definitions, &unit);
    look_up(definitions, linker_name, symbol->name, address, found);
}

static void add_call(GHashTable *callees, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr end;
    Dwarf_Die callee = *call;
    bool is_standard = dwarf_tag(call) == DW_TAG_call_site;
    if (dwarf_formaddr(
            dwarf_attr(call, is_standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute),
            &end) == 0 &&
        mp_die_follow(&callee, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin))
        g_hash_table_insert(callees, GSIZE_TO_POINTER(end), mp_die_copy(&callee));
}

static bool visit_call(void *callees, Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
        add_call(callees, die);
    return tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
}

bool mp_definitions_callee(struct mp_definitions *definitions, Dwarf_Die *caller, uint64_t address,
                           Dwarf_Die *callee)
{
    GHashTable *callees = g_hash_table_lookup(definitions->calls, caller->addr);
    if (!callees) {
        callees = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_hash_table_insert(definitions->calls, caller->addr, callees);
        mp_die_walk(caller, visit_call, callees);
    }
    const Dwarf_Die *found = g_hash_table_lookup(callees, GSIZE_TO_POINTER(address + 1));
    if (found)
        *callee = *found;
    return found != NULL;
}
