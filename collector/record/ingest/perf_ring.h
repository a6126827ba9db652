/* perf_ring.h: a set of perf events and the buffers that they share, for one thread or one CPU.
 * Hold the collector's lock. */
#pragma once

#include "record/ingest/first_sample.h"
#include "record/ingest/ingest.h"

/* Before Linux 6.2 a thread's hardware and software events live in different contexts, and cannot
 * write to one buffer. So they never share one. */
enum { MP_SOFTWARE_BUFFER, MP_HARDWARE_BUFFER, MP_BUFFER_COUNT };

/* One mapping that the kernel writes records to. */
struct mp_perf_buffer {
    struct perf_event_mmap_page *control; /* NULL while it is not mapped */
    size_t data_bytes;
    uint64_t tail; /* our own copy: a hostile client could map the control page */
    int fd;        /* of the event that owns it; borrowed */
};

/* Keeps the stack copies of context switches from flooding a ring. A thread can switch 200,000
 * times a second. So the kernel gets credit for a few copies at a time, and stops the event when
 * that is used up. A thread that seldom switches never runs out. */
struct mp_switch_throttle {
    uint64_t paid_until_ns;
    uint32_t credit; /* what the kernel has left, as far as we know */
    bool saw_switch, saw_copy;
};

struct mp_perf_ring {
    const struct mp_event *events; /* the plan's */
    size_t event_count;
    int fds[MP_MAX_EVENTS]; /* -1 with the stream transport, which has no mapping either */
    uint64_t ids[MP_MAX_EVENTS];
    struct mp_perf_buffer buffers[MP_BUFFER_COUNT]; /* a CPU has only the first */
    uint64_t counted_lost;                          /* reported by records in the ring */
    uint64_t kept_bytes;                            /* passed on to the merge */
    uint64_t used_ns;                               /* when it was opened, or last had a sample */
    uint64_t exec_ns;             /* when its thread began another program, or 0 */
    uint64_t own_first_period_ns; /* that the thread chose, or 0 */
    struct mp_switch_throttle throttle;
    struct mp_first_sample first_sample;
    struct mp_watch watch;
    int32_t owner;        /* the thread's id as its process sees it, or -1 - CPU */
    uint32_t stack_bytes; /* the most that a sample copies */
    bool has_inner_ids;   /* the thread opened the events, so records give ids as it sees them */
    bool is_enabled, was_warned_of;
};

static inline bool mp_perf_ring_is_mapped(const struct mp_perf_ring *ring)
{
    return ring->buffers[0].control != NULL;
}

/* Which buffer the event with this index writes to. */
static inline int mp_perf_ring_buffer_of(const struct mp_perf_ring *ring, size_t event)
{
    bool is_apart = ring->owner >= 0 && ring->events[event].attr.type != PERF_TYPE_SOFTWARE;
    return is_apart ? MP_HARDWARE_BUFFER : MP_SOFTWARE_BUFFER;
}

/* The ring of a thread's own events, without descriptors or a mapping. NULL for a bad message. */
struct mp_perf_ring *mp_perf_ring_describe(const struct mp_plan *plan,
                                           const struct mp_events *message);
/* Takes over the descriptors, which may be anything, and maps their ring. NULL with errno set;
 * EPERM is the locked-memory limit. */
struct mp_perf_ring *mp_perf_ring_receive(struct mp_collector *collector,
                                          const struct mp_events *message,
                                          struct mp_descriptors *received);
/* Opens the events of a thread (cpu is -1) or a CPU (tid is -1). NULL with errno set. */
struct mp_perf_ring *mp_perf_ring_open(struct mp_collector *collector,
                                       const struct mp_event *events, size_t event_count, pid_t tid,
                                       int cpu, const struct mp_tier *tier, bool paused);
/* Returns the records that the kernel lost without saying so in the ring. */
uint64_t mp_perf_ring_close(struct mp_collector *collector, struct mp_perf_ring *ring);

struct mp_event_counts {
    uint64_t value, lost; /* lost is 0 without MP_PERF_FORMAT_LOST */
};
bool mp_perf_ring_read_counts(const struct mp_perf_ring *ring, size_t event,
                              struct mp_event_counts *counts);

/* Wakes the poller when a buffer fills up, or the thread ends. */
void mp_perf_ring_watch(struct mp_collector *collector, struct mp_perf_ring *ring);
/* Whether a sample has been due since the events were opened, even if there was no ring for it. */
bool mp_perf_ring_sample_was_due(const struct mp_perf_ring *ring);
void mp_perf_ring_set_enabled(struct mp_perf_ring *ring, bool enabled);
/* The signal and its receiver are those that the thread set before it sent the descriptors. */
void mp_perf_ring_set_signalling(const struct mp_perf_ring *ring, bool signals);
/* Gives the switch throttle new credit. Call for a new ring, and after each drain. */
void mp_perf_ring_renew_throttle(struct mp_perf_ring *ring, uint64_t now_ns);

/* record has been parsed; bytes are the whole of it, aligned, and borrowed for the call. */
typedef void mp_perf_ring_visitor(void *context, uint32_t event_index,
                                  const struct mp_perf_record *record, const void *bytes,
                                  size_t size);
/* Both return false for corrupt data. */
bool mp_perf_ring_drain(struct mp_perf_ring *ring, mp_perf_ring_visitor *visit, void *context);
bool mp_perf_ring_read_copy(struct mp_perf_ring *ring, const uint8_t *bytes, size_t size,
                            mp_perf_ring_visitor *visit, void *context);
