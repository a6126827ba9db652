/* switch_throttle.h: keeps the stack copies of context switches from flooding a ring.
 *
 * A thread can switch 200,000 times a second. So the kernel gets credit for a few copies at a time,
 * and stops the event when that is used up. A thread that seldom switches never runs out. Hold the
 * collector's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_perf_ring;

/* Starts zeroed. */
struct mp_switch_throttle {
    uint64_t paid_until_ns;
    uint32_t credit; /* what the kernel has left, as far as we know */
    bool saw_switch, saw_copy;
};

/* Call for each sample that is drained. */
void mp_switch_throttle_note(struct mp_switch_throttle *throttle, uint32_t role);
/* Call for a new ring, and after each drain. */
void mp_switch_throttle_renew(struct mp_perf_ring *ring, uint64_t now_ns);
