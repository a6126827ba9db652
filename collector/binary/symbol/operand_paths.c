#include "binary/symbol/operand_paths.h"

#include <dwarf.h>

enum { MAX_STEPS = 12 };

struct mp_operand_paths {
    struct mp_names *names;
    struct mp_types *types;
    Dwarf_Die function;
    GHashTable *places; /* by address */
    GArray *variables;  /* of the current scope */
    unsigned line;
    bool adds_missing;
    uint64_t seen_at;
    int steps;
};

static const struct mp_data_path unknown;

struct mp_operand_paths *mp_operand_paths_open(struct mp_names *names, struct mp_types *types,
                                               Dwarf_Die function)
{
    struct mp_operand_paths *paths = g_new(struct mp_operand_paths, 1);
    *paths = (struct mp_operand_paths){
        names, types, function,
        .places = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .variables = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die))};
    return paths;
}

void mp_operand_paths_close(struct mp_operand_paths *paths)
{
    g_hash_table_unref(paths->places);
    g_array_unref(paths->variables);
    g_free(paths);
}

static unsigned declared_line(Dwarf_Die *variable)
{
    int line;
    return dwarf_decl_line(variable, &line) == 0 ? line : 0;
}

static bool is_in_scope(const struct mp_operand_paths *paths, Dwarf_Die variable)
{
    for (guint i = 0; i < paths->variables->len; i++) {
        if (mp_die_origin(g_array_index(paths->variables, Dwarf_Die, i)) == mp_die_origin(variable))
            return true;
    }
    return false;
}

/* Compilers add variables of their own, such as "__range1" and ".omp_data_i". */
static bool visit_own_variable(void *context, Dwarf_Die *die, int tag)
{
    struct mp_operand_paths *paths = context;
    const char *name =
        tag == DW_TAG_variable || tag == DW_TAG_formal_parameter ? dwarf_diename(die) : NULL;
    if (name && (!paths->line || declared_line(die) <= paths->line) && name[0] != '.' &&
        !(paths->adds_missing && is_in_scope(paths, *die)) &&
        (!dwarf_hasattr_integrate(die, DW_AT_artificial) || g_str_equal(name, "this")))
        g_array_append_vals(paths->variables, die, 1);
    return tag == DW_TAG_lexical_block;
}

const GArray *mp_operand_paths_enter(struct mp_operand_paths *paths, Dwarf_Die scope, unsigned line)
{
    paths->line = line;
    g_array_set_size(paths->variables, 0);
    paths->adds_missing = false;
    mp_die_walk(&scope, visit_own_variable, paths);
    /* Clang leaves out of an inlined call the variables that have no place. */
    paths->adds_missing = true;
    if (mp_die_follow(&scope, DW_AT_abstract_origin))
        mp_die_walk(&scope, visit_own_variable, paths);
    return paths->variables;
}

static const GArray *places_at(struct mp_operand_paths *paths, uint64_t address)
{
    GArray *places = g_hash_table_lookup(paths->places, GSIZE_TO_POINTER(address));
    if (!places) {
        places = mp_variables_in(&paths->function, address);
        g_hash_table_insert(paths->places, GSIZE_TO_POINTER(address), places);
    }
    return places;
}

static bool is_reference(Dwarf_Die variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    return dwarf_formref_die(dwarf_attr_integrate(&variable, DW_AT_type, &attribute), &type) &&
           dwarf_peel_type(&type, &type) == 0 &&
           (dwarf_tag(&type) == DW_TAG_reference_type ||
            dwarf_tag(&type) == DW_TAG_rvalue_reference_type);
}

struct mp_data_path mp_path_of_variable(struct mp_operand_paths *paths, Dwarf_Die *variable)
{
    if (!is_in_scope(paths, *variable))
        return unknown;
    struct mp_data_path path =
        mp_data_path_of(dwarf_diename(variable), mp_types_of(paths->types, variable));
    path.is_reference = is_reference(*variable);
    return path;
}

/* Another inlined copy of the scope has variables of the same origin. */
static struct mp_data_path path_of_place(struct mp_operand_paths *paths,
                                         struct mp_variable_place *place)
{
    for (guint i = 0; i < paths->variables->len; i++) {
        if (g_array_index(paths->variables, Dwarf_Die, i).addr == place->variable.addr)
            return mp_data_path_moved(mp_path_of_variable(paths, &place->variable),
                                      (int64_t)place->piece_offset, 0);
    }
    return unknown;
}

static struct mp_data_path path_in_slot(struct mp_operand_paths *paths,
                                        struct mp_variable_place *place,
                                        const struct mp_frame_slot *slot)
{
    bool by_cfa = slot->knows_cfa && place->base == MP_BASE_CFA;
    int64_t offset = (by_cfa ? slot->from_cfa : slot->displacement) - place->offset;
    if (place->kind == MP_VARIABLE_INDIRECT || (!by_cfa && place->base != slot->base) || offset < 0)
        return unknown;
    struct mp_data_path path = path_of_place(paths, place);
    uint64_t bytes = place->piece_bytes;
    if (place->kind == MP_VARIABLE_VALUE) { /* it points into the frame */
        path = mp_data_path_follow(paths->types, path);
        bytes = 0;
    }
    return path.type && (uint64_t)offset < (bytes ? bytes : path.type->bytes)
               ? mp_data_path_moved(path, offset, 0)
               : unknown;
}

