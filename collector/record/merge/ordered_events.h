/* ordered_events.h: one stream's records, from all its threads, put into time order and applied.
 *
 * Streams are merged apart, as only fork ties one process to another. So a stopped process holds up
 * no other, and the capture's time stamps give the one order across them all. Use from the merge
 * thread. */
#pragma once

#include "record/merge/batch.h"
#include "record/merge/cpu_time.h"
#include "record/merge/forks.h"

/* What all streams share. */
struct mp_merge_context {
    struct mp_tracker *tracker;
    struct mp_writer *writer;
    const struct mp_plan *plan;
    GHashTable *forks;
    struct mp_cpu_time cpu_time;
    struct mp_clock clock;
    struct mp_batch *batch; /* NULL until it is needed */
    bool paused;
    bool shares_replay;    /* the merge is behind, and has the cores for batches */
    size_t consumed_bytes; /* of chunks freed; the merger resets it */
};

struct mp_ordered_events;

/* Takes over the chunk, here and below. */
struct mp_ordered_events *mp_ordered_events_open(struct mp_merge_context *context,
                                                 struct mp_chunk *begin);
void mp_ordered_events_add(struct mp_ordered_events *events, struct mp_chunk *chunk);
const struct mp_stream_start *mp_ordered_events_start(const struct mp_ordered_events *events);

/* What a stream needs to know of the one that started it. All zero where there is none. */
struct mp_ancestor {
    uint32_t row;
    int32_t pid;
    struct mp_usage usage;
};

/* Creates the process, once its parent is known. Takes over snapshot, which may be NULL. */
void mp_ordered_events_begin(struct mp_ordered_events *events, const struct mp_ancestor *parent,
                             struct mp_fork_snapshot *snapshot);
/* Its row is 0 until then. */
struct mp_ancestor mp_ordered_events_as_ancestor(const struct mp_ordered_events *events);

enum mp_ordered_events_state {
    MP_ORDERED_EVENTS_OPEN,
    MP_ORDERED_EVENTS_CORRUPT,
    MP_ORDERED_EVENTS_ENDED
};
/* Applies the records up to the time before which no more can arrive; after the END chunk, all of
 * them. CORRUPT is returned once, and later records are discarded. */
enum mp_ordered_events_state mp_ordered_events_advance(struct mp_ordered_events *events);
void mp_ordered_events_close(struct mp_ordered_events *events);
