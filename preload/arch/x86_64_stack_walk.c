/* x86_64_stack_walk.c: walks the stack by the call frame information (CFI) in .eh_frame. */
#include "arch.h"

#include "current_thread.h"

#include <stdatomic.h>
#include <string.h>

enum { RULE_CACHE_LOG_SIZE = 14, MAX_FOREIGN_FRAME_BYTES = 1 << 20 };

enum frame_rule_kind { RULE_UNKNOWN, RULE_OUTERMOST, RULE_FROM_SP, RULE_FROM_FP, RULE_GUESSED };
enum saved_fp { FP_UNCHANGED, FP_SAVED, FP_LOST };

/* How to get from a frame to its caller's. The frame ends at the base register plus end_offset,
 * with the return address in its last word. */
union frame_rule {
    struct {
        int32_t end_offset;
        int16_t fp_offset; /* from the frame's end */
        uint8_t kind : 4, fp : 4;
        bool is_function_start; /* makecontext leaves such a return address at a stack's top */
    };
    uint64_t bits;
};

/* libgcc's reader of .eh_frame, linked in privately. It finds code with _dl_find_object, so it
 * takes no lock. The layout below is fixed by its ABI; the padding allows for longer arrays. */
enum { LIBGCC_COLUMNS = 18, LIBGCC_UNSAVED = 0, LIBGCC_SAVED_AT_OFFSET = 1, LIBGCC_UNDEFINED = 6 };
struct libgcc_frame_state {
    void *cfa, *eh_ptr;
    long cfa_offset, args_size;
    long offset[LIBGCC_COLUMNS];
    unsigned short cfa_register, return_column;
    char how[LIBGCC_COLUMNS];
    char padding[64];
};
extern void *libgcc_frame_state_for(void *pc, struct libgcc_frame_state *state)
    MP_SYMBOL(__frame_state_for);
extern const void *libgcc_find_fde(void *pc, void *bases[3]) MP_SYMBOL(_Unwind_Find_FDE);

static MP_COLD union frame_rule read_rule(uintptr_t return_address)
{
    union frame_rule rule = {.kind = RULE_UNKNOWN};
    void *call = (void *)(return_address - 1), *bases[3];
    struct libgcc_frame_state state = {0};
    /* Without an entry libgcc would look at the code itself, which may not be mapped. */
    if (!libgcc_find_fde(call, bases))
        return (union frame_rule){
            .kind = RULE_GUESSED, .end_offset = 16, .fp = FP_SAVED, .fp_offset = -16};
    if (!libgcc_frame_state_for(call, &state) || state.return_column != MP_RIP)
        return rule;
    if (state.how[MP_RIP] >= LIBGCC_UNDEFINED)
        return (union frame_rule){.kind = RULE_OUTERMOST};
    if (state.how[MP_RIP] != LIBGCC_SAVED_AT_OFFSET || state.offset[MP_RIP] != -8 ||
        state.cfa_offset != (int32_t)state.cfa_offset ||
        (state.cfa_register != MP_RSP && state.cfa_register != MP_RBP))
        return rule;
    rule.kind = state.cfa_register == MP_RSP ? RULE_FROM_SP : RULE_FROM_FP;
    rule.is_function_start =
        libgcc_find_fde((void *)return_address, bases) && (uintptr_t)bases[2] == return_address;
    rule.end_offset = (int32_t)state.cfa_offset;
    rule.fp_offset = (int16_t)state.offset[MP_RBP];
    if (state.how[MP_RBP] == LIBGCC_UNSAVED)
        rule.fp = FP_UNCHANGED;
    else if (state.how[MP_RBP] == LIBGCC_SAVED_AT_OFFSET &&
             rule.fp_offset == state.offset[MP_RBP] && rule.fp_offset < 0)
        rule.fp = FP_SAVED;
    else
        rule.fp = FP_LOST;
    return rule;
}

/* All threads share the cache, without a lock. The checksum ties a rule to its address and to the
 * code generation, so an entry that is torn or stale is only a miss. */
static union frame_rule rule_for(uintptr_t return_address, uint64_t salt)
{
    static struct {
        _Atomic uint64_t checksum, bits;
    } cache[1 << RULE_CACHE_LOG_SIZE];
    uint64_t key = return_address * MP_HASH_MULTIPLIER;
    size_t index = key >> (64 - RULE_CACHE_LOG_SIZE);
    union frame_rule rule;
    rule.bits = atomic_load_explicit(&cache[index].bits, memory_order_relaxed);
    if (atomic_load_explicit(&cache[index].checksum, memory_order_relaxed) ==
        (key ^ salt ^ rule.bits))
        return rule;
    rule = read_rule(return_address);
    atomic_store_explicit(&cache[index].bits, rule.bits, memory_order_relaxed);
    atomic_store_explicit(&cache[index].checksum, key ^ salt ^ rule.bits, memory_order_relaxed);
    return rule;
}

static uintptr_t read_word(struct mp_stack_walk *walk, const uintptr_t *frame,
                           const uintptr_t *word)
{
    uintptr_t value = *word;
    walk->checks[walk->check_count++] = (struct mp_stack_word){(uint32_t)(word - frame), value};
    return value;
}

/* Generated code has no CFI, but mostly keeps a frame pointer. The walk follows that guess only
 * within the thread's own stack. */
static bool can_follow(union frame_rule rule, const uintptr_t *saved_fp, uintptr_t sp,
                       bool on_own_stack)
{
    if (rule.kind == RULE_GUESSED)
        return on_own_stack && saved_fp && *saved_fp >= sp && *saved_fp < mp_self.stack_end;
    return (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP) &&
           (on_own_stack || !rule.is_function_start);
}

void mp_arch_walk_stack(struct mp_caller caller, uint32_t code_generation,
                        struct mp_stack_walk *walk)
{
    const uintptr_t *frame = caller.frame, *saved_fp = frame;
    uintptr_t sp = (uintptr_t)(frame + 2), readable_end = sp;
    bool on_own_stack = mp_thread_stack_holds(sp);
    if (on_own_stack)
        readable_end = mp_self.stack_end;
    uint64_t salt = (code_generation + 1ULL) * 0xc2b2ae3d27d4eb4fU;
    walk->frame_count = walk->check_count = 0;
    walk->complete = false;
    while (walk->frame_count < MP_MAX_FRAMES) {
        uintptr_t return_address = read_word(walk, frame, (const uintptr_t *)sp - 1);
        if (!return_address && walk->frame_count > 0)
            return;
        walk->return_addresses[walk->frame_count++] = return_address;
        union frame_rule rule = rule_for(return_address, salt);
        walk->complete = rule.kind == RULE_OUTERMOST;
        bool needs_fp = rule.kind != RULE_FROM_SP;
        if ((needs_fp && !saved_fp) || !can_follow(rule, saved_fp, sp, on_own_stack))
            return;
        uintptr_t base = needs_fp ? read_word(walk, frame, saved_fp) : sp;
        uintptr_t end = base + (uintptr_t)(intptr_t)rule.end_offset;
        if (end <= sp || end % sizeof(uintptr_t) != 0)
            return;
        if (end > readable_end && end - sp <= MAX_FOREIGN_FRAME_BYTES)
            readable_end = sp + mp_thread_readable_stack(sp - 8, end - sp + 8) - 8;
        if (end > readable_end)
            return;
        uintptr_t fp_place = end + (uintptr_t)(intptr_t)rule.fp_offset;
        if (rule.fp != FP_UNCHANGED)
            saved_fp = rule.fp == FP_SAVED && fp_place >= sp ? (const uintptr_t *)fp_place : NULL;
        sp = end;
    }
}
