#include "binary/symbol/global_variables.h"

#include "binary/symbol/variable_units.h"

#include <dwarf.h>

struct mp_globals {
    struct mp_debug *debug;
    struct mp_variable_units *units;
    const GElf_Phdr *tls; /* may be NULL */
    struct mp_scopes *scopes;
    GHashTable *variables[2];   /* DIEs by address; the second has the thread-local ones */
    GHashTable *read_units;     /* imported ones, and those read with their static variables */
    GHashTable *searched_units; /* those read without them */
    GHashTable *missing[2];     /* the addresses for which all units have been searched */
    GArray *imports;            /* Dwarf_Die of the imported units that are still to be read */
};

struct mp_globals *mp_globals_open(struct mp_debug *debug, struct mp_scopes *scopes)
{
    struct mp_globals *globals = g_new(struct mp_globals, 1);
    *globals =
        (struct mp_globals){.debug = debug,
                            .units = mp_variable_units_open(debug),
                            .tls = mp_image_segment(mp_debug_dwarf_file(debug), PT_TLS),
                            .searched_units = g_hash_table_new(NULL, NULL),
                            .missing = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
                            .scopes = scopes,
                            .variables = {g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                          g_hash_table_new_full(NULL, NULL, NULL, g_free)},
                            .imports = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die)),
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
    g_hash_table_unref(globals->searched_units);
    g_hash_table_unref(globals->missing[0]);
    g_hash_table_unref(globals->missing[1]);
    mp_variable_units_close(globals->units);
    g_array_unref(globals->imports);
    g_free(globals);
}

/* The number that an operation gives, which split DWARF keeps in a table in the binary. */
static bool read_operand(Dwarf_Attribute *location, const Dwarf_Op *op, Dwarf_Addr *value)
{
    Dwarf_Attribute indexed;
    switch (op->atom) {
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return dwarf_getlocation_attr(location, op, &indexed) == 0 &&
               dwarf_formaddr(&indexed, value) == 0;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return dwarf_getlocation_attr(location, op, &indexed) == 0 &&
               dwarf_formudata(&indexed, value) == 0;
    default:
        *value = op->number;
        return true;
    }
}

/* In that table, GCC gives a thread-local variable's link address, and Clang its offset. False if
 * the number could be either. */
static bool make_tls_offset(const GElf_Phdr *tls, Dwarf_Addr *number)
{
    if (!tls || *number - tls->p_vaddr >= tls->p_memsz)
        return true;
    bool may_be_offset = *number < tls->p_memsz;
    *number -= tls->p_vaddr;
    return !may_be_offset;
}

static void add_global(struct mp_globals *globals, Dwarf_Die *variable)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Addr address;
    if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &location), &ops, &count) != 0 ||
        count == 0 || count > 2 || !read_operand(&location, ops, &address))
        return;
    bool thread_local = count == 2 && (ops[1].atom == DW_OP_form_tls_address ||
                                       ops[1].atom == DW_OP_GNU_push_tls_address);
    bool is_fixed = count == 1 && (ops[0].atom == DW_OP_addr || ops[0].atom == DW_OP_addrx ||
                                   ops[0].atom == DW_OP_GNU_addr_index);
    if (thread_local && (ops[0].atom == DW_OP_constx || ops[0].atom == DW_OP_GNU_const_index))
        thread_local = make_tls_offset(globals->tls, &address);
    if (is_fixed || thread_local)
        g_hash_table_insert(globals->variables[thread_local], GSIZE_TO_POINTER(address),
                            mp_die_copy(variable));
}

/* dwz may have moved variables to a unit in its shared file, which is not in the module's list. */
static void add_import(struct mp_globals *globals, Dwarf_Die import)
{
    if (mp_die_follow(&import, DW_AT_import) && dwarf_tag(&import) == DW_TAG_partial_unit &&
        g_hash_table_add(globals->read_units, import.addr))
        g_array_append_val(globals->imports, import);
}

static bool visit_globals(void *globals, Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_variable)
        add_global(globals, die);
    if (tag == DW_TAG_imported_unit)
        add_import(globals, *die);
    return tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static bool visit_globals_and_statics(void *globals, Dwarf_Die *die, int tag)
{
    return visit_globals(globals, die, tag) || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

struct variable_query {
    struct mp_globals *globals;
    GHashTable *variables;
    void *key;
};

static bool read_imports(const struct variable_query *query)
{
    GArray *imports = query->globals->imports;
    while (!g_hash_table_contains(query->variables, query->key) && imports->len > 0) {
        Dwarf_Die unit = g_array_index(imports, Dwarf_Die, imports->len - 1);
        g_array_set_size(imports, imports->len - 1);
        mp_die_walk(&unit, visit_globals, query->globals);
    }
    return g_hash_table_contains(query->variables, query->key);
}

static bool search_unit(void *context, Dwarf_Die *unit)
{
    const struct variable_query *query = context;
    Dwarf_Die whole = *unit;
    if (g_hash_table_add(query->globals->searched_units, unit->addr)) {
        mp_split_units_complete(mp_debug_split_units(query->globals->debug), &whole);
        mp_die_walk(&whole, visit_globals, query->globals);
    }
    return read_imports(query);
}

static bool search_units(struct variable_query *query, uint64_t address, bool thread_local)
{
    struct mp_globals *globals = query->globals;
    if (g_hash_table_contains(globals->missing[thread_local], query->key))
        return false;
    if (mp_variable_units_visit(globals->units, address, thread_local, search_unit, query) ||
        (thread_local && globals->tls &&
         mp_variable_units_visit(globals->units, globals->tls->p_vaddr + address, true, search_unit,
                                 query)))
        return true;
    g_hash_table_add(globals->missing[thread_local], query->key);
    return false;
}

bool mp_globals_find(struct mp_globals *globals, uint64_t address, bool thread_local, uint64_t user,
                     Dwarf_Die *variable)
{
    struct variable_query query = {globals, globals->variables[thread_local],
                                   GSIZE_TO_POINTER(address)};
    Dwarf_Die unit;
    if (!g_hash_table_contains(query.variables, query.key) &&
        mp_scopes_unit(globals->scopes, user, &unit) &&
        g_hash_table_add(globals->read_units, unit.addr))
        mp_die_walk(&unit, visit_globals_and_statics, globals);
    bool is_found = read_imports(&query) || search_units(&query, address, thread_local);
    if (!is_found || mp_debug_has_failed(globals->debug))
        return false;
    *variable = *(const Dwarf_Die *)g_hash_table_lookup(query.variables, query.key);
    return true;
}
