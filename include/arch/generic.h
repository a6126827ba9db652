/* generic.h: stands in for an architecture without a header of its own. Include memprof_arch.h
 * instead. */
#pragma once

#include <stdint.h>

#define MP_ARCH_HAS_REGISTERS 0
#define MP_ARCH_CLOCKSOURCE "none"

enum mp_register { MP_SP, MP_FP, MP_PC, MP_FLAGS, MP_REGISTER_COUNT };

static inline uint64_t mp_arch_cycle_counter(void)
{
    return 0; /* never asked for: stamps come from the clock */
}
