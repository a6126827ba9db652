#include "binary/symbol/definitions.h"

#include <dwarf.h>
#include <string.h>

enum { MOST_NESTING = 64 };

struct mp_definitions {
    Dwarf *dwarf;
    struct mp_scopes *scopes;
    GHashTable *by_name;    /* a linker name, or else a bare one, to a GSList of DIEs' addresses */
    GHashTable *read_units; /* the addresses of their DIEs */
    Dwarf_CU *last_unit;
    bool has_read_all;
    GHashTable
        *calls; /* by caller, a table from return addresses to callees; all DIEs' addresses */
};

struct mp_definitions *mp_definitions_open(Dwarf *dwarf, struct mp_scopes *scopes)
{
    struct mp_definitions *definitions = g_new(struct mp_definitions, 1);
    *definitions = (struct mp_definitions){
        .dwarf = dwarf,
        .scopes = scopes,
        .by_name =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_slist_free),
        .read_units = g_hash_table_new(NULL, NULL),
        .calls = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref)};
    return definitions;
}

void mp_definitions_close(struct mp_definitions *definitions)
{
    if (!definitions)
        return;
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
                            g_slist_prepend(NULL, function->addr));
    else if (!linker_name)
        known->next = g_slist_prepend(known->next, function->addr);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by depth */
static void add_functions(struct mp_definitions *definitions, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    for (bool more = dwarf_child(scope, &die) == 0; more; more = mp_die_go_to_sibling(&die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration))
            add_function(definitions, &die);
        else if (depth < MOST_NESTING && (tag == DW_TAG_namespace || tag == DW_TAG_module))
            add_functions(definitions, &die, depth + 1);
    }
}

/* An assembler describes each name of a function as a function. */
static void read_unit(struct mp_definitions *definitions, Dwarf_Die *unit)
{
    if (unit->addr && dwarf_srclang(unit) != DW_LANG_Mips_Assembler &&
        g_hash_table_add(definitions->read_units, unit->addr))
        add_functions(definitions, unit, 0);
}

static bool read_next_unit(struct mp_definitions *definitions)
{
    Dwarf_Die unit;
    definitions->has_read_all = definitions->has_read_all ||
                                dwarf_get_units(definitions->dwarf, definitions->last_unit,
                                                &definitions->last_unit, NULL, NULL, &unit, NULL);
    if (!definitions->has_read_all)
        read_unit(definitions, &unit);
    return !definitions->has_read_all;
}

/* Linkers move the code that they discard to 0 or 1. */
static bool has_other_code(Dwarf_Die *function, uint64_t address)
{
    Dwarf_Addr base, start, end;
    return dwarf_ranges(function, 0, &base, &start, &end) > 0 && start > 1 &&
           dwarf_haspc(function, address) != 1;
}

struct search {
    const char *linker_name, *name;
    uint64_t address;
    GArray *found;
};

static bool is_listed(const GArray *found, Dwarf_Die function)
{
    mp_die_follow(&function, DW_AT_abstract_origin);
    for (size_t i = 0; i < found->len; i++) {
        Dwarf_Die other = g_array_index(found, Dwarf_Die, i);
        mp_die_follow(&other, DW_AT_abstract_origin);
        if (other.addr == function.addr)
            return true;
    }
    return false;
}

/* GCC gives no linker name to what is private to a file. */
static bool look_up(struct mp_definitions *definitions, const struct search *search)
{
    Dwarf_Die die;
    GSList *list = g_hash_table_lookup(definitions->by_name, search->linker_name);
    const char *scope = g_strrstr(search->name, "::");
    if (!list)
        list = g_hash_table_lookup(definitions->by_name, scope ? scope + 2 : search->name);
    for (; list; list = list->next) {
        if (!dwarf_die_addr_die(definitions->dwarf, list->data, &die) ||
            is_listed(search->found, die))
            continue;
        if (g_strcmp0(linker_name_of(&die), search->linker_name) == 0 ||
            (!has_other_code(&die, search->address) &&
             g_strcmp0(mp_scopes_function_name(definitions->scopes, die), search->name) == 0))
            g_array_append_val(search->found, die);
    }
    return search->found->len > 0;
}

size_t mp_definitions_find(struct mp_definitions *definitions, const struct mp_code_name *symbol,
                           uint64_t address, GArray *found)
{
    g_autofree char *linker_name =
        g_strndup(symbol->linker_name, strcspn(symbol->linker_name, ".@"));
    g_autoptr(GArray) dies = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    const struct search search = {linker_name, symbol->name, address, dies};
    Dwarf_Die function, unit;
    if (mp_scopes_function(definitions->scopes, address, &function) &&
        dwarf_diecu(&function, &unit, NULL, NULL))
        read_unit(definitions, &unit);
    /* Any unit may have a namesake of a private function, so the first to be found is no proof. */
    while ((symbol->is_local || !look_up(definitions, &search)) && read_next_unit(definitions))
        continue;
    look_up(definitions, &search);
    g_array_append_vals(found, dies->data, dies->len);
    return dies->len;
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
        g_hash_table_insert(callees, GSIZE_TO_POINTER(end), callee.addr);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by depth */
static void add_calls(GHashTable *callees, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    for (bool more = dwarf_child(scope, &die) == 0; more; more = mp_die_go_to_sibling(&die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            add_call(callees, &die);
        else if (depth < MOST_NESTING &&
                 (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine))
            add_calls(callees, &die, depth + 1);
    }
}

bool mp_definitions_callee(struct mp_definitions *definitions, Dwarf_Die *caller, uint64_t address,
                           Dwarf_Die *callee)
{
    GHashTable *callees = g_hash_table_lookup(definitions->calls, caller->addr);
    if (!callees) {
        callees = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(definitions->calls, caller->addr, callees);
        add_calls(callees, caller, 0);
    }
    void *found = g_hash_table_lookup(callees, GSIZE_TO_POINTER(address + 1));
    return found && dwarf_die_addr_die(definitions->dwarf, found, callee);
}
