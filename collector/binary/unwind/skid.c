#include "binary/unwind/skid.h"

#include "binary/decode/mapped_code.h"
#include "binary/unwind/unwind.h"

enum {
    SKID_FRAMES = 6, /* a skid enters or leaves fewer calls than this */
    MAX_SEARCHED_INSTRUCTIONS = 128,
    MAX_FOLLOWED_JUMPS = 16,
};

enum certainty { NO, MAYBE, YES };

static bool function_contains(const struct mp_mapped_instruction *site, uint64_t address)
{
    return address - site->bias >= site->function->start &&
           address - site->bias < site->function->end;
}

/* The interrupted instruction for the first frame, and the call for the others. */
static bool find_frame(struct mp_sample_code *code, const uint64_t *addresses, size_t index,
                       struct mp_mapped_instruction *site)
{
    return (index == 0 ? mp_mapped_find(code, addresses[0], site)
                       : mp_mapped_find_before(code, addresses[index] + 1, site)) == MP_REASON_NONE;
}

/* Where a call or jump goes; 0 if that depends on registers. */
static uint64_t destination(struct mp_sample_code *code, const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *branch = site->instruction;
    if (branch->target)
        return branch->target + site->bias;
    uint64_t slot = mp_instruction_end(branch) + site->bias + (uint64_t)branch->memory.displacement;
    uint64_t value;
    return branch->memory.base == MP_PC && mp_sample_code_read_later(code, slot, 8, &value) ? value
                                                                                            : 0;
}

struct jump_targets {
    uint64_t addresses[MAX_FOLLOWED_JUMPS];
    size_t count;
    bool has_unknown;
};

static void add_target(struct jump_targets *targets, uint64_t address)
{
    for (size_t i = 0; i < targets->count; i++) {
        if (targets->addresses[i] == address)
            return;
    }
    if (address && targets->count < MAX_FOLLOWED_JUMPS)
        targets->addresses[targets->count++] = address;
    else
        targets->has_unknown = true;
}

/* Adds where a function may go without a call: through a stub, a tail call or a cold part. */
static void add_exits(struct mp_sample_code *code, const struct mp_mapped_instruction *entry,
                      struct jump_targets *targets)
{
    const struct mp_instruction *first = entry->instruction;
    struct mp_mapped_instruction jump = *entry;
    if (first->operation == MP_OP_OTHER && !first->written_registers && !first->memory.direction)
        mp_mapped_move(entry, mp_instruction_end(first), &jump); /* past a branch target marker */
    if (jump.instruction->operation == MP_OP_JUMP && !jump.instruction->target) {
        add_target(targets, destination(code, &jump));
        return;
    }
    const struct mp_control_flow *function = entry->function;
    for (guint i = 0; i < function->jumps->len; i++) {
        uint64_t to = g_array_index(function->jumps, struct mp_jump, i).to + entry->bias;
        if (!function_contains(entry, to))
            add_target(targets, to);
    }
    targets->has_unknown |= function->is_excerpt || function->indirect_jumps->len > 0;
}

/* Whether a call leads into the function that contains a site. */
static enum certainty calls(struct mp_sample_code *code, const struct mp_mapped_instruction *call,
                            const struct mp_mapped_instruction *callee)
{
    struct jump_targets targets = {.has_unknown = callee->function->is_excerpt};
    add_target(&targets, destination(code, call));
    for (size_t i = 0; i < targets.count; i++) {
        struct mp_mapped_instruction entry;
        if (function_contains(callee, targets.addresses[i]))
            return YES;
        if (mp_mapped_find(code, targets.addresses[i], &entry) == MP_REASON_NONE)
            add_exits(code, &entry, &targets);
        else
            targets.has_unknown = true;
    }
    return targets.has_unknown ? MAYBE : NO;
}

/* The instructions that may have run before one in the same call, nearest first. */
struct earlier_sites {
    struct mp_mapped_instruction sites[MAX_SEARCHED_INSTRUCTIONS];
    size_t count;
    bool reaches_entry, has_gaps;
};

