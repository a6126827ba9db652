#include "record/ingest/perf_ring.h"

#include <sys/ioctl.h>

enum {
    NS_PER_COPY = 1000 * 1000,
    SAVED_COPIES = 100,
    RING_SHARE = 4,
    LEAST_COPIES_PER_RING = 8, /* copies shrink with their ring */
};

void mp_switch_throttle_note(struct mp_switch_throttle *throttle, uint32_t role)
{
    throttle->saw_switch |= role == MP_ROLE_SWITCH_SITES;
    throttle->saw_copy |= role == MP_ROLE_SWITCH_STACKS;
    if (role == MP_ROLE_SWITCH_STACKS && throttle->credit > 0)
        throttle->credit--;
}

static void renew(struct mp_perf_ring *ring, size_t event, uint64_t now_ns)
{
    struct mp_switch_throttle *throttle = &ring->throttle;
    /* Copies that were lost used up credit unseen. */
    if (throttle->saw_switch && !throttle->saw_copy)
        throttle->credit = 0;
    throttle->saw_switch = throttle->saw_copy = false;

    uint64_t copy_bytes = ring->events[event].attr.sample_stack_user;
    uint64_t capacity = MAX(ring->buffers[MP_SOFTWARE_BUFFER].data_bytes / MAX(copy_bytes, 4096),
                            LEAST_COPIES_PER_RING);
    uint64_t earned = MIN((now_ns - throttle->paid_until_ns) / NS_PER_COPY, SAVED_COPIES);
    uint64_t more = MIN(earned, capacity / RING_SHARE - throttle->credit);
    if (more == 0 || ioctl(ring->fds[event], PERF_EVENT_IOC_REFRESH, (int)more) != 0)
        return;
    throttle->credit += more;
    throttle->paid_until_ns = now_ns - (earned - more) * NS_PER_COPY;
}

void mp_switch_throttle_renew(struct mp_perf_ring *ring, uint64_t now_ns)
{
    for (size_t i = 0; mp_perf_ring_is_mapped(ring) && ring->is_enabled && i < ring->event_count;
         i++) {
        if (ring->events[i].role == MP_ROLE_SWITCH_STACKS)
            renew(ring, i, now_ns);
    }
}
