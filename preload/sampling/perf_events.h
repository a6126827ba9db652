/* perf_events.h: a thread opens its own perf events and sends them to the collector, which maps
 * their perf ring. With the stream transport the thread maps the rings itself, and the copy thread
 * reads them. The state is part of the thread's ring writer. */
#pragma once

#include "memprof_wire.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct mp_ring_writer;
struct mp_channel;

enum mp_own_rings_state { MP_OWN_RINGS_UNUSED, MP_OWN_RINGS_NEW, MP_OWN_RINGS_ANNOUNCED };

struct mp_thread_events {
    struct mp_events description;
    bool awaits_ring;
    bool can_signal; /* see sample_signal.h */
    /* The rest is for the stream transport. The thread sets state to NEW to pass its rings to the
     * copy thread, which sets it to UNUSED when it has finished with them. */
    _Atomic enum mp_own_rings_state state;
    struct {
        struct perf_event_mmap_page *header;
        size_t bytes;
    } rings[MP_MAX_EVENTS];
};

/* Opens the calling thread's events, or asks the collector to if that fails. The collector takes a
 * while to map their ring, which the thread can spend on the rest of its set-up. */
void mp_perf_events_open(struct mp_ring_writer *writer);
/* Must follow before the program runs on. It waits a little for the perf ring, since an event
 * without one drops its records and does not count them. */
void mp_perf_events_await_ring(struct mp_ring_writer *writer);
/* Whether the copy thread has finished with the writer's perf rings, if it has any. */
bool mp_perf_events_released(const struct mp_ring_writer *writer);
/* Waits until the collector has acted on memprof_start, or is not worth waiting for. */
void mp_perf_events_await_enabling(const struct mp_channel *channel);
/* Waits in the same way for the collector to change a word from this value. */
void mp_perf_events_await_change(const struct mp_channel *channel, _Atomic uint32_t *word,
                                 uint32_t value);
void mp_perf_events_close(struct mp_ring_writer *writer);