static void add_site(struct earlier_sites *history, const struct mp_mapped_instruction *site)
{
    for (size_t i = 0; i < history->count; i++) {
        if (history->sites[i].instruction == site->instruction)
            return;
    }
    if (history->count < MAX_SEARCHED_INSTRUCTIONS)
        history->sites[history->count++] = *site;
    else
        history->has_gaps = true;
}

static void add_predecessors(struct earlier_sites *history,
                             const struct mp_mapped_instruction *site)
{
    uint64_t address = site->instruction->address;
    struct mp_mapped_instruction earlier;
    if (mp_mapped_above(site, &earlier))
        add_site(history, &earlier);
    size_t count;
    const struct mp_jump *jumps = mp_control_flow_jumps_to(site->function, address, &count);
    for (size_t i = 0; i < count; i++) {
        if (mp_mapped_move(site, jumps[i].from, &earlier))
            add_site(history, &earlier);
    }
    history->reaches_entry |= mp_mapped_is_entry(site);
    history->has_gaps |=
        site->function->is_excerpt || mp_control_flow_is_table_target(site->function, address);
}

/* Whether `later` can be reached from the access without leaving the function. */
static bool may_follow(const struct mp_mapped_instruction *access,
                       const struct mp_mapped_instruction *later)
{
    if (mp_mapped_address(later) > mp_mapped_address(access))
        return true;
    struct earlier_sites history = {0};
    add_predecessors(&history, later);
    for (size_t i = 0; i < history.count; i++) {
        if (mp_mapped_address(&history.sites[i]) == mp_mapped_address(access))
            return true;
        add_predecessors(&history, &history.sites[i]);
    }
    return history.has_gaps;
}

/* Finds the call of a function that has just returned, and stores an address inside it. The search
 * stops at any other call, which might be the true caller. MAYBE: an outer frame made the call. */
static enum certainty find_finished_call(struct mp_sample_code *code,
                                         const struct mp_mapped_instruction *later,
                                         const struct mp_mapped_instruction *callee,
                                         uint64_t *address)
{
    struct earlier_sites history = {0};
    add_predecessors(&history, later);
    for (size_t i = 0; i < history.count; i++) {
        const struct mp_mapped_instruction *site = &history.sites[i];
        if (site->instruction->operation != MP_OP_CALL) {
            add_predecessors(&history, site);
        } else if (calls(code, site, callee) == YES) {
            *address = mp_mapped_address(site) + site->instruction->length - 1;
            return YES;
        }
    }
    return history.reaches_entry ? MAYBE : NO;
}

/* Returns the index of the first frame that is a caller of the access, and moves that frame back to
 * the call. SIZE_MAX if it cannot be told. */
static size_t find_caller(struct mp_sample_code *code, const struct mp_mapped_instruction *access,
                          uint64_t *addresses, size_t count)
{
    size_t reach = MIN(count, SKID_FRAMES);
    struct mp_mapped_instruction site;
    for (size_t i = 0; i < reach; i++) {
        if (function_contains(access, addresses[i]) && find_frame(code, addresses, i, &site) &&
            may_follow(access, &site))
            return i + 1;
    }
    for (size_t i = 0; i < reach && find_frame(code, addresses, i, &site); i++) {
        bool left_by_jump = i > 0 && !function_contains(access, addresses[i - 1]) &&
                            calls(code, &site, access) == YES;
        enum certainty found =
            left_by_jump ? YES : find_finished_call(code, &site, access, &addresses[i]);
        if (found != MAYBE)
            return found == YES ? i : SIZE_MAX;
    }
    return SIZE_MAX;
}

size_t mp_skid_rewind(const struct mp_snapshot *snapshot, uint64_t access_ip, uint64_t *addresses,
                      size_t count, size_t capacity, bool *complete)
{
    struct mp_sample_code code = {.snapshot = snapshot};
    struct mp_mapped_instruction access;
    size_t caller = 1; /* without the code, assume that the thread stayed in the function */
    if (addresses[0] != access_ip && mp_mapped_find(&code, access_ip, &access) == MP_REASON_NONE)
        caller = find_caller(&code, &access, addresses, count);
    mp_sample_code_finish(&code);
    size_t kept = caller <= count ? MIN(count - caller, capacity - 1) : 0;
    *complete &= caller <= count && kept == count - caller;
    if (kept > 0)
        memmove(addresses + 1, addresses + caller, kept * sizeof *addresses);
    addresses[0] = access_ip;
    return 1 + kept;
}

