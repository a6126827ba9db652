#include "binary/decode/result_flow.h"

#include "binary/decode/linkage.h"
#include "binary/elf/cfi.h"

#include <string.h>

enum { MAX_STATES = 256, MAX_SEARCHED_BYTES = 16384, SOME_POINTER = 0x10000 };

bool mp_frame_slot_at(const struct mp_mapped_instruction *site, int base, int64_t displacement,
                      struct mp_frame_slot *slot)
{
    struct mp_cfa cfa;
    if (base != MP_SP && base != MP_FP)
        return false;
    bool knows_cfa = mp_cfi_find_cfa(site->function->image, site->instruction->address, &cfa) &&
                     cfa.base == base;
    *slot = (struct mp_frame_slot){base, displacement, knows_cfa,
                                   knows_cfa ? displacement - cfa.offset : 0};
    return base == MP_SP || knows_cfa;
}

static bool operand_slot(const struct mp_mapped_instruction *site, struct mp_frame_slot *slot)
{
    const struct mp_memory_operand *memory = &site->instruction->memory;
    return memory->index == MP_NO_REGISTER && memory->addressing == MP_ADDRESSING_FLAT &&
           mp_frame_slot_at(site, memory->base, memory->displacement, slot);
}

static bool slots_overlap(const struct mp_frame_slot *word, const struct mp_frame_slot *other,
                          int64_t bytes)
{
    bool by_cfa = word->knows_cfa && other->knows_cfa;
    int64_t distance =
        by_cfa ? word->from_cfa - other->from_cfa : word->displacement - other->displacement;
    return (by_cfa || word->base == other->base) && distance > -(int64_t)sizeof(void *) &&
           distance < bytes;
}

bool mp_frame_slot_sole_store(const struct mp_mapped_instruction *load,
                              struct mp_mapped_instruction *store)
{
    struct mp_frame_slot slot, other;
    struct mp_mapped_instruction at = *load;
    size_t stores = 0;
    if (!operand_slot(load, &slot) || !slot.knows_cfa ||
        at.function->end - at.function->start > MAX_SEARCHED_BYTES)
        return false;
    for (uint64_t address = at.function->start;
         (at.instruction = mp_control_flow_at(at.function, address));
         address = mp_instruction_end(at.instruction)) {
        const struct mp_memory_operand *memory = &at.instruction->memory;
        bool may_set = (memory->direction & MP_DIRECTION_STORE) ||
                       at.instruction->operation == MP_OP_LOAD_ADDRESS;
        if (may_set && operand_slot(&at, &other) &&
            slots_overlap(&slot, &other, MAX(memory->size_bytes, 1))) {
            *store = at;
            stores++;
        }
    }
    return stores == 1 && store->instruction->operation == MP_OP_MOVE &&
           store->instruction->left.kind == MP_OPERAND_REGISTER &&
           store->instruction->left.size_bytes == sizeof(void *);
}

static bool in_register(const struct mp_result_state *state, int number)
{
    return state->registers >> number & 1;
}

static bool holds(const struct mp_result_state *state, struct mp_operand operand)
{
    struct mp_frame_slot slot;
    if (operand.size_bytes != sizeof(void *))
        return false;
    if (operand.kind == MP_OPERAND_REGISTER)
        return in_register(state, operand.number);
    if (operand.kind != MP_OPERAND_MEMORY || !operand_slot(&state->site, &slot))
        return false;
    for (size_t i = 0; i < state->slot_count; i++) {
        if (slots_overlap(&state->slots[i], &slot, 1))
            return true;
    }
    return false;
}

bool mp_result_state_stores(const struct mp_result_state *state)
{
    const struct mp_instruction *instruction = state->site.instruction;
    return instruction->operation == MP_OP_MOVE && instruction->result.kind == MP_OPERAND_MEMORY &&
           holds(state, instruction->left);
}

static const char *callee_name(const struct mp_mapped_instruction *site)
{
    const char *name = mp_linkage_destination(site->function->image, site->instruction).name;
    return name ? name : "";
}

/* Compilers rely on these to return their first argument. */
static bool passes_pointer_back(const struct mp_result_state *state)
{
    static const char *const names[] = {"memset",  "memcpy",       "memmove",      "strcpy",
                                        "strncpy", "__memset_chk", "__memcpy_chk", NULL};
    return in_register(state, mp_arch.argument_registers[0]) &&
           g_strv_contains(names, callee_name(&state->site));
}

static void update_slots(const struct mp_result_state *before, struct mp_result_state *after)
{
    const struct mp_instruction *instruction = before->site.instruction;
    struct mp_frame_slot written;
    bool writes = (instruction->memory.direction & MP_DIRECTION_STORE) &&
                  operand_slot(&before->site, &written);
    bool moves_stack =
        instruction->operation != MP_OP_CALL && instruction->written_registers >> MP_SP & 1;
    after->slot_count = 0;
    for (size_t i = 0; i < before->slot_count; i++) {
        const struct mp_frame_slot *slot = &before->slots[i];
        if (!(writes && slots_overlap(slot, &written, instruction->memory.size_bytes)) &&
            !(moves_stack && slot->base == MP_SP))
            after->slots[after->slot_count++] = *slot;
    }
    if (writes && mp_result_state_stores(before) && after->slot_count < MP_MAX_RESULT_SLOTS)
        after->slots[after->slot_count++] = written;
}

