/* memprof_shared_memory.h: the memory that a process shares with the collector.
 *
 * The process creates it as a sealed, sparse file: a header, struct mp_shared_memory, and then
 * rings of hook records. A ring has one writer at a time, and one reader. The collector creates the
 * control page, and shares that one page with all its clients. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MP_SHARED_ALIGN = 64 << 10, /* the largest page size */
    MP_RING_BYTES = 768 << 10,  /* so that the first fits a `ulimit -f` of 1 MiB */
    MP_RING_STRIDE = MP_SHARED_ALIGN + MP_RING_BYTES,
    MP_MAX_RINGS = 8192,
    MP_DROP_FILTER_LOG_BITS = 20,
    MP_SHARED_HEADER_BYTES = 3 * MP_SHARED_ALIGN,
    MP_CONTROL_PAGE_BYTES = 4096,
    MP_HEARTBEAT_MS = 200, /* the longest that a healthy collector sleeps */
};

/* The file's name is this and a hash of the socket's path, so that a restarted daemon can find its
 * clients in /proc. */
#define MP_SHARED_NAME_PREFIX "memprof-"

/* What the program last asked for, with memprof_start or memprof_stop. */
enum mp_request { MP_REQUEST_NONE, MP_REQUEST_SAMPLING, MP_REQUEST_PAUSE };

/* Why a thread went unsampled, for all or part of its life. */
enum mp_miss {
    /* Found by the library. */
    MP_MISS_UNHOOKED,
    MP_MISS_NO_TIMER,
    MP_MISS_SIGNAL_HELD,
    MP_MISS_SMALL_STACK,
    MP_MISS_GO,
    MP_MISS_NO_OWN_EVENTS,
    /* Found by the collector. */
    MP_MISS_LOCKED_MEMORY,
    MP_MISS_DESCRIPTORS,
    MP_MISS_LATE,
    MP_MISS_HIDDEN,
    MP_MISS_REFUSED,
    MP_MISS_COUNT
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps busy words on their own lines */
struct mp_shared_memory {
    _Atomic uint32_t ring_count;
    _Atomic uint32_t stamps_are_cycles; /* set before the first record */
    _Atomic uint32_t request;           /* enum mp_request */
    /* A futex: 1 once the collector has enabled the events. It reads request again before it
     * disables them. */
    _Atomic uint32_t is_enabled;
    _Atomic uint32_t unsampled_threads;
    _Atomic uint32_t misses; /* a bit for each mp_miss among those threads */
    _Atomic uint32_t
        threads_are_brief; /* the last few threads left their perf rings almost empty */
    _Alignas(64) _Atomic uint64_t dropped_records;
    _Atomic uint64_t dropped_samples, own_samples;
    _Atomic uint64_t last_drop, last_mapping_drop; /* stamps */
    /* A bit for the hash of each block whose release was dropped. */
    _Alignas(64) _Atomic uint64_t drop_filter[(1 << MP_DROP_FILTER_LOG_BITS) / 64];
};

/* The collector's answer to a thread that waits for its perf ring. */
enum mp_perf_ring_answer {
    MP_PERF_RING_SETTLED = 0,           /* the ring is mapped, or the thread will not get one */
    MP_PERF_RING_TOO_LARGE = INT32_MAX, /* open the events again, for a smaller ring */
};

/* Whether a thread's timer signals each sample. The thread makes the two requests, and the
 * collector answers. */
enum mp_sample_signal {
    MP_SAMPLE_SIGNAL_OFF,
    MP_SAMPLE_SIGNAL_STARTING,
    MP_SAMPLE_SIGNAL_ON,
    MP_SAMPLE_SIGNAL_STOPPING,
};

struct mp_ring {
    /* Bytes written. The writer's release pairs with the reader's acquire. */
    _Alignas(128) _Atomic uint64_t head;
    /* Bytes read. The reader's release pairs with the writer's acquire. */
    _Alignas(128) _Atomic uint64_t tail;
    _Atomic uint32_t writer_waiting; /* a futex: 1 while the writer waits for room */
    /* A futex. A thread that waits for its perf ring stores its id here, and the collector replaces
     * that with an mp_perf_ring_answer. A thread that gives up clears it. */
    _Atomic uint32_t awaits_perf_ring;
    _Atomic int32_t needs_events;   /* the id of a thread that could not open its own events */
    _Atomic int32_t spawned;        /* the latest child from posix_spawn */
    _Atomic uint32_t sample_signal; /* a futex: enum mp_sample_signal */
    _Atomic int32_t signalled_tid;
};

struct mp_control_page {
    _Atomic uint32_t drain_requested; /* a futex: 1 asks the collector to drain now */
    _Atomic uint32_t closed;          /* the collector has finished */
    _Atomic uint32_t paused; /* for `signal`, which the collector cannot switch off itself */
    _Atomic uint32_t passes; /* counts the passes that read every waiting message */
    _Atomic uint32_t most_ring_pages; /* the largest perf ring that locked memory now allows */
    _Atomic uint64_t heartbeat;       /* CLOCK_MONOTONIC_RAW nanoseconds */
    _Atomic uint64_t heartbeat_cycles;
    /* See memprof_first_period.h. While it is 0, timers start with their usual period. */
    _Atomic uint64_t least_first_period_ns;
};

_Static_assert(sizeof(struct mp_shared_memory) <= MP_SHARED_HEADER_BYTES, "shared memory layout");

static inline void mp_shared_count_miss(struct mp_shared_memory *shared, enum mp_miss cause)
{
    shared->misses |= 1U << cause;
    shared->unsampled_threads++;
}

static inline uint64_t mp_ring_offset(uint32_t index)
{
    return MP_SHARED_HEADER_BYTES + (uint64_t)index * MP_RING_STRIDE;
}

static inline uint8_t *mp_ring_data(struct mp_ring *ring)
{
    return (uint8_t *)ring + MP_SHARED_ALIGN;
}

static inline uint64_t mp_drop_filter_bit(uint64_t address)
{
    return address * 0x9e3779b97f4a7c15U >> (64 - MP_DROP_FILTER_LOG_BITS);
}

static inline uint32_t mp_socket_hash(const char *path)
{
    uint32_t hash = 2166136261U;
    while (*path)
        hash = (hash ^ (uint8_t)*path++) * 16777619U;
    return hash;
}
