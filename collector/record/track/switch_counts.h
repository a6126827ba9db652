/* switch_counts.h: adds up context switches by thread and stack as they happen, so that a capture
 * does not grow with their number. Private to the tracker and its thread. */
#pragma once

#include "record/track/tracker.h"

#include <glib.h>

/* A thread's scheduling state. Starts zeroed. */
struct mp_schedule {
    enum { MP_NOT_YET_SEEN, MP_ON_CPU, MP_OFF_CPU, MP_SWITCHES_LOST } state;
    uint64_t since_ns;
    uint32_t sampled_stack_id; /* of its latest sample of any source since it last blocked */
    uint32_t waiting_stack_id; /* where it last left the CPU; 0 if that was not counted */
    bool is_paused;
    /* What is known of the switch whose record comes next; 0 for nothing. */
    uint64_t ip;
    uint32_t stack_id;
};

/* Counts the time slice or the wait that the thread is in when it ends. */
void mp_switch_counts_end_thread(struct mp_tracked_thread *thread, uint64_t time_ns);
void mp_switch_counts_flush(struct mp_tracker *tracker);
