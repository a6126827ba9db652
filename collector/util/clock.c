#include "util/clock.h"

#include "memprof_arch.h"

#include <glib.h>
#include <stdlib.h>
#include <time.h>

enum { READINGS = 3, FIRST_BASELINE_NS = 50 * 1000, JUMP_MS = 5, SETTLED_MS = 1000 };

uint64_t mp_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * MP_MILLISECONDS(1000) + (uint64_t)now.tv_nsec;
}

/* Takes the best of a few tries, because an interrupt may come between reading the two clocks. */
static struct mp_instant read_both(void)
{
    struct mp_instant best = {0};
    uint64_t best_spread = UINT64_MAX;
    for (int i = 0; i < READINGS; i++) {
        uint64_t before = mp_arch_cycle_counter(), ns = mp_now_ns();
        uint64_t spread = mp_arch_cycle_counter() - before;
        if (spread < best_spread) {
            best = (struct mp_instant){before + spread / 2, ns};
            best_spread = spread;
        }
    }
    return best;
}

static void measure_rate(struct mp_clock *clock)
{
    double ns = (double)(clock->latest.ns - clock->anchor.ns);
    double cycles = (double)(clock->latest.cycles - clock->anchor.cycles);
    clock->ns_per_cycle = (int64_t)(ns / cycles * 0x1p32);
}

void mp_clock_start(struct mp_clock *clock)
{
    g_autofree char *source = NULL;
    g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source,
                        NULL, NULL);
    *clock = (struct mp_clock){.anchor = read_both()};
    clock->latest = clock->anchor;
    if (g_strcmp0(source, MP_ARCH_CLOCKSOURCE "\n") != 0)
        return;
    while (clock->latest.ns - clock->anchor.ns < FIRST_BASELINE_NS)
        clock->latest = read_both();
    measure_rate(clock);
}

void mp_clock_advance(struct mp_clock *clock)
{
    struct mp_instant now = read_both();
    /* Across a suspend or a migration the counter may jump; the rate stays what it was. */
    bool jumped = clock->latest.ns - clock->anchor.ns > MP_MILLISECONDS(SETTLED_MS) &&
                  (uint64_t)llabs((int64_t)(mp_clock_to_ns(clock, now.cycles) - now.ns)) >
                      MP_MILLISECONDS(JUMP_MS);
    clock->latest = now;
    if (jumped)
        clock->anchor = now;
    else if (clock->ns_per_cycle && now.ns - clock->anchor.ns >= FIRST_BASELINE_NS)
        measure_rate(clock);
}

uint64_t mp_clock_cycles_per_ms(const struct mp_clock *clock)
{
    return clock->ns_per_cycle ? (MP_MILLISECONDS(1) << 32) / (uint64_t)clock->ns_per_cycle : 0;
}
