#include "binary/symbol/global_variables.h"

#include <dwarf.h>

struct mp_globals {
    struct mp_unit_list unread;
    struct mp_scopes *scopes;
    GHashTable *variables[2]; /* DIEs' addresses by variables'; the second has thread-local ones */
    GHashTable *read_units;   /* those that were read with their functions' static variables */
};

struct mp_globals *mp_globals_open(Dwarf *dwarf, struct mp_scopes *scopes)
{
    struct mp_globals *globals = g_new(struct mp_globals, 1);
    *globals = (struct mp_globals){
        .unread.dwarf = dwarf,
        .scopes = scopes,
        .variables = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
        .read_units = g_hash_table_new(NULL, NULL)};
    return globals;
}

void mp_globals_close(struct mp_globals *globals)
{
    if (!globals)
        return;
    g_hash_table_unref(globals->variables[0]);
    g_hash_table_unref(globals->variables[1]);
    g_hash_table_unref(globals->read_units);
    g_free(globals);
}

static void add_global(struct mp_globals *globals, Dwarf_Die *variable)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &location), &ops, &count) != 0 ||
        count == 0 || count > 2)
        return;
    Dwarf_Addr address = ops[0].number;
    bool thread_local = count == 2 && (ops[1].atom == DW_OP_form_tls_address ||
                                       ops[1].atom == DW_OP_GNU_push_tls_address);
    bool is_fixed = count == 1 && (ops[0].atom == DW_OP_addr ||
                                   (ops[0].atom == DW_OP_addrx &&
                                    dwarf_getlocation_attr(&location, ops, &indexed) == 0 &&
                                    dwarf_formaddr(&indexed, &address) == 0));
    if (is_fixed || (thread_local && ops[0].atom != DW_OP_constx))
        g_hash_table_insert(globals->variables[thread_local], GSIZE_TO_POINTER(address),
                            variable->addr);
}

static bool visit_globals(void *globals, Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_variable)
        add_global(globals, die);
    return tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static bool visit_globals_and_statics(void *globals, Dwarf_Die *die, int tag)
{
    return visit_globals(globals, die, tag) || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

bool mp_globals_find(struct mp_globals *globals, uint64_t address, bool thread_local, uint64_t user,
                     Dwarf_Die *variable)
{
    GHashTable *variables = globals->variables[thread_local];
    void *key = GSIZE_TO_POINTER(address);
    Dwarf_Die unit;
    if (!g_hash_table_contains(variables, key) && mp_scopes_unit(globals->scopes, user, &unit) &&
        g_hash_table_add(globals->read_units, unit.addr))
        mp_die_walk(&unit, visit_globals_and_statics, globals);
    while (!g_hash_table_contains(variables, key) && mp_unit_list_next(&globals->unread, &unit))
        mp_die_walk(&unit, visit_globals, globals);
    void *found = g_hash_table_lookup(variables, key);
    return found && dwarf_die_addr_die(globals->unread.dwarf, found, variable);
}
