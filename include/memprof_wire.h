/* memprof_wire.h: the messages on the collector's socket. Each is a header and `bytes` of payload,
 * in the machine's byte order. Readers check every length and skip types that they do not know. */
#pragma once

#include "memprof_event.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    MP_WIRE_VERSION = 7,
    MP_MAX_MESSAGE_BYTES = 1 << 20,
    MP_NAME_BYTES = 16,
    MP_COMMAND_BYTES = 512,
    MP_MAX_TIERS = 6,
};

/* The socket of the collector that a process tree belongs to. Set by memprof, never by users. */
#define MP_ENV_TREE "MEMPROF_TREE"
#define MP_DEFAULT_SOCKET_PREFIX "/tmp/memprof-" /* then the user id, then the suffix */
#define MP_DEFAULT_SOCKET_SUFFIX "/socket"
/* A file beside the socket. A starting process adds one byte to it for each MP_WAITED_UNIT_MS that
 * it waited for a welcome, so that a whole process tree shares one limit on waiting for a stalled
 * collector. */
#define MP_WAITED_SUFFIX ".waited"
enum { MP_WAITED_UNIT_MS = 10 };

enum mp_message_type {
    MP_MESSAGE_HELLO = 1, /* descriptors: those in mp_hello.handles */
    MP_MESSAGE_WELCOME,   /* descriptor: the control page, except with the stream transport */
    MP_MESSAGE_REFUSAL,   /* text */
    MP_MESSAGE_EVENTS,    /* descriptors: one per event, except with the stream transport */
    MP_MESSAGE_RECORDS,   /* stream transport: mp_records_header of a ring, then hook records */
    MP_MESSAGE_SAMPLES,   /* stream transport: mp_records_header of a thread, then perf records */
    MP_MESSAGE_PROGRESS,  /* stream transport */
    MP_MESSAGE_CONTROL,   /* text: a `memprof ctl` request */
    MP_MESSAGE_ANSWER,    /* text */
};

struct mp_message {
    uint16_t version, type;
    uint32_t bytes;
};

enum mp_origin {
    MP_ORIGIN_EXEC,
    MP_ORIGIN_FORK,
    MP_ORIGIN_REJOIN, /* already running, so the collector opens the threads' events */
};

/* Descriptors come in this order, each only if its bit is set in mp_hello.handles. */
enum mp_handle {
    MP_HANDLE_SHARED_MEMORY,
    MP_HANDLE_EXE,
    MP_HANDLE_MAPS,
    MP_HANDLE_MEMORY,
    MP_HANDLE_COUNT
};

enum mp_hello_flag {
    MP_HELLO_STREAM = 1 << 0,        /* records follow on this connection */
    MP_HELLO_OWN_MALLOC = 1 << 1,    /* the program's malloc comes before ours */
    MP_HELLO_FORK_RECORDED = 1 << 2, /* the parent wrote an MP_RECORD_FORK with this token */
    MP_HELLO_NO_ANSWER = 1 << 3,     /* a forked child has its parent's welcome */
};

struct mp_usage {
    uint64_t user_ns, system_ns;
};

struct mp_hello {
    uint64_t token, parent_token; /* random ids; pids would differ between namespaces */
    uint64_t time_ns;
    uint64_t library_start, library_end;
    struct mp_usage usage;
    int32_t pid;
    uint32_t origin, flags, handles;
    char name[MP_NAME_BYTES];
    char source[MP_NAME_BYTES]; /* the one asked for, or empty */
    char command[MP_COMMAND_BYTES];
};

/* Rings and stack copies shrink as threads multiply, to fit the locked-memory limit. */
struct mp_tier {
    uint32_t up_to_threads;
    uint32_t ring_pages, stack_bytes;
    uint32_t slack_bytes;    /* the room that should be left when the collector is woken */
    uint32_t follows_frames; /* calls go on in other stacks, which only a call chain reaches */
};

struct mp_welcome {
    uint64_t cycles_per_ms;      /* 0: stamp with the clock, not the cycle counter */
    uint64_t signal_interval_ns; /* 0: the source is not `signal` */
    uint32_t event_count;
    uint32_t times_loads;               /* 1 asks for traces */
    struct mp_tier tiers[MP_MAX_TIERS]; /* the last one has no upper limit */
    struct mp_event events[MP_MAX_EVENTS];
};

/* Describes the perf events that one thread has opened.
 *
 * Their perf ring must be mapped only once. Some kernels charge the user for a second mapping and
 * never refund it, and some crash if it meets the end of the first; no version number tells which.
 * So the collector maps it. With the stream transport the thread maps it instead, and no descriptor
 * leaves the process. */
struct mp_events {
    uint64_t token;
    int32_t tid;
    uint32_t ring_index;
    uint32_t ring_pages, stack_bytes;
    uint64_t first_period_ns; /* of the timer; 0 if it has the usual one */
    uint64_t ids[MP_MAX_EVENTS];
};

struct mp_records_header {
    int32_t owner; /* a ring index or a thread id */
    uint32_t last; /* the thread has ended */
};

struct mp_progress_report {
    uint64_t time_ns; /* every record published before this has been sent */
    uint64_t dropped_records, dropped_samples, own_samples, unsampled_threads;
    uint64_t last_drop, misses;
};

_Static_assert(sizeof(struct mp_message) == 8, "wire layout");
_Static_assert(sizeof(struct mp_hello) == 616, "wire layout");
_Static_assert(sizeof(struct mp_welcome) == 2144, "wire layout");
_Static_assert(sizeof(struct mp_events) == 112, "wire layout");

/* The first tier that suits a process with this many threads, and has a small enough ring. */
static inline const struct mp_tier *mp_tier_for(const struct mp_tier tiers[MP_MAX_TIERS],
                                                uint32_t threads, uint32_t most_ring_pages)
{
    const struct mp_tier *tier = tiers;
    while (tier < &tiers[MP_MAX_TIERS - 1] &&
           (threads > tier->up_to_threads || tier->ring_pages > most_ring_pages))
        tier++;
    return tier;
}

/* Adjusts an event's attributes to the tier. Both sides do this before they open it. */
static inline void mp_event_fit(struct mp_event *event, const struct mp_tier *tier,
                                uint32_t page_bytes, int paused)
{
    if (event->attr.sample_stack_user > tier->stack_bytes)
        event->attr.sample_stack_user = tier->stack_bytes;
    if (tier->follows_frames)
        event->attr.sample_max_stack = 0; /* the kernel's own limit */
    event->attr.watermark = 1;
    /* Waking is most of what a sample costs the collector, so a ring with room to spare wakes it
     * later. But the other stacks of a call chain must be read before they change. */
    uint32_t ring_bytes = tier->ring_pages * page_bytes;
    bool has_spare = tier->slack_bytes < ring_bytes / 4 * 3 && !tier->follows_frames;
    uint32_t spare_bytes = has_spare ? ring_bytes - tier->slack_bytes : ring_bytes / 4;
    event->attr.wakeup_watermark = spare_bytes < ring_bytes / 2 ? spare_bytes : ring_bytes / 2;
    event->attr.disabled = paused && event->role != MP_ROLE_SIDEBAND;
}
