#include "binary/symbol/type_inference.h"

#include "binary/elf/cfi.h"
#include "binary/symbol/folded_variables.h"
#include "binary/symbol/local_variables.h"

enum { MOST_STEPS = 24, MOST_DEPTH = 8, MOST_REMEMBERED = 4096, MOST_TWINS_ASKED = 32 };

struct mp_inference {
    struct mp_scopes *scopes;
    struct mp_symtab *symtab;
    struct mp_types *types;
    struct mp_globals *globals;
    struct mp_fold_index *folds;
    const struct mp_folded_function
        *twin;         /* whose code the present question is about; may be NULL */
    GHashTable *homes; /* results of list_homes for that twin, by address */
    int steps, depth;  /* spent on the present question */
};

static const struct mp_pointee unknown;

struct mp_inference *mp_inference_open(Dwarf *dwarf, struct mp_scopes *scopes,
                                       struct mp_symtab *symtab, struct mp_fold_index *folds)
{
    struct mp_inference *typing = g_new(struct mp_inference, 1);
    *typing = (struct mp_inference){
        .scopes = scopes,
        .symtab = symtab,
        .folds = folds,
        .types = mp_types_open(scopes),
        .globals = mp_globals_open(dwarf, scopes),
        .homes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return typing;
}

void mp_inference_close(struct mp_inference *typing)
{
    if (!typing)
        return;
    g_hash_table_unref(typing->homes);
    mp_globals_close(typing->globals);
    mp_types_close(typing->types);
    g_free(typing);
}

const struct mp_type *mp_inference_global(struct mp_inference *typing,
                                          const struct mp_symbol *symbol, bool thread_local,
                                          uint64_t user)
{
    Dwarf_Die variable;
    if (!mp_globals_find(typing->globals, symbol->address, thread_local, user, &variable))
        return NULL;
    const struct mp_type *type = mp_types_of(typing->types, &variable);
    /* One symbol may cover several variables, as a Fortran common block does. Of the descriptor of
     * an allocatable array, only the pointer at its start is known. */
    bool may_be_shorter = type && (type->kind == MP_TYPE_POINTER || mp_type_is_open_ended(type));
    return may_be_shorter || (type && type->bytes == symbol->bytes) ? type : NULL;
}

static GArray *list_homes(struct mp_inference *typing, uint64_t address)
{
    if (typing->twin)
        return mp_folded_variables(typing->scopes, typing->types, typing->twin, address);
    Dwarf_Die function;
    bool is_known = !mp_fold_index_find(typing->folds, address) &&
                    mp_scopes_function(typing->scopes, address, &function);
    return mp_variables_in(is_known ? &function : NULL, address);
}

static const GArray *homes_at(struct mp_inference *typing, uint64_t address)
{
    GArray *homes = g_hash_table_lookup(typing->homes, GSIZE_TO_POINTER(address));
    if (!homes) {
        homes = list_homes(typing, address);
        g_hash_table_insert(typing->homes, GSIZE_TO_POINTER(address), homes);
    }
    return homes;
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

/* Of two descriptions of one address, that of the enclosing type says more. */
static struct mp_pointee better(struct mp_pointee a, struct mp_pointee b)
{
    if (!a.type || !b.type)
        return a.type ? a : b;
    const struct mp_type *first = mp_type_element(a.type), *second = mp_type_element(b.type);
    if (mp_type_has_members(first) != mp_type_has_members(second))
        return mp_type_has_members(first) ? a : b;
    return second->bytes > first->bytes && b.stride % second->bytes == 0 ? b : a;
}

/* Where the pointer that is stored at an address leads. */
static struct mp_pointee dereference(struct mp_inference *typing, struct mp_pointee at)
{
    if (!at.type)
        return unknown;
    int64_t bytes = (int64_t)at.type->bytes;
    bool is_array = bytes && !mp_type_is_open_ended(at.type) && at.stride % bytes == 0;
    if (is_array && at.stride)
        at = (struct mp_pointee){at.type, (at.offset % bytes + bytes) % bytes, 0};
    uint64_t offset = at.offset;
    const struct mp_type *type = at.offset < 0 ? NULL : at.type;
    for (; type && type->kind != MP_TYPE_POINTER; type = mp_type_enter(type, &offset)) {
        if (type->element && at.stride % type->element->bytes == 0)
            at.stride = 0;
    }
    if (!type || offset || at.stride)
        return unknown;
    return (struct mp_pointee){.type = mp_types_target(typing->types, type)};
}

static struct mp_pointee variable_in(struct mp_inference *typing, uint64_t address, int number)
{
    const GArray *homes = homes_at(typing, address);
    struct mp_pointee best = unknown;
    for (size_t i = 0; i < homes->len; i++) {
        struct mp_home *home = &g_array_index(homes, struct mp_home, i);
        if (home->base != number || home->kind == MP_HOME_INDIRECT)
            continue;
        struct mp_pointee found = {mp_types_of(typing->types, &home->variable),
                                   (int64_t)home->piece_offset, 0};
        if (home->kind == MP_HOME_VALUE)
            found = dereference(typing, found);
        else if (home->offset || home->piece_bytes)
            continue; /* one of many in a frame */
        best = better(best, moved(found, -home->offset, 0));
    }
    return best;
}

/* The variable in the stack frame at a register plus a displacement. With *indirect set, the slot
 * holds the variable's address instead. */
static struct mp_pointee variable_on_stack(struct mp_inference *typing,
                                           const struct mp_mapped_instruction *site, uint64_t scope,
                                           bool *indirect)
{
    const struct mp_memory_operand *memory = &site->instruction->memory;
    struct mp_cfa cfa;
    bool knows_cfa = mp_cfi_find_cfa(site->function->image, site->instruction->address, &cfa) &&
                     cfa.base == memory->base;
    const GArray *homes = homes_at(typing, scope);
    for (size_t i = 0; i < homes->len; i++) {
        struct mp_home *home = &g_array_index(homes, struct mp_home, i);
        bool by_cfa = knows_cfa && home->base == MP_BASE_CFA;
        int64_t offset = memory->displacement - home->offset - (by_cfa ? cfa.offset : 0);
        if (home->kind == MP_HOME_VALUE || (!by_cfa && home->base != memory->base) || offset < 0)
            continue;
        const struct mp_type *type = mp_types_of(typing->types, &home->variable);
        *indirect = home->kind == MP_HOME_INDIRECT;
        uint64_t bytes = *indirect ? 1 : home->piece_bytes;
        if (type && (uint64_t)offset < (bytes ? bytes : type->bytes))
            return moved((struct mp_pointee){type, offset, 0}, (int64_t)home->piece_offset, 0);
    }
    *indirect = false;
    return unknown;
}

static struct mp_pointee global_at(struct mp_inference *typing, uint64_t address, uint64_t user)
{
    struct mp_symbol symbol;
    if (!mp_symtab_find(typing->symtab, MP_SYMBOL_DATA, address, &symbol))
        return unknown;
    return (struct mp_pointee){mp_inference_global(typing, &symbol, false, user),
                               (int64_t)(address - symbol.address), 0};
}

/* NOLINTBEGIN(misc-no-recursion): a value comes from other values; MOST_DEPTH bounds how far. */
static struct mp_pointee trace(struct mp_inference *typing,
                               const struct mp_mapped_instruction *site, int number);

/* Either of two registers that are added may be the pointer. */
static struct mp_pointee trace_sum(struct mp_inference *typing,
                                   const struct mp_mapped_instruction *site, int left, int right)
{
    struct mp_pointee found = trace(typing, site, left);
    if (found.type)
        return moved(found, 0, mp_data_flow_factor(site, right));
    return moved(trace(typing, site, right), 0, mp_data_flow_factor(site, left));
}

static struct mp_pointee trace_operand(struct mp_inference *typing,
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
        return moved(global_at(typing, origin + memory->displacement, instruction->address), 0,
                     stride);
    }
    if (memory->base == MP_SP || memory->base == MP_FP) {
        struct mp_pointee local = variable_on_stack(typing, site, instruction->address, indirect);
        if (local.type || memory->base == MP_SP)
            return moved(local, 0, stride);
    }
    if (indexed && memory->scale == 1)
        return moved(trace_sum(typing, site, memory->base, memory->index), memory->displacement, 0);
    return moved(trace(typing, site, memory->base), memory->displacement, stride);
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

static struct mp_pointee trace_result(struct mp_inference *typing,
                                      const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *instruction = site->instruction;
    struct mp_operand left = instruction->left, right = instruction->right;
    bool indirect;
    if (instruction->result.kind != MP_OPERAND_REGISTER || instruction->result.size_bytes != 8)
        return unknown;
    if (instruction->operation == MP_OP_LOAD_ADDRESS) {
        struct mp_pointee address = trace_operand(typing, site, &indirect);
        return indirect ? unknown : address;
    }
    if (instruction->operation == MP_OP_MOVE && left.kind == MP_OPERAND_REGISTER)
        return trace(typing, site, left.number);
    if (constant_step(instruction))
        return moved(trace(typing, site, left.number), constant_step(instruction), 0);
    bool adds = instruction->operation == MP_OP_ADD;
    if (adds && right.kind == MP_OPERAND_REGISTER)
        return trace_sum(typing, site, left.number, right.number);
    if (!(adds || instruction->operation == MP_OP_MOVE) || !instruction->memory.direction)
        return unknown;
    struct mp_pointee slot = trace_operand(typing, site, &indirect);
    return moved(indirect ? slot : dereference(typing, slot), 0,
                 adds ? mp_data_flow_factor(site, left.number) : 0);
}

/* Adds one way of getting here to what the others showed. False if they disagree on the type. */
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

static struct mp_pointee trace_writers(struct mp_inference *typing,
                                       const struct mp_mapped_instruction *site, int number)
{
    struct mp_writers writers;
    struct mp_pointee all = unknown;
    if (!mp_data_flow_writers(site, number, &writers))
        return unknown;
    if (writers.entry)
        merge(&all, variable_in(typing, writers.entry, number));
    for (size_t i = 0; i < writers.count; i++) {
        const struct mp_mapped_instruction *writer = &writers.sites[i];
        int64_t step = constant_step(writer->instruction);
        struct mp_mapped_instruction loop[MP_DATA_FLOW_SHORT_LOOP];
        if (step && (writers.count > 1 || writers.entry) &&
            mp_data_flow_loop(writer, loop, G_N_ELEMENTS(loop)))
            all = moved(all, 0, (uint64_t)ABS(step));
        else if (!merge(&all,
                        better(variable_in(typing, mp_instruction_end(writer->instruction), number),
                               trace_result(typing, writer))))
            return unknown;
    }
    /* A member's address on one way in says nothing of the ways that could not be followed. */
    return all.stride == 1 && all.offset != 0 && writers.count > 1 ? unknown : all;
}

/* Where a register points just before the site. */
static struct mp_pointee trace(struct mp_inference *typing,
                               const struct mp_mapped_instruction *site, int number)
{
    if (typing->depth == MOST_DEPTH || typing->steps == MOST_STEPS)
        return unknown;
    typing->depth++;
    typing->steps++;
    struct mp_pointee named = variable_in(typing, site->instruction->address, number);
    struct mp_pointee found = better(named, trace_writers(typing, site, number));
    typing->depth--;
    return found;
}
/* NOLINTEND(misc-no-recursion) */

static struct mp_pointee type_access(struct mp_inference *typing,
                                     const struct mp_mapped_instruction *site,
                                     const struct mp_folded_function *twin)
{
    if (g_hash_table_size(typing->homes) > MOST_REMEMBERED || twin != typing->twin)
        g_hash_table_remove_all(typing->homes);
    typing->twin = twin;
    typing->steps = 0;
    bool indirect;
    struct mp_pointee found = trace_operand(typing, site, &indirect);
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
    /* What lies outside may be the next element, or a header, or a container. */
    return found.offset >= 0 && (found.offset < bytes || open_ended) ? found : unknown;
}

struct mp_pointee mp_inference_access(struct mp_inference *typing,
                                      const struct mp_mapped_instruction *site,
                                      const struct mp_folded_function *twin)
{
    const struct mp_folded_code *fold =
        mp_fold_index_find(typing->folds, site->instruction->address);
    if (twin || !fold || fold->twin_count > MOST_TWINS_ASKED)
        return type_access(typing, site, twin);
    struct mp_pointee agreed = type_access(typing, site, fold->twins);
    for (size_t i = 1; agreed.type && i < fold->twin_count; i++) {
        struct mp_pointee other = type_access(typing, site, &fold->twins[i]);
        if (other.type != agreed.type || other.offset != agreed.offset)
            return unknown;
        agreed = moved(agreed, 0, other.stride);
    }
    return agreed;
}
