/* x86_64.h: the registers and the cycle counter of x86-64. Include memprof_arch.h instead. */
#pragma once

#include <stdint.h>

#define MP_ARCH_HAS_REGISTERS 1
#define MP_ARCH_CLOCKSOURCE "tsc"

/* In DWARF order. */
enum mp_register {
    MP_RAX,
    MP_RDX,
    MP_RCX,
    MP_RBX,
    MP_RSI,
    MP_RDI,
    MP_RBP,
    MP_RSP,
    MP_R8,
    MP_R9,
    MP_R10,
    MP_R11,
    MP_R12,
    MP_R13,
    MP_R14,
    MP_R15,
    MP_RIP,
    MP_RFLAGS,
    MP_REGISTER_COUNT,
    MP_SP = MP_RSP,
    MP_FP = MP_RBP,
    MP_PC = MP_RIP,
    MP_FLAGS = MP_RFLAGS,
};

static inline uint64_t mp_arch_cycle_counter(void)
{
    return __builtin_ia32_rdtsc();
}
