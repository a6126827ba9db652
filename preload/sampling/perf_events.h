/* perf_events.h: a thread opens its perf events, and hands them to the collector, which maps their
 * ring. With the stream transport the thread maps them instead, for the pump to read. */
#ifndef MP_PERF_EVENTS_H
#define MP_PERF_EVENTS_H

#include "memprof_wire.h"

#include <stdbool.h>
#include <stddef.h>

struct mp_ring_writer;
struct mp_channel;

enum mp_own_rings_state { MP_OWN_RINGS_UNUSED, MP_OWN_RINGS_NEW, MP_OWN_RINGS_ANNOUNCED };

struct mp_thread_events {
    struct mp_events description;
    /* The rest is for the stream transport. The thread's write of the state publishes its rings to
     * the pump, and the pump's last write gives them back. */
    _Atomic enum mp_own_rings_state state;
    struct {
        struct perf_event_mmap_page *header;
        size_t bytes;
    } rings[MP_MAX_EVENTS];
};

/* For the calling thread. If that fails, the collector is asked to open them. Either way it waits a
 * little for the ring, since an event without one drops its records and does not count them. */
void mp_perf_events_open(struct mp_ring_writer *writer);
/* Whether the pump has finished with the lane's rings, if it has any. */
bool mp_perf_events_released(const struct mp_ring_writer *writer);
/* Returns once the collector has acted on a wish to sample, or is not worth waiting for. */
void mp_perf_events_await_enabling(const struct mp_channel *channel);
void mp_perf_events_close(struct mp_ring_writer *writer);

#endif
