#include "binary/decode/predecessor.h"

#include "binary/decode/emulator.h"
#include "binary/elf/cfi.h"

struct predecessor_search {
    struct mp_sample_code *code;
    const struct mp_mapped_instruction *sampled;
    struct mp_emulator state; /* as sampled */
    GArray *steps;
};

static void add_step(struct predecessor_search *search, const struct mp_mapped_instruction *site,
                     bool branched)
{
    g_array_append_vals(search->steps, &(struct mp_step){*site, branched}, 1);
}

/* Where a jump or call went, if it was the last instruction to run. The result is zero if its
 * memory operand is not a valid address. */
static struct mp_bits destination(struct predecessor_search *search,
                                  const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *instruction = site->instruction;
    if (instruction->target)
        return mp_bits_of(instruction->target + site->bias);
    struct mp_emulator before = {0};
    struct mp_bits unknown = {0};
    mp_emulator_undo(&before, site, &search->state, unknown);
    if (instruction->left.kind != MP_OPERAND_MEMORY)
        return mp_emulator_operand(&before, site, instruction->left, unknown);
    struct mp_bits slot = mp_emulator_address(&before, site);
    uint64_t value = 0;
    if (mp_bits_are_known(slot) &&
        (!mp_is_user_address(slot.value) ||
         mp_snapshot_read_stack(search->code->snapshot, slot.value, &value, sizeof value) ||
         mp_sample_code_read_constant(search->code, slot.value, sizeof value, &value) ||
         mp_sample_code_read_later(search->code, slot.value, sizeof value, &value)))
        return mp_bits_of(value);
    return unknown;
}

static bool leads_to_sample(struct predecessor_search *search, struct mp_bits target)
{
    return mp_bits_are_known(target) && target.value == mp_mapped_address(search->sampled);
}

static void add_direct_jumps(struct predecessor_search *search,
                             const struct mp_mapped_instruction *within)
{
    size_t count;
    const struct mp_jump *jumps = mp_control_flow_jumps_to(
        within->function, mp_mapped_address(search->sampled) - within->bias, &count);
    /* Finding a site adds no jumps to any function, so the list stays valid. */
    for (size_t i = 0; i < count; i++) {
        struct mp_mapped_instruction site;
        if (mp_mapped_move(within, jumps[i].from, &site))
            add_step(search, &site, true);
    }
}

/* An indirect jump changes no register, so its operand still tells where it went. Jumps through
 * memory cost a read each, and are tried only where a table may lead here. */
static void add_indirect_jumps(struct predecessor_search *search,
                               const struct mp_mapped_instruction *within, bool through_memory)
{
    const GArray *jumps = within->function->indirect_jumps;
    for (guint i = 0; i < jumps->len; i++) {
        struct mp_mapped_instruction site;
        if (mp_mapped_move(within, g_array_index(jumps, uint64_t, i), &site) &&
            (through_memory || site.instruction->left.kind != MP_OPERAND_MEMORY) &&
            leads_to_sample(search, destination(search, &site)))
            add_step(search, &site, true);
    }
}

/* The call went elsewhere, so a stub or a tail call brought the thread here. */
static bool add_tail_calls(struct predecessor_search *search, uint64_t called)
{
    enum { MAX_STUBS = 3 };
    struct mp_mapped_instruction callee, jump;
    for (int stubs = 0; stubs < MAX_STUBS; stubs++) {
        if (mp_mapped_find(search->code, called, &callee) != MP_REASON_NONE)
            return false;
        if (callee.function == search->sampled->function && !mp_mapped_is_entry(search->sampled) &&
            search->steps->len > 0)
            return false; /* its own jumps are listed already */
        if (!mp_mapped_stub_jump(&callee, &jump)) {
            guint known = search->steps->len;
            add_direct_jumps(search, &callee);
            add_indirect_jumps(search, &callee, true);
            return search->steps->len > known;
        }
        struct mp_bits target = destination(search, &jump);
        if (leads_to_sample(search, target)) {
            add_step(search, &jump, true);
            return jump.instruction->target ||
                   !mp_arch.may_follow_lazy_binding(&search->code->snapshot->registers);
        }
        if (!mp_bits_are_known(target))
            return false;
        called = target.value;
    }
    return false;
}

static bool add_caller(struct predecessor_search *search)
{
    const struct mp_snapshot *snapshot = search->code->snapshot;
    uint64_t return_address;
    struct mp_mapped_instruction call;
    if (!mp_arch.call_push_bytes ||
        !mp_snapshot_read_stack(snapshot, snapshot->registers.value[MP_SP], &return_address, 8) ||
        !mp_is_user_address(return_address) ||
        mp_mapped_find_before(search->code, return_address, &call) != MP_REASON_NONE ||
        call.instruction->operation != MP_OP_CALL)
        return false;
    struct mp_bits called = destination(search, &call);
    if (leads_to_sample(search, called)) {
        add_step(search, &call, true);
        return true;
    }
    return mp_bits_are_known(called) && add_tail_calls(search, called.value);
}

/* Hand-written code may jump into the middle of another function, as mempcpy does into memmove.
 * That can only be where nothing has been pushed, and the call then shows which one it was. */
static bool may_be_side_entry(const struct mp_mapped_instruction *sampled)
{
    struct mp_cfa cfa;
    return mp_cfi_find_cfa(sampled->function->image, sampled->instruction->address, &cfa) &&
           cfa.base == MP_SP && cfa.offset == (int)mp_arch.call_push_bytes;
}

bool mp_predecessors_list(struct mp_sample_code *code, const struct mp_mapped_instruction *sampled,
                          GArray *steps)
{
    struct predecessor_search search = {.code = code, .sampled = sampled, .steps = steps};
    mp_emulator_from_sample(&search.state, code->snapshot);
    struct mp_control_flow *function = sampled->function;
    struct mp_mapped_instruction above, stub;
    bool falls_in = mp_mapped_above(sampled, &above);
    if (falls_in)
        add_step(&search, &above, false);
    add_direct_jumps(&search, sampled);
    bool in_table = mp_control_flow_is_table_target(function, sampled->instruction->address);
    /* The PLT is one "function" with an entry for each stub. */
    if (!falls_in && mp_mapped_stub_jump(sampled, &stub) &&
        stub.instruction->memory.base == MP_PC && add_caller(&search))
        return true;
    add_indirect_jumps(&search, sampled, in_table || steps->len == 0);

    if (function->is_excerpt) /* any instruction may be an entry, or the target of a far jump */
        return add_caller(&search) || falls_in;
    if (mp_mapped_is_entry(sampled))
        return add_caller(&search);
    /* Unless the instruction above accesses memory, a jump from outside changes nothing. */
    if (falls_in && above.instruction->memory.direction && function->image &&
        may_be_side_entry(sampled))
        add_caller(&search);
    return true;
}
