#include "binary/decode/idioms.h"

enum { LONGEST_LOOP = 64, MOST_STEPS_TO_TEST = 4, MOST_MOVES = 3, WORD_BYTES = 8 };

static uint64_t bit_of(struct mp_operand operand)
{
    return operand.kind == MP_OPERAND_REGISTER ? MP_REGISTER_BIT(operand.number) : 0;
}

static uint64_t address_registers(const struct mp_memory_operand *memory)
{
    return (memory->base >= 0 ? MP_REGISTER_BIT(memory->base) : 0) |
           (memory->index >= 0 ? MP_REGISTER_BIT(memory->index) : 0);
}

/* Sets of general registers, and what else a loop does. */
struct loop_effects {
    uint64_t computed, loaded, stored, addressing;
    uint64_t leaping; /* advanced by a variable, as in a sieve or down a column */
    unsigned loads, stores, branches;
    bool does_more;
};

static void note_effects(struct loop_effects *loop, const struct mp_instruction *at)
{
    const struct mp_memory_operand *memory = &at->memory;
    bool is_prefetch = !memory->direction && address_registers(memory);
    loop->branches += at->operation == MP_OP_JUMP_IF;
    if (!memory->direction) {
        loop->computed |= at->written_registers;
        if (at->operation == MP_OP_ADD && at->right.kind == MP_OPERAND_REGISTER)
            loop->leaping |= at->written_registers;
        loop->does_more |= at->operation == MP_OP_OTHER && !is_prefetch;
        return;
    }
    loop->does_more |= !at->only_moves || at->operation == MP_OP_STRING;
    loop->addressing |= address_registers(memory);
    loop->loads += memory->direction == MP_DIRECTION_LOAD;
    loop->stores += memory->direction == MP_DIRECTION_STORE;
    loop->loaded |= at->written_registers;
    loop->stored |= bit_of(at->left);
}

static enum mp_idiom idiom_of_loop(const struct mp_mapped_instruction *site)
{
    struct mp_mapped_instruction steps[LONGEST_LOOP];
    struct loop_effects loop = {0};
    size_t length = mp_data_flow_loop(site, steps, LONGEST_LOOP);
    for (size_t i = 0; i < length; i++)
        note_effects(&loop, steps[i].instruction);
    if (loop.does_more || !loop.stores || loop.branches > 1 || loop.stored & loop.computed ||
        loop.addressing & (loop.loaded | loop.leaping))
        return MP_IDIOM_NONE;
    return !loop.loads ? MP_IDIOM_FILL : loop.loads == loop.stores ? MP_IDIOM_COPY : MP_IDIOM_NONE;
}

static bool is_minus_one(const struct mp_instruction *at)
{
    return (uint32_t)at->immediate == UINT32_MAX;
}

static bool subtracts_one(const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *at = site->instruction;
    if (at->right.kind == MP_OPERAND_IMMEDIATE)
        return at->operation == MP_OP_SUBTRACT ? at->immediate == 1
                                               : at->operation == MP_OP_ADD && is_minus_one(at);
    struct mp_writers writers;
    if (!at->fetches_and_adds || at->right.kind != MP_OPERAND_REGISTER ||
        !mp_data_flow_writers(site, at->right.number, &writers) || writers.count != 1)
        return false;
    const struct mp_instruction *writer = writers.sites[0].instruction;
    return writer->operation == MP_OP_MOVE && writer->left.kind == MP_OPERAND_IMMEDIATE &&
           is_minus_one(writer);
}

/* A counter that goes up and down is not looked at each time. */
static bool is_result_tested(const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *at = site->instruction;
    uint64_t old_value = at->fetches_and_adds ? bit_of(at->right) : 0;
    for (int step = 0; step < MOST_STEPS_TO_TEST; step++) {
        at = mp_control_flow_at(site->function, mp_instruction_end(at));
        if (!at || at->operation == MP_OP_CALL || !mp_instruction_falls_through(at))
            return false;
        if (at->operation == MP_OP_JUMP_IF || at->operation == MP_OP_SET_IF)
            return true;
        if (at->written_flags)
            return bit_of(at->left) & old_value;
    }
    return false;
}

/* A load from the stack or from a global more likely gives the start of an array. */
static bool holds_loaded_pointer(const struct mp_mapped_instruction *site, int number, int moves)
{
    struct mp_writers writers;
    if (!mp_data_flow_writers(site, number, &writers))
        return false;
    for (size_t i = 0; i < writers.count; i++) {
        const struct mp_instruction *at = writers.sites[i].instruction;
        if ((at->operation != MP_OP_MOVE && at->operation != MP_OP_MOVE_IF) ||
            at->result.size_bytes != WORD_BYTES)
            continue;
        struct mp_operand source = at->operation == MP_OP_MOVE ? at->left : at->right;
        if (source.kind == MP_OPERAND_MEMORY && at->memory.base != MP_SP &&
            at->memory.base != MP_PC)
            return true;
        if (source.kind == MP_OPERAND_REGISTER && moves < MOST_MOVES &&
            holds_loaded_pointer(&writers.sites[i], source.number, moves + 1))
            return true;
    }
    return false;
}

enum mp_idiom mp_idiom_at(const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *at = site->instruction;
    if (at->repeated && at->only_moves)
        return __builtin_popcountll(at->written_registers) > 2 ? MP_IDIOM_COPY : MP_IDIOM_FILL;
    if (at->locked)
        return subtracts_one(site) && is_result_tested(site) ? MP_IDIOM_RELEASE : MP_IDIOM_NONE;
    enum mp_idiom idiom = at->only_moves ? idiom_of_loop(site) : MP_IDIOM_NONE;
    if (idiom || at->memory.index != MP_NO_REGISTER || at->memory.base == MP_NO_REGISTER ||
        at->memory.base == MP_PC)
        return idiom;
    return holds_loaded_pointer(site, at->memory.base, 0) ? MP_IDIOM_DEREFERENCE : MP_IDIOM_NONE;
}

unsigned mp_element_bytes_at(const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *at = site->instruction;
    if (at->memory.size_bytes <= WORD_BYTES)
        return at->memory.size_bytes;
    struct mp_mapped_instruction steps[LONGEST_LOOP];
    unsigned least = 0;
    for (size_t i = at->element_bytes ? 0 : mp_data_flow_loop(site, steps, LONGEST_LOOP);
         i-- > 0;) {
        unsigned bytes = steps[i].instruction->element_bytes;
        least = bytes && (!least || bytes < least) ? bytes : least;
    }
    return least ? least : at->element_bytes;
}
