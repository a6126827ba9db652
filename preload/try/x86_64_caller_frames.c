#include "arch/x86_64_frame_rule.h"
#include "try/caller_frames.h"

#include <stddef.h>

bool mp_frame_cursor_step(struct mp_frame_cursor *cursor, _Atomic uint64_t *cached_rule)
{
    union mp_frame_rule rule = {.bits = atomic_load_explicit(cached_rule, memory_order_relaxed)};
    if (MP_UNLIKELY(rule.kind == MP_RULE_UNREAD)) {
        rule = mp_frame_rule_read(cursor->return_address);
        atomic_store_explicit(cached_rule, rule.bits, memory_order_relaxed);
    }
    uintptr_t start = (uintptr_t)cursor->stack_pointer, end = start;
    if (rule.kind == MP_RULE_FROM_FP && cursor->saved_frame_pointer)
        end = *cursor->saved_frame_pointer;
    else if (rule.kind != MP_RULE_FROM_SP)
        return false;
    end += (uintptr_t)(intptr_t)rule.end_offset;
    if (end <= start)
        return false;
    if (rule.fp != MP_FP_UNCHANGED)
        cursor->saved_frame_pointer =
            rule.fp == MP_FP_SAVED ? (const uintptr_t *)(end + (uintptr_t)(intptr_t)rule.fp_offset)
                                   : NULL;
    cursor->stack_pointer = (const uintptr_t *)end;
    cursor->return_address = cursor->stack_pointer[-1];
    return true;
}
