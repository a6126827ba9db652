#include "binary/symbol/local_variables.h"

#include <dwarf.h>

enum { MOST_NESTING = 64 };

struct listing {
    GArray *homes;
    uint64_t address;
    bool has_frame_base;
    struct mp_home frame_base;
};

static bool read_base(const struct listing *listing, const Dwarf_Op *op, struct mp_home *home)
{
    home->kind = MP_HOME_MEMORY;
    home->offset = 0;
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31) {
        home->kind = MP_HOME_VALUE;
        home->base = op->atom - DW_OP_reg0;
    } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
        home->base = op->atom - DW_OP_breg0;
        home->offset = (int32_t)op->number;
    } else if (op->atom == DW_OP_fbreg && listing->has_frame_base) {
        home->base = listing->frame_base.base;
        home->offset = listing->frame_base.offset + (int32_t)op->number;
    } else {
        home->base = MP_BASE_CFA;
        return op->atom == DW_OP_call_frame_cfa;
    }
    return true;
}

static bool read_piece(const struct listing *listing, const Dwarf_Op *ops, size_t count,
                       struct mp_home *home)
{
    if (count == 0 || count > 2 || !read_base(listing, ops, home))
        return false;
    if (count == 1)
        return true;
    home->kind = ops[1].atom == DW_OP_deref ? MP_HOME_INDIRECT : MP_HOME_VALUE;
    return ops[1].atom == DW_OP_deref || ops[1].atom == DW_OP_stack_value;
}

static size_t expression_at(Dwarf_Die *die, unsigned name, uint64_t address, Dwarf_Op **ops)
{
    Dwarf_Attribute attribute;
    size_t count;
    return dwarf_attr(die, name, &attribute) &&
                   dwarf_getlocation_addr(&attribute, address, ops, &count, 1) == 1
               ? count
               : 0;
}

static void add_variable(struct listing *listing, Dwarf_Die *variable)
{
    Dwarf_Op *ops = NULL;
    size_t count = expression_at(variable, DW_AT_location, listing->address, &ops);
    struct mp_home home = {.variable = *variable};
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && ops[end].atom != DW_OP_piece && ops[end].atom != DW_OP_bit_piece)
            end++;
        if (end < count && ops[end].atom == DW_OP_bit_piece)
            return;
        home.piece_bytes = end < count ? ops[end].number : 0;
        if (read_piece(listing, ops + first, end - first, &home))
            g_array_append_val(listing->homes, home);
        home.piece_offset += home.piece_bytes;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by depth */
static void add_scope(struct listing *listing, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    for (bool more = dwarf_child(scope, &die) == 0; more; more = mp_die_go_to_sibling(&die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            add_variable(listing, &die);
        else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
                 depth < MOST_NESTING && dwarf_haspc(&die, listing->address) == 1)
            add_scope(listing, &die, depth + 1);
    }
}

GArray *mp_variables_in(Dwarf_Die *function, uint64_t address)
{
    struct listing listing = {.homes = g_array_new(FALSE, FALSE, sizeof(struct mp_home)),
                              .address = address};
    Dwarf_Op *ops = NULL;
    if (function) {
        listing.has_frame_base = expression_at(function, DW_AT_frame_base, address, &ops) == 1 &&
                                 read_base(&listing, ops, &listing.frame_base);
        add_scope(&listing, function, 0);
    }
    return listing.homes;
}

struct mp_globals {
    Dwarf *dwarf;
    struct mp_scopes *scopes;
    GHashTable *variables[2]; /* addresses to those of DIEs; the second is for thread-local ones */
    GHashTable *read_units;   /* those that were read with their functions' static variables */
    Dwarf_CU *last_unit;
    bool has_read_all;
};

struct mp_globals *mp_globals_open(Dwarf *dwarf, struct mp_scopes *scopes)
{
    struct mp_globals *globals = g_new(struct mp_globals, 1);
    *globals = (struct mp_globals){
        .dwarf = dwarf,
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

/* NOLINTNEXTLINE(misc-no-recursion): bounded by depth */
static void add_globals(struct mp_globals *globals, Dwarf_Die *scope, bool in_functions, int depth)
{
    Dwarf_Die die;
    for (bool more = dwarf_child(scope, &die) == 0; more; more = mp_die_go_to_sibling(&die)) {
        int tag = dwarf_tag(&die);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
        if (tag == DW_TAG_variable)
            add_global(globals, &die);
        else if (depth < MOST_NESTING &&
                 (tag == DW_TAG_namespace || tag == DW_TAG_module || (is_code && in_functions)))
            add_globals(globals, &die, in_functions, depth + 1);
    }
}

bool mp_globals_find(struct mp_globals *globals, uint64_t address, bool thread_local, uint64_t user,
                     Dwarf_Die *variable)
{
    GHashTable *variables = globals->variables[thread_local];
    void *key = GSIZE_TO_POINTER(address);
    Dwarf_Die function, unit;
    if (!g_hash_table_contains(variables, key) &&
        mp_scopes_function(globals->scopes, user, &function) &&
        dwarf_diecu(&function, &unit, NULL, NULL) &&
        g_hash_table_add(globals->read_units, unit.addr))
        add_globals(globals, &unit, true, 0);
    while (!g_hash_table_contains(variables, key) && !globals->has_read_all) {
        globals->has_read_all = dwarf_get_units(globals->dwarf, globals->last_unit,
                                                &globals->last_unit, NULL, NULL, &unit, NULL) != 0;
        if (!globals->has_read_all && unit.addr)
            add_globals(globals, &unit, false, 0);
    }
    void *found = g_hash_table_lookup(variables, key);
    return found && dwarf_die_addr_die(globals->dwarf, found, variable);
}
