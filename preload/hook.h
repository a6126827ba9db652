/* hook.h: the macros that hooks are written with. docs/architecture.md has the rules for hooks. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define MP_EXPORT __attribute__((visibility("default")))
#define MP_INLINE static inline __attribute__((always_inline))
#define MP_NOINLINE __attribute__((noinline))
#define MP_COLD __attribute__((noinline, cold))
#define MP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* On a declaration of the library's data, this saves the hot path a load from the GOT. */
#define MP_HIDDEN __attribute__((visibility("hidden")))
/* After a declaration: the name by which the linker knows it. */
#define MP_SYMBOL(name) __asm__(#name)

/* Begins the definition of a hook that is exported as name, and is called mp_hook_<name> in C. This
 * is for names that are reserved, or that libc's headers or the compiler treat specially. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the parameter list brings its own. */
#define MP_RENAMED_HOOK(type, name, parameters)                                                    \
    MP_EXPORT type mp_hook_##name parameters MP_SYMBOL(name);                                      \
    type mp_hook_##name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

#define MP_HASH_MULTIPLIER 0x9e3779b97f4a7c15U /* 2^64 divided by the golden ratio */

/* Where a hook was called from. Valid only while that hook's frame exists. */
struct mp_caller {
    const uintptr_t *frame;
    uintptr_t return_address;
};
#define MP_CALLER                                                                                  \
    ((struct mp_caller){__builtin_frame_address(0), (uintptr_t)__builtin_return_address(0)})

/* Put this after a call to prevent a tail call, so that the hook's frame stays on the stack. */
#define MP_KEEP_FRAME() atomic_signal_fence(memory_order_seq_cst)