static struct mp_data_path path_in_state(struct mp_operand_paths *paths,
                                         struct mp_variable_place *place,
                                         const struct mp_result_state *state)
{
    if (place->kind == MP_VARIABLE_VALUE && place->base >= 0 && place->offset == 0 &&
        state->registers >> place->base & 1)
        return path_of_place(paths, place);
    struct mp_data_path path = unknown;
    for (size_t i = 0; !path.type && i < state->slot_count; i++)
        path = path_in_slot(paths, place, &state->slots[i]);
    return path;
}

/* Prefers the variable that was declared last, which is that of the call's own statement. */
struct mp_data_path mp_path_of_holder(struct mp_operand_paths *paths,
                                      const struct mp_result_state *state)
{
    const GArray *places = places_at(paths, state->site.instruction->address);
    struct mp_data_path best = unknown;
    unsigned best_line = 0;
    for (guint i = 0; i < places->len; i++) {
        struct mp_variable_place *place = &g_array_index(places, struct mp_variable_place, i);
        struct mp_data_path path = path_in_state(paths, place, state);
        if (path.type && (!best.type || declared_line(&place->variable) > best_line)) {
            best = path;
            best_line = declared_line(&place->variable);
        }
    }
    return best;
}

static struct mp_data_path path_on_stack(struct mp_operand_paths *paths,
                                         const struct mp_frame_slot *slot, uint64_t address)
{
    const GArray *places = places_at(paths, address);
    struct mp_data_path path = unknown;
    for (guint i = 0; i < places->len; i++) {
        struct mp_variable_place *place = &g_array_index(places, struct mp_variable_place, i);
        struct mp_data_path found = path_in_slot(paths, place, slot);
        /* A variable's own name goes before that of a pointer to it. */
        if (found.type && (!path.type || place->kind == MP_VARIABLE_MEMORY))
            path = found;
    }
    return path;
}

static struct mp_data_path path_of_global(struct mp_operand_paths *paths, uint64_t address,
                                          uint64_t user)
{
    struct mp_symbol symbol;
    if (mp_names_data(paths->names, address, false, &symbol) != MP_DATA_SYMBOL)
        return unknown;
    const struct mp_type *type =
        mp_inference_global(mp_names_inference(paths->names), &symbol, false, user);
    return mp_data_path_moved(mp_data_path_of(symbol.name, type),
                              (int64_t)(address - symbol.address), 0);
}

static struct mp_data_path variable_in_register(struct mp_operand_paths *paths, uint64_t address,
                                                int number)
{
    const GArray *places = places_at(paths, address);
    struct mp_data_path path = unknown;
    for (guint i = 0; !path.type && i < places->len; i++) {
        struct mp_variable_place *place = &g_array_index(places, struct mp_variable_place, i);
        if (place->base == number && place->kind == MP_VARIABLE_VALUE)
            path = mp_data_path_moved(
                mp_data_path_follow(paths->types, path_of_place(paths, place)), -place->offset, 0);
        else if (place->base == number && place->kind == MP_VARIABLE_MEMORY && !place->offset &&
                 !place->piece_bytes)
            path = path_of_place(paths, place);
    }
    return path;
}

/* NOLINTBEGIN(misc-no-recursion): an address comes from others; MAX_STEPS bounds how far. */
static struct mp_data_path trace_register(struct mp_operand_paths *paths,
                                          const struct mp_mapped_instruction *site, int number);

static struct mp_data_path trace_address(struct mp_operand_paths *paths,
                                         const struct mp_mapped_instruction *site, int base,
                                         int64_t displacement)
{
    const struct mp_instruction *instruction = site->instruction;
    struct mp_frame_slot slot;
    if (base == MP_PC || base == MP_NO_REGISTER)
        return path_of_global(paths,
                              (base == MP_PC ? mp_instruction_end(instruction) : 0) + displacement,
                              instruction->address);
    if (mp_frame_slot_at(site, base, displacement, &slot))
        return path_on_stack(paths, &slot, paths->seen_at);
    return mp_data_path_moved(trace_register(paths, site, base), displacement, 0);
}

static struct mp_data_path trace_sum(struct mp_operand_paths *paths,
                                     const struct mp_mapped_instruction *site, int left, int right)
{
    struct mp_data_path path = trace_register(paths, site, left);
    if (path.type)
        return mp_data_path_moved(path, 0, mp_data_flow_factor(site, right));
    return mp_data_path_moved(trace_register(paths, site, right), 0,
                              mp_data_flow_factor(site, left));
}

