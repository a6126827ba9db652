/* chunk.h: what ingest hands to the merge thread, which then owns it. A stream is one program
 * image, known by a number that the collector assigned. Its chunks begin with one BEGIN and end
 * with one END. */
#pragma once

#include "memprof_records.h"
#include "memprof_shared_memory.h"
#include "record/track/tracker.h"
#include "util/clock.h"

#include <glib.h>

enum { MP_WHOLE_MACHINE = 0 }; /* in place of a stream, for perf records of any process */

enum mp_chunk_kind {
    MP_CHUNK_BEGIN,    /* mp_stream_start */
    MP_CHUNK_RECORDS,  /* whole hook records, unchecked; owner is the ring's index */
    MP_CHUNK_PERF,     /* mp_wrapped_perf records; owner tells the rings apart */
    MP_CHUNK_THREAD,   /* a thread that the collector found: its name; owner is its id */
    MP_CHUNK_PROGRESS, /* mp_progress_report, with the stream transport */
    MP_CHUNK_USAGE,    /* mp_usage */
    MP_CHUNK_END,      /* owner is 1 if the stream was ended as corrupt */
};

struct mp_chunk {
    enum mp_chunk_kind kind;
    uint32_t stream;
    int32_t owner;
    uint64_t time_ns; /* when it was drained */
    size_t bytes;
    _Alignas(8) uint8_t data[];
};

/* Free it with g_free. */
static inline struct mp_chunk *mp_chunk_new(enum mp_chunk_kind kind, uint32_t stream, int32_t owner,
                                            size_t bytes)
{
    struct mp_chunk *chunk = g_malloc(sizeof *chunk + bytes);
    *chunk = (struct mp_chunk){.kind = kind, .stream = stream, .owner = owner, .bytes = bytes};
    return chunk;
}

struct mp_lineage {
    uint32_t parent_stream, generation;
};

/* The merge takes over the handles, the listing and the mapping of the shared memory's header. */
struct mp_stream_start {
    struct mp_hello hello;
    uint64_t arrived_ns;
    struct mp_lineage lineage;
    struct mp_credentials owner;
    struct mp_process_handles handles;
    struct mp_shared_memory *shared; /* NULL with the stream transport, and without the library */
    char *listing;                   /* the mappings of a process without the library, or NULL */
};

/* Gives a perf record the shape of a hook record, so that one merge serves both. */
struct mp_wrapped_perf {
    struct mp_record header; /* stamp: nanoseconds; argument: the index of the event in the plan */
    int32_t tid;             /* the thread described, by the id that its own process sees */
    uint32_t per_cpu;        /* the index is into cpu_events */
    uint8_t record[];
};

/* Returns the event that wrote the record, or NULL if the record is corrupt. */
static inline const struct mp_event *mp_wrapped_perf_parse(const struct mp_wrapped_perf *wrapped,
                                                           const struct mp_plan *plan,
                                                           struct mp_perf_record *record)
{
    const struct mp_event *event =
        &(wrapped->per_cpu ? plan->cpu_events : plan->thread_events)[wrapped->header.argument];
    size_t bytes = wrapped->header.words * sizeof(uint64_t) - sizeof *wrapped;
    return mp_perf_parse(&event->attr, wrapped->record, bytes, record) ? event : NULL;
}

/* All that one pass over the rings found. */
struct mp_round {
    GPtrArray *chunks;
    struct mp_clock clock; /* every record published before clock.latest is here or came earlier */
    bool paused;
    size_t bytes;
};