/* A call made during the skid overwrites the return address of one that has ended. This repairs
 * such frames where it can, and returns how many frames can be trusted. */
static size_t check_callers(struct mp_sample_code *code, struct mp_mapped_instruction callee,
                            uint64_t *addresses, size_t count)
{
    for (size_t i = 1; i < MIN(count, SKID_FRAMES); i++) {
        struct mp_mapped_instruction call;
        if (mp_is_signal_frame(code->snapshot, addresses[i]))
            break;
        if (!find_frame(code, addresses, i, &call) || call.instruction->operation != MP_OP_CALL)
            return i;
        if (calls(code, &call, &callee) == NO &&
            find_finished_call(code, &call, &callee, &addresses[i]) != YES)
            return i;
        callee = call;
    }
    return count;
}

/* The registers are from after the access, but the PC is from before. This makes the PC and the
 * SP agree. False if the return address is gone. */
static bool step_over(const struct mp_mapped_instruction *access, struct mp_snapshot *snapshot)
{
    const struct mp_instruction *instruction = access->instruction;
    size_t pushed = mp_arch.call_push_bytes;
    if (instruction->operation == MP_OP_CALL && snapshot->stack_bytes >= pushed) {
        snapshot->registers.value[MP_SP] += pushed;
        snapshot->stack += pushed;
        snapshot->stack_bytes -= pushed;
    } else if (mp_instruction_falls_through(instruction)) {
        snapshot->registers.value[MP_PC] += instruction->length;
    }
    return instruction->operation != MP_OP_RETURN;
}

static bool stayed_in_call(struct mp_sample_code *code, const struct mp_mapped_instruction *access,
                           uint64_t interrupt_ip)
{
    struct mp_mapped_instruction later;
    return function_contains(access, interrupt_ip) &&
           mp_mapped_find(code, interrupt_ip, &later) == MP_REASON_NONE &&
           may_follow(access, &later);
}

static size_t unwind_from_access(struct mp_sample_code *code, uint64_t access_ip,
                                 uint64_t interrupt_ip, uint64_t *addresses, size_t capacity,
                                 bool *complete)
{
    struct mp_snapshot after = *code->snapshot;
    struct mp_mapped_instruction access;
    if (mp_mapped_find(code, access_ip, &access) != MP_REASON_NONE)
        return mp_unwind(&after, addresses, capacity, complete);
    *complete = false;
    size_t count =
        step_over(&access, &after) ? mp_unwind(&after, addresses, capacity, complete) : 1;
    addresses[0] = access_ip;
    if (stayed_in_call(code, &access, interrupt_ip))
        return count;
    size_t trusted = check_callers(code, access, addresses, count);
    *complete &= trusted == count;
    return trusted;
}

size_t mp_skid_unwind(const struct mp_snapshot *snapshot, const struct mp_skid *skid,
                      uint64_t *addresses, size_t capacity, bool *complete)
{
    /* Older kernels start the call chain at the access too, which says nothing of the interrupt. */
    uint64_t interrupt_ip = skid->interrupt_ip != skid->access_ip ? skid->interrupt_ip : 0;
    if (interrupt_ip && !skid->has_access_registers) {
        struct mp_snapshot interrupt = *snapshot;
        interrupt.registers.value[MP_PC] = interrupt_ip;
        size_t count = mp_unwind(&interrupt, addresses, capacity, complete);
        return mp_skid_rewind(snapshot, skid->access_ip, addresses, count, capacity, complete);
    }
    struct mp_sample_code code = {.snapshot = snapshot};
    size_t count =
        unwind_from_access(&code, skid->access_ip, interrupt_ip, addresses, capacity, complete);
    mp_sample_code_finish(&code);
    return count;
}
