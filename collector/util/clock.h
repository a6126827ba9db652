/* clock.h: the recording's clock, and the conversion of the hooks' cycle counts to it. Use each
 * struct mp_clock from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MP_MILLISECONDS(count) ((uint64_t)(count)*1000 * 1000)

/* CLOCK_MONOTONIC_RAW, the one clock that hardware events accept and NTP leaves alone. */
uint64_t mp_now_ns(void);

/* Both clocks at one moment. */
struct mp_instant {
    uint64_t cycles, ns;
};

struct mp_clock {
    struct mp_instant anchor, latest;
    int64_t ns_per_cycle; /* 32 bits of fraction; 0 if cycles are not to be used */
};

/* Its cycles are nanoseconds. */
#define MP_NANOSECOND_CLOCK ((struct mp_clock){.ns_per_cycle = INT64_C(1) << 32})

/* Cycles are used only where the kernel itself trusts them to agree across CPUs. */
void mp_clock_start(struct mp_clock *clock);
/* Takes a new reading. Conversion is most accurate just before the latest one. */
void mp_clock_advance(struct mp_clock *clock);
uint64_t mp_clock_cycles_per_ms(const struct mp_clock *clock); /* 0 if they are not used */

static inline uint64_t mp_clock_to_ns(const struct mp_clock *clock, uint64_t cycles)
{
    __extension__ __int128 scaled = (int64_t)(cycles - clock->latest.cycles);
    return clock->latest.ns + (uint64_t)(scaled * clock->ns_per_cycle >> 32);
}
