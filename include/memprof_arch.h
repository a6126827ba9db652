/* memprof_arch.h: what both sides must agree on about the architecture.
 *
 * The Makefile picks a header from arch/, which defines:
 *   enum mp_register        the registers of a sample, up to MP_REGISTER_COUNT. The general ones
 *                           come first, with their DWARF numbers, and MP_PC follows them.
 *   MP_SP, MP_FP, MP_FLAGS  the stack pointer, frame pointer and condition flags among them
 *   MP_ARCH_HAS_REGISTERS   0 where samples carry no registers, so that no address is recovered
 *   mp_arch_cycle_counter   a cheap time stamp
 *   MP_ARCH_CLOCKSOURCE     the kernel's name for that counter, which is used only if the kernel
 *                           uses it too */
#pragma once

#include MP_ARCH_HEADER

#include <stdint.h>

/* A set of registers is a uint64_t. */
#define MP_REGISTER_BIT(number) (UINT64_C(1) << (number))
_Static_assert(MP_REGISTER_COUNT < 64, "a bit for each register");

struct mp_registers {
    uint64_t value[MP_REGISTER_COUNT];
};
