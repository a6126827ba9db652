#include "binary/symbol/type_inference.h"

#include "binary/elf/cfi.h"
#include "binary/symbol/folded_variables.h"
#include "binary/symbol/local_variables.h"

enum { MAX_STEPS = 24, MAX_DEPTH = 8, MAX_CACHED_ADDRESSES = 4096, MAX_FUNCTIONS_COMPARED = 32 };
enum { MAX_CACHED_FUNCTIONS = 64 };

struct mp_inference {
    struct mp_scopes *scopes;
    struct mp_symtab *symtab;
    struct mp_types *types;
    struct mp_globals *globals;
    struct mp_fold_index *folds;
    const struct mp_folded_function *folded; /* that the current query is about; may be NULL */
    GHashTable *places; /* results of list_places for that function, by address */
    GHashTable *ranges; /* results of mp_register_ranges_in, by the address of the function's DIE */
    const GArray *out_of_scope; /* those that the current query uses; may be NULL */
    int steps, depth;           /* used by the current query */
};

static const struct mp_pointee unknown;

struct mp_inference *mp_inference_open(struct mp_globals *globals, struct mp_scopes *scopes,
                                       struct mp_symtab *symtab, struct mp_fold_index *folds)
{
    struct mp_inference *inference = g_new(struct mp_inference, 1);
    *inference = (struct mp_inference){
        .scopes = scopes,
        .symtab = symtab,
        .folds = folds,
        .types = mp_types_open(scopes),
        .globals = globals,
        .ranges = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .places = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return inference;
}

void mp_inference_close(struct mp_inference *inference)
{
    if (!inference)
        return;
    g_hash_table_unref(inference->places);
    g_hash_table_unref(inference->ranges);
    mp_types_close(inference->types);
    g_free(inference);
}

const struct mp_type *mp_inference_global(struct mp_inference *inference,
                                          const struct mp_symbol *symbol, bool thread_local,
                                          uint64_t user)
{
    Dwarf_Die variable;
    if (!mp_globals_find(inference->globals, symbol->address, thread_local, user, &variable))
        return NULL;
    const struct mp_type *type = mp_types_of(inference->types, &variable);
    /* One symbol may cover several variables, as a Fortran common block does, so the sizes must
     * match. But for an allocatable array, only the pointer that starts its descriptor is known. */
    bool may_be_shorter = type && (type->kind == MP_TYPE_POINTER || mp_type_is_open_ended(type));
    return may_be_shorter || (type && type->bytes == symbol->bytes) ? type : NULL;
}

static GArray *list_places(struct mp_inference *inference, uint64_t address)
{
    if (inference->folded)
        return mp_folded_variables(inference->scopes, inference->types, inference->folded, address);
    Dwarf_Die function;
    bool is_known = !mp_fold_index_find(inference->folds, address) &&
                    mp_scopes_function(inference->scopes, address, &function);
    return mp_variables_in(is_known ? &function : NULL, address);
}

static const GArray *places_at(struct mp_inference *inference, uint64_t address)
{
    GArray *places = g_hash_table_lookup(inference->places, GSIZE_TO_POINTER(address));
    if (!places) {
        places = list_places(inference, address);
        g_hash_table_insert(inference->places, GSIZE_TO_POINTER(address), places);
    }
    return places;
}

/* NULL in folded code, and where there is no function. */
static const GArray *ranges_around(struct mp_inference *inference, uint64_t address)
{
    Dwarf_Die function;
    if (mp_fold_index_find(inference->folds, address) ||
        !mp_scopes_function(inference->scopes, address, &function))
        return NULL;
    GArray *ranges = g_hash_table_lookup(inference->ranges, function.addr);
    if (!ranges) {
        if (g_hash_table_size(inference->ranges) == MAX_CACHED_FUNCTIONS)
            g_hash_table_remove_all(inference->ranges);
        ranges = mp_register_ranges_in(&function);
        g_hash_table_insert(inference->ranges, function.addr, ranges);
    }
    return ranges;
}

static struct mp_pointee moved(struct mp_pointee pointee, int64_t offset, uint64_t stride)
{
    pointee.offset = (int64_t)((uint64_t)pointee.offset + (uint64_t)offset);
    while (stride) { /* Euclid */
        uint64_t rest = pointee.stride % stride;
        pointee.stride = stride;
        stride = rest;
    }
    return pointee;
}

/* Two descriptions of one address: prefers that of the enclosing type, which says more. */
static struct mp_pointee better(struct mp_pointee a, struct mp_pointee b)
{
    if (!a.type || !b.type)
        return a.type ? a : b;
    const struct mp_type *first = mp_type_element(a.type), *second = mp_type_element(b.type);
    if (mp_type_has_members(first) != mp_type_has_members(second))
        return mp_type_has_members(first) ? a : b;
    return second->bytes > first->bytes && b.stride % second->bytes == 0 ? b : a;
}

/* To share code between element types, a container may keep its elements in a buffer of bytes. The
 * buffer is then marked as owning bytes, and the struct around it with the elements' type. */
static const struct mp_type *target_of(struct mp_inference *inference,
                                       const struct mp_type *pointer,
                                       const struct mp_type *inner_mark,
                                       const struct mp_type *outer_mark)
{
    const struct mp_type *target = mp_types_target(inference->types, pointer);
    if (target && target->bytes == 1 && target == inner_mark && outer_mark)
        target = outer_mark;
    /* An enum keeps its name, since the access may be to its tag. */
    return target && target->member_count == 1 ? mp_types_unwrap(inference->types, target) : target;
}

/* Where the pointer that is stored at an address leads. */
static struct mp_pointee dereference(struct mp_inference *inference, struct mp_pointee at)
{
    if (!at.type)
        return unknown;
    int64_t bytes = (int64_t)at.type->bytes;
    bool is_array = bytes && !mp_type_is_open_ended(at.type) && at.stride % bytes == 0;
    if (is_array && at.stride)
        at = (struct mp_pointee){at.type, (at.offset % bytes + bytes) % bytes, 0};
    uint64_t offset = at.offset;
    const struct mp_type *inner_mark = NULL, *outer_mark = NULL;
    const struct mp_type *type = at.offset < 0 ? NULL : mp_types_unwrap(inference->types, at.type);
    /* In damaged DWARF, a payload could contain its union. */
    for (int depth = 0; type && type->kind != MP_TYPE_POINTER; depth++) {
        if (depth > 2 * MP_TYPE_MAX_NESTING)
            return unknown;
        const struct mp_type *mark = mp_types_marked(inference->types, type);
        if (mark) {
            outer_mark = inner_mark;
            inner_mark = mark;
        }
        if (type->element && at.stride % type->element->bytes == 0)
            at.stride = 0;
        type = mp_types_unwrap(inference->types, mp_type_enter(type, &offset));
    }
    if (!type || offset || at.stride)
        return unknown;
    return (struct mp_pointee){.type = target_of(inference, type, inner_mark, outer_mark)};
}

/* Where a register points, given the place of one variable. */
static struct mp_pointee pointee_from(struct mp_inference *inference,
                                      struct mp_variable_place *place, int number)
{
    if (place->base != number || place->kind == MP_VARIABLE_INDIRECT)
        return unknown;
    struct mp_pointee found = {mp_types_of(inference->types, &place->variable),
                               (int64_t)place->piece_offset, 0};
    if (place->kind == MP_VARIABLE_VALUE)
        found = dereference(inference, found);
    else if (place->offset || place->piece_bytes)
        return unknown; /* one of many in a frame */
    return moved(found, -place->offset, 0);
}

static struct mp_pointee variable_in(struct mp_inference *inference, uint64_t address, int number)
{
    const GArray *places = places_at(inference, address), *ranges = inference->out_of_scope;
    struct mp_pointee best = unknown;
    for (size_t i = 0; i < places->len; i++)
        best =
            better(best, pointee_from(inference,
                                      &g_array_index(places, struct mp_variable_place, i), number));
    for (size_t i = 0; ranges && i < ranges->len; i++) {
        struct mp_register_range *range = &g_array_index(ranges, struct mp_register_range, i);
        if (address >= range->start && address < range->end)
            best = better(best, pointee_from(inference, &range->place, number));
    }
    return best;
}

/* The variable in the stack frame at a register plus a displacement. With *indirect set, the slot
 * holds the variable's address instead. */
static struct mp_pointee variable_on_stack(struct mp_inference *inference,
                                           const struct mp_mapped_instruction *site, uint64_t scope,
                                           bool *indirect)
{
    const struct mp_memory_operand *memory = &site->instruction->memory;
    struct mp_cfa cfa;
    bool knows_cfa = mp_cfi_find_cfa(site->function->image, site->instruction->address, &cfa) &&
                     cfa.base == memory->base;
    const GArray *places = places_at(inference, scope);
    for (size_t i = 0; i < places->len; i++) {
        struct mp_variable_place *place = &g_array_index(places, struct mp_variable_place, i);
        bool by_cfa = knows_cfa && place->base == MP_BASE_CFA;
        int64_t offset = memory->displacement - place->offset - (by_cfa ? cfa.offset : 0);
        if (place->kind == MP_VARIABLE_VALUE || (!by_cfa && place->base != memory->base) ||
            offset < 0)
            continue;
        const struct mp_type *type = mp_types_of(inference->types, &place->variable);
        *indirect = place->kind == MP_VARIABLE_INDIRECT;
        uint64_t bytes = *indirect ? 1 : place->piece_bytes;
        if (type && (uint64_t)offset < (bytes ? bytes : type->bytes))
            return moved((struct mp_pointee){type, offset, 0}, (int64_t)place->piece_offset, 0);
    }
    *indirect = false;
    return unknown;
}

static struct mp_pointee global_at(struct mp_inference *inference, uint64_t address, uint64_t user)
{
    struct mp_symbol symbol;
    if (!mp_symtab_find(inference->symtab, MP_SYMBOL_DATA, address, &symbol))
        return unknown;
    return (struct mp_pointee){mp_inference_global(inference, &symbol, false, user),
                               (int64_t)(address - symbol.address), 0};
}

/* NOLINTBEGIN(misc-no-recursion): a value comes from other values; MAX_DEPTH bounds how far. */
static struct mp_pointee trace(struct mp_inference *inference,
                               const struct mp_mapped_instruction *site, int number);

/* Either of two registers that are added may be the pointer. */
static struct mp_pointee trace_sum(struct mp_inference *inference,
                                   const struct mp_mapped_instruction *site, int left, int right)
{
    struct mp_pointee found = trace(inference, site, left);
    if (found.type)
        return moved(found, 0, mp_data_flow_factor(site, right));
    return moved(trace(inference, site, right), 0, mp_data_flow_factor(site, left));
}

static struct mp_pointee trace_operand(struct mp_inference *inference,
                                       const struct mp_mapped_instruction *site, bool *indirect)
{
    const struct mp_instruction *instruction = site->instruction;
    const struct mp_memory_operand *memory = &instruction->memory;
    bool indexed = memory->index != MP_NO_REGISTER;
    *indirect = false;
    if (memory->addressing != MP_ADDRESSING_FLAT)
        return unknown;
    uint64_t stride = indexed ? memory->scale * mp_data_flow_factor(site, memory->index) : 0;
    if (memory->base == MP_PC || memory->base == MP_NO_REGISTER) {
        uint64_t origin = memory->base == MP_PC ? mp_instruction_end(instruction) : 0;
        return moved(global_at(inference, origin + memory->displacement, instruction->address), 0,
                     stride);
    }
    if (memory->base == MP_SP || memory->base == MP_FP) {
        struct mp_pointee local =
            variable_on_stack(inference, site, instruction->address, indirect);
        if (local.type || memory->base == MP_SP)
            return moved(local, 0, stride);
    }
    if (indexed && memory->scale == 1)
        return moved(trace_sum(inference, site, memory->base, memory->index), memory->displacement,
                     0);
    return moved(trace(inference, site, memory->base), memory->displacement, stride);
}

static int64_t constant_step(const struct mp_instruction *instruction)
{
    if (instruction->right.kind != MP_OPERAND_IMMEDIATE)
        return 0;
    int64_t step = (int32_t)instruction->immediate;
    return instruction->operation == MP_OP_ADD        ? step
           : instruction->operation == MP_OP_SUBTRACT ? -step
                                                      : 0;
}

static struct mp_pointee trace_result(struct mp_inference *inference,
                                      const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *instruction = site->instruction;
    struct mp_operand left = instruction->left, right = instruction->right;
    bool indirect;
    if (instruction->result.kind != MP_OPERAND_REGISTER || instruction->result.size_bytes != 8)
        return unknown;
    if (instruction->operation == MP_OP_LOAD_ADDRESS) {
        struct mp_pointee address = trace_operand(inference, site, &indirect);
        return indirect ? unknown : address;
    }
    if (instruction->operation == MP_OP_MOVE && left.kind == MP_OPERAND_REGISTER)
        return trace(inference, site, left.number);
    if (constant_step(instruction))
        return moved(trace(inference, site, left.number), constant_step(instruction), 0);
    bool adds = instruction->operation == MP_OP_ADD;
    if (adds && right.kind == MP_OPERAND_REGISTER)
        return trace_sum(inference, site, left.number, right.number);
    if (!(adds || instruction->operation == MP_OP_MOVE) || !instruction->memory.direction)
        return unknown;
    struct mp_pointee slot = trace_operand(inference, site, &indirect);
    return moved(indirect ? slot : dereference(inference, slot), 0,
                 adds ? mp_data_flow_factor(site, left.number) : 0);
}

/* Merges the result of one path into that of the others. False if they disagree on the type. */
static bool merge(struct mp_pointee *all, struct mp_pointee one)
{
    if (!one.type) {
        *all = moved(*all, 0, 1);
        return true;
    }
    if (!all->type) {
        *all = moved(one, 0, all->stride);
        return true;
    }
    uint64_t distance = (uint64_t)MAX(all->offset, one.offset) - MIN(all->offset, one.offset);
    *all = moved(moved(*all, 0, one.stride), 0, distance);
    return all->type == one.type;
}

static struct mp_pointee trace_writers(struct mp_inference *inference,
                                       const struct mp_mapped_instruction *site, int number)
{
    struct mp_writers writers;
    struct mp_pointee all = unknown;
    if (!mp_data_flow_writers(site, number, &writers))
        return unknown;
    if (writers.entry)
        merge(&all, variable_in(inference, writers.entry, number));
    for (size_t i = 0; i < writers.count; i++) {
        const struct mp_mapped_instruction *writer = &writers.sites[i];
        int64_t step = constant_step(writer->instruction);
        struct mp_mapped_instruction loop[MP_DATA_FLOW_SHORT_LOOP];
        if (step && (writers.count > 1 || writers.entry) &&
            mp_data_flow_loop(writer, loop, G_N_ELEMENTS(loop)))
            all = moved(all, 0, (uint64_t)ABS(step));
        else if (!merge(&all, better(variable_in(inference, mp_instruction_end(writer->instruction),
                                                 number),
                                     trace_result(inference, writer))))
            return unknown;
    }
    /* A member's address on one path says nothing of the paths that could not be traced. */
    return all.stride == 1 && all.offset != 0 && writers.count > 1 ? unknown : all;
}

/* Where a register points just before the site. */
static struct mp_pointee trace(struct mp_inference *inference,
                               const struct mp_mapped_instruction *site, int number)
{
    if (inference->depth == MAX_DEPTH || inference->steps == MAX_STEPS)
        return unknown;
    inference->depth++;
    inference->steps++;
    struct mp_pointee named = variable_in(inference, site->instruction->address, number);
    struct mp_pointee found = better(named, trace_writers(inference, site, number));
    inference->depth--;
    return found;
}
/* NOLINTEND(misc-no-recursion) */

/* The variables in scope decide, unless they tell nothing or only of bytes. */
static struct mp_pointee trace_access(struct mp_inference *inference,
                                      const struct mp_mapped_instruction *site, bool *indirect)
{
    inference->steps = 0;
    inference->out_of_scope = NULL;
    struct mp_pointee found = trace_operand(inference, site, indirect);
    if (*indirect || (found.type && found.type->bytes != 1))
        return found;
    inference->steps = 0;
    inference->out_of_scope = ranges_around(inference, site->instruction->address);
    return inference->out_of_scope ? better(found, trace_operand(inference, site, indirect))
                                   : found;
}

static struct mp_pointee type_access(struct mp_inference *inference,
                                     const struct mp_mapped_instruction *site,
                                     const struct mp_folded_function *folded)
{
    if (g_hash_table_size(inference->places) > MAX_CACHED_ADDRESSES || folded != inference->folded)
        g_hash_table_remove_all(inference->places);
    inference->folded = folded;
    bool indirect;
    struct mp_pointee found = trace_access(inference, site, &indirect);
    if (!found.type || indirect)
        return unknown;
    bool in_array = found.stride || found.type->element;
    found.type = mp_type_element(found.type);
    int64_t bytes = (int64_t)found.type->bytes;
    bool open_ended = mp_type_is_open_ended(found.type);
    if (found.stride && (open_ended || found.stride % bytes != 0))
        return (struct mp_pointee){found.type, 0, 1};
    if (in_array)
        found.offset = (found.offset % bytes + bytes) % bytes;
    /* An offset outside the type may be in the next element, a header or a container. */
    return found.offset >= 0 && (found.offset < bytes || open_ended) ? found : unknown;
}

struct mp_pointee mp_inference_access(struct mp_inference *inference,
                                      const struct mp_mapped_instruction *site,
                                      const struct mp_folded_function *folded)
{
    const struct mp_folded_code *fold =
        mp_fold_index_find(inference->folds, site->instruction->address);
    if (folded || !fold || fold->function_count > MAX_FUNCTIONS_COMPARED)
        return type_access(inference, site, folded);
    struct mp_pointee agreed = type_access(inference, site, fold->functions);
    for (size_t i = 1; agreed.type && i < fold->function_count; i++) {
        struct mp_pointee other = type_access(inference, site, &fold->functions[i]);
        if (other.type != agreed.type || other.offset != agreed.offset)
            return unknown;
        agreed = moved(agreed, 0, other.stride);
    }
    return agreed;
}
