/* memprof_event.h: the perf events that the collector asks each thread to open. They are plain
 * data, sent in the welcome. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

enum { MP_MAX_EVENTS = 10, MP_ATTR_BYTES = 192, MP_NO_LEADER = -1 };

enum mp_event_role {
    MP_ROLE_SIDEBAND, /* owns the ring; reports mappings, names and tasks; is never paused */
    MP_ROLE_SAMPLER,  /* the main source */
    MP_ROLE_FAULTS,   /* first touches, beside the main source */
    MP_ROLE_LEADER,   /* exists only to lead the group of a sampler */
};

struct mp_event {
    uint32_t role;
    int32_t leader; /* the index of an earlier event in the same list, or MP_NO_LEADER */
    union {
        struct perf_event_attr attr;
        uint8_t attr_bytes[MP_ATTR_BYTES]; /* fixes the size across kernel headers */
    };
};
_Static_assert(sizeof(struct mp_event) == 200, "wire layout");