static struct mp_data_path trace_operand(struct mp_operand_paths *paths,
                                         const struct mp_mapped_instruction *site)
{
    const struct mp_memory_operand *memory = &site->instruction->memory;
    bool is_indexed = memory->index != MP_NO_REGISTER;
    if (memory->addressing != MP_ADDRESSING_FLAT)
        return unknown;
    if (is_indexed && memory->scale == 1 && memory->base != MP_NO_REGISTER)
        return mp_data_path_moved(trace_sum(paths, site, memory->base, memory->index),
                                  memory->displacement, 0);
    return mp_data_path_moved(trace_address(paths, site, memory->base, memory->displacement), 0,
                              is_indexed ? memory->scale * mp_data_flow_factor(site, memory->index)
                                         : 0);
}

static struct mp_data_path trace_load(struct mp_operand_paths *paths,
                                      const struct mp_mapped_instruction *site)
{
    struct mp_data_path source = trace_operand(paths, site);
    struct mp_mapped_instruction store;
    if (!source.type && mp_frame_slot_sole_store(site, &store))
        return trace_register(paths, &store, store.instruction->left.number);
    return mp_data_path_follow(paths->types, source);
}

static struct mp_data_path trace_result(struct mp_operand_paths *paths,
                                        const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *at = site->instruction;
    if (at->result.kind != MP_OPERAND_REGISTER || at->result.size_bytes != sizeof(void *))
        return unknown;
    if (at->operation == MP_OP_LOAD_ADDRESS)
        return trace_operand(paths, site);
    if (at->operation == MP_OP_MOVE && at->left.kind == MP_OPERAND_REGISTER)
        return trace_address(paths, site, at->left.number, 0);
    if (at->operation == MP_OP_MOVE && at->left.kind == MP_OPERAND_MEMORY)
        return trace_load(paths, site);
    if (at->operation == MP_OP_ADD && at->right.kind == MP_OPERAND_IMMEDIATE)
        return trace_address(paths, site, at->left.number, (int32_t)at->immediate);
    if (at->operation == MP_OP_SUBTRACT && at->right.kind == MP_OPERAND_IMMEDIATE)
        return trace_address(paths, site, at->left.number, -(int64_t)(int32_t)at->immediate);
    if (at->operation == MP_OP_ADD && at->right.kind == MP_OPERAND_REGISTER)
        return trace_sum(paths, site, at->left.number, at->right.number);
    return unknown;
}

static struct mp_data_path trace_register(struct mp_operand_paths *paths,
                                          const struct mp_mapped_instruction *site, int number)
{
    if (++paths->steps > MAX_STEPS || number == MP_SP)
        return unknown;
    struct mp_data_path path = variable_in_register(paths, site->instruction->address, number);
    struct mp_writers writers;
    if (path.type || !mp_data_flow_writers(site, number, &writers))
        return path;
    if (writers.entry)
        return writers.count == 0 ? variable_in_register(paths, writers.entry, number) : unknown;
    return writers.count == 1 ? trace_result(paths, &writers.sites[0]) : unknown;
}
/* NOLINTEND(misc-no-recursion) */

static void begin_query(struct mp_operand_paths *paths, uint64_t seen_at)
{
    paths->steps = 0;
    paths->seen_at = seen_at;
}

struct mp_data_path mp_path_of_operand(struct mp_operand_paths *paths,
                                       const struct mp_mapped_instruction *site)
{
    begin_query(paths, site->instruction->address);
    return trace_operand(paths, site);
}

struct mp_data_path mp_path_in_register(struct mp_operand_paths *paths,
                                        const struct mp_mapped_instruction *site, int number,
                                        uint64_t seen_at)
{
    begin_query(paths, seen_at);
    return trace_register(paths, site, number);
}

/* GCC's way to say that the pointer is to a variable which it keeps in registers. */
static struct mp_data_path implicit_target(struct mp_operand_paths *paths, Dwarf_Die *pointer,
                                           uint64_t address)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Die target;
    if (!dwarf_attr(pointer, DW_AT_location, &location) ||
        dwarf_getlocation_addr(&location, address, &ops, &count, 1) != 1 || count != 1 ||
        (ops->atom != DW_OP_implicit_pointer && ops->atom != DW_OP_GNU_implicit_pointer) ||
        dwarf_getlocation_die(&location, ops, &target) != 0)
        return unknown;
    return mp_data_path_moved(mp_path_of_variable(paths, &target), (int64_t)ops->number2, 0);
}

struct mp_data_path mp_path_in_variable(struct mp_operand_paths *paths,
                                        const struct mp_mapped_instruction *site,
                                        Dwarf_Die *pointer)
{
    uint64_t address = site->instruction->address;
    const GArray *places = places_at(paths, address);
    begin_query(paths, address);
    for (guint i = 0; i < places->len; i++) {
        const struct mp_variable_place *place = &g_array_index(places, struct mp_variable_place, i);
        if (place->variable.addr != pointer->addr || place->kind != MP_VARIABLE_VALUE)
            continue;
        if (place->base != MP_BASE_CFA)
            return trace_address(paths, site, place->base, place->offset);
        return path_on_stack(paths, &(struct mp_frame_slot){MP_NO_REGISTER, 0, true, place->offset},
                             address);
    }
    return implicit_target(paths, pointer, address);
}