/* Knows the outcome only of a test for null, or for mmap's failure. */
static struct mp_bits flags_after(const struct mp_result_state *state)
{
    const struct mp_instruction *at = state->site.instruction;
    struct mp_bits pointer = mp_bits_of(SOME_POINTER);
    if (!at->written_flags && at->operation != MP_OP_CALL)
        return state->flags;
    if (at->result.kind != MP_OPERAND_NONE || !holds(state, at->left))
        return (struct mp_bits){0};
    if (at->operation == MP_OP_AND && holds(state, at->right))
        return mp_arch_emulation.flags(at, pointer, pointer, pointer);
    if (at->operation == MP_OP_SUBTRACT && at->right.kind == MP_OPERAND_IMMEDIATE &&
        at->immediate + 1 <= 1)
        return mp_arch_emulation.flags(at, pointer, mp_bits_of(at->immediate),
                                       mp_bits_of(SOME_POINTER - at->immediate));
    return (struct mp_bits){0};
}

static struct mp_result_state state_after(const struct mp_result_state *before)
{
    const struct mp_instruction *instruction = before->site.instruction;
    struct mp_result_state after = *before;
    if (instruction->operation == MP_OP_CALL) {
        after.registers &= mp_arch.callee_saved;
        after.registers |= (uint64_t)passes_pointer_back(before) << mp_arch.result_register;
    } else {
        after.registers &= ~instruction->written_registers;
        if (instruction->operation == MP_OP_MOVE &&
            instruction->result.kind == MP_OPERAND_REGISTER && holds(before, instruction->left))
            after.registers |= UINT64_C(1) << instruction->result.number;
    }
    update_slots(before, &after);
    after.flags = flags_after(before);
    return after;
}

static void go_to(GArray *states, struct mp_result_state state, uint64_t address)
{
    state.site.instruction = mp_control_flow_at(state.site.function, address);
    if (!state.site.instruction || states->len == MAX_STATES ||
        (!state.registers && !state.slot_count))
        return;
    for (guint i = 0; i < states->len; i++) {
        if (g_array_index(states, struct mp_result_state, i).site.instruction ==
            state.site.instruction)
            return;
    }
    g_array_append_val(states, state);
}

/* posix_memalign puts the pointer where its first argument points. */
static void start_in_slot(const struct mp_mapped_instruction *call, struct mp_result_state *state)
{
    struct mp_writers writers;
    state->registers = 0;
    if (!mp_data_flow_writers(call, mp_arch.argument_registers[0], &writers) || writers.count != 1)
        return;
    struct mp_mapped_instruction writer = writers.sites[0];
    struct mp_operand source = writer.instruction->left;
    if (writer.instruction->operation == MP_OP_MOVE && source.kind == MP_OPERAND_REGISTER) {
        state->slot_count =
            source.number == MP_SP && mp_frame_slot_at(&writer, MP_SP, 0, state->slots);
        if (state->slot_count || !mp_data_flow_writers(&writer, source.number, &writers) ||
            writers.count != 1)
            return;
        writer = writers.sites[0];
    }
    state->slot_count =
        writer.instruction->operation == MP_OP_LOAD_ADDRESS && operand_slot(&writer, state->slots);
}

bool mp_result_flow_follow(const struct mp_mapped_instruction *call, GArray *states)
{
    if (call->instruction->operation != MP_OP_CALL)
        return true; /* a tail call */
    struct mp_result_state first = {*call, .registers = UINT64_C(1) << mp_arch.result_register};
    if (strcmp(callee_name(call), "posix_memalign") == 0)
        start_in_slot(call, &first);
    go_to(states, first, mp_instruction_end(call->instruction));
    bool returns = false;
    for (guint i = 0; i < states->len; i++) {
        struct mp_result_state state = g_array_index(states, struct mp_result_state, i);
        const struct mp_instruction *at = state.site.instruction;
        returns |= at->operation == MP_OP_RETURN && in_register(&state, mp_arch.result_register);
        returns |= at->operation == MP_OP_JUMP && passes_pointer_back(&state);
        struct mp_bits taken = at->operation == MP_OP_JUMP_IF
                                   ? mp_arch_emulation.condition(at, state.flags)
                                   : (struct mp_bits){0};
        bool is_sure = taken.known & 1;
        struct mp_result_state after = state_after(&state);
        if (mp_instruction_falls_through(at) && !(is_sure && taken.value))
            go_to(states, after, mp_instruction_end(at));
        if (at->target && at->operation != MP_OP_CALL && !(is_sure && !taken.value))
            go_to(states, after, at->target);
    }
    return returns;
}
