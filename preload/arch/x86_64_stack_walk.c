/* x86_64_stack_walk.c: walks the stack by the call frame information (CFI) in .eh_frame. */
#include "arch.h"

#include "arch/x86_64_frame_rule.h"
#include "current_thread.h"
#include "sampling/go_runtime.h"
#include "sys.h"

#include <stdatomic.h>
#include <string.h>

enum { FIRST_RULE_BITS = 8, MOST_RULE_BITS = 16, MAX_FOREIGN_FRAME_BYTES = 1 << 20 };

/* All threads share the cache, without a lock. The checksum ties a rule to its address and to the
 * code generation, so an entry that is torn or stale is only a miss. The part in use grows with the
 * misses, so that a short process touches one page of it. */
static union mp_frame_rule rule_for(uintptr_t return_address, uint64_t salt)
{
    static struct {
        _Atomic uint64_t checksum, bits;
    } cache[1 << MOST_RULE_BITS];
    static _Atomic uint32_t misses, extra_bits;
    uint32_t bits = FIRST_RULE_BITS + atomic_load_explicit(&extra_bits, memory_order_relaxed);
    uint64_t key = return_address * MP_HASH_MULTIPLIER;
    size_t index = key >> (64 - bits);
    union mp_frame_rule rule;
    rule.bits = atomic_load_explicit(&cache[index].bits, memory_order_relaxed);
    if (atomic_load_explicit(&cache[index].checksum, memory_order_relaxed) ==
        (key ^ salt ^ rule.bits))
        return rule;
    if (bits < MOST_RULE_BITS && ++misses > 1U << (bits - 1))
        extra_bits = bits + 2 - FIRST_RULE_BITS;
    rule = mp_frame_rule_read(return_address);
    if (rule.kind == MP_RULE_UNREAD)
        return rule;
    if (rule.kind == MP_RULE_GUESSED && mp_go_owns((const void *)return_address))
        rule.kind = MP_RULE_GO;
    atomic_store_explicit(&cache[index].bits, rule.bits, memory_order_relaxed);
    atomic_store_explicit(&cache[index].checksum, key ^ salt ^ rule.bits, memory_order_relaxed);
    return rule;
}

/* Generated code has no CFI, but mostly keeps a frame pointer. The walk follows that guess only
 * within the thread's own stack. */
static bool can_follow(union mp_frame_rule rule, const uintptr_t *saved_fp, uintptr_t sp,
                       bool on_own_stack)
{
    if (rule.kind == MP_RULE_GUESSED || rule.kind == MP_RULE_GO)
        return on_own_stack && saved_fp && *saved_fp >= sp && *saved_fp < mp_self.stack_end;
    return (rule.kind == MP_RULE_FROM_SP || rule.kind == MP_RULE_FROM_FP) &&
           (on_own_stack || !rule.is_function_start);
}

/* Go's asmcgocall runs C on the thread's own stack. Its frame there holds how deep the goroutine's
 * stack is, and then the goroutine, whose first words are that stack's bounds. Their place differs
 * between releases. Returns the upper bound; 0 for any other frame. */
static uintptr_t find_goroutine_stack(const uintptr_t *sp, uintptr_t fp)
{
    static const size_t places[] = {0, 5};
    enum { MAX_DEPTH_BYTES = 1 << 30 };
    for (size_t i = 0; i < 2 && (uintptr_t)(sp + places[i] + 2) <= mp_self.stack_end; i++) {
        uintptr_t depth = sp[places[i]], goroutine = sp[places[i] + 1];
        if (depth == 0 || depth > MAX_DEPTH_BYTES || goroutine % 16 != 0 ||
            !mp_sys_readable(goroutine))
            continue;
        const uintptr_t *bounds = (const uintptr_t *)goroutine;
        if (bounds[0] < bounds[1] && depth <= bounds[1] - bounds[0] && fp >= bounds[1] - depth &&
            fp < bounds[1])
            return bounds[1];
    }
    return 0;
}

/* Goes on from asmcgocall, if that is where the walk stopped. The goroutine waits for this call, so
 * its stack neither changes nor moves. */
static void walk_goroutine(struct mp_stack_walk *walk, union mp_frame_rule rule, uintptr_t sp,
                           const uintptr_t *saved_fp)
{
    if (rule.kind != MP_RULE_GO || !saved_fp || !*saved_fp || !mp_thread_stack_holds(sp))
        return;
    uintptr_t end = find_goroutine_stack((const uintptr_t *)sp, *saved_fp);
    if (!end)
        return;
    for (uintptr_t fp = mp_stack_walk_read(walk, saved_fp), least = fp;
         fp >= least && fp <= end - 16 && fp % 8 == 0 && walk->frame_count < MP_MAX_FRAMES;) {
        const uintptr_t *words = (const uintptr_t *)fp;
        if (!mp_stack_walk_add(walk, words + 1, UINTPTR_MAX, NULL))
            return;
        least = fp + 16;
        fp = mp_stack_walk_read(walk, words);
        walk->complete = fp == 0;
    }
}

void mp_arch_walk_stack(struct mp_caller caller, uint32_t code_generation,
                        struct mp_stack_walk *walk)
{
    const uintptr_t *saved_fp = caller.frame;
    uintptr_t sp = (uintptr_t)(caller.frame + 2), readable_end = sp;
    bool on_own_stack = mp_thread_stack_holds(sp);
    if (on_own_stack)
        readable_end = mp_self.stack_end;
    uint64_t salt = (code_generation + 1ULL) * 0xc2b2ae3d27d4eb4fU;
    while (walk->frame_count < MP_MAX_FRAMES && !mp_stack_walk_join(walk, sp, saved_fp) &&
           mp_stack_walk_add(walk, (const uintptr_t *)sp - 1, sp, saved_fp)) {
        union mp_frame_rule rule = rule_for(((const uintptr_t *)sp)[-1], salt);
        walk->complete = rule.kind == MP_RULE_OUTERMOST;
        bool needs_fp = rule.kind != MP_RULE_FROM_SP;
        if ((needs_fp && !saved_fp) || !can_follow(rule, saved_fp, sp, on_own_stack)) {
            walk_goroutine(walk, rule, sp, saved_fp);
            return;
        }
        uintptr_t base = needs_fp ? mp_stack_walk_read(walk, saved_fp) : sp;
        uintptr_t end = base + (uintptr_t)(intptr_t)rule.end_offset;
        if (end <= sp || end % sizeof(uintptr_t) != 0)
            return;
        if (end > readable_end && end - sp <= MAX_FOREIGN_FRAME_BYTES)
            readable_end = sp + mp_thread_readable_stack(sp - 8, end - sp + 8) - 8;
        if (end > readable_end)
            return;
        uintptr_t fp_place = end + (uintptr_t)(intptr_t)rule.fp_offset;
        if (rule.fp != MP_FP_UNCHANGED)
            saved_fp =
                rule.fp == MP_FP_SAVED && fp_place >= sp ? (const uintptr_t *)fp_place : NULL;
        sp = end;
    }
}
