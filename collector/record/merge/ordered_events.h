/* ordered_events.h: one stream's records, from all its threads, put into time order and applied.
 *
 * Streams are merged apart, as only fork ties one process to another. So a stopped process holds up
 * no other, and the capture's time stamps give the one order across them all. */
#ifndef MP_ORDERED_EVENTS_H
#define MP_ORDERED_EVENTS_H

#include "record/merge/chunk.h"
#include "record/merge/cpu_time.h"
#include "record/merge/forks.h"

/* What all timelines share. */
struct mp_merge_context {
    struct mp_tracker *tracker;
    struct mp_writer *writer;
    const struct mp_plan *plan;
    struct mp_forks *forks;
    struct mp_cpu_time cpu_time;
    struct mp_clock clock;
    bool paused;
    size_t consumed_bytes; /* of parcels freed; the merger resets it */
};

struct mp_ordered_events;

/* Takes over the parcel, here and below. */
struct mp_ordered_events *mp_ordered_events_open(struct mp_merge_context *context,
                                                 struct mp_chunk *begin);
void mp_ordered_events_add(struct mp_ordered_events *timeline, struct mp_chunk *parcel);
const struct mp_stream_start *mp_ordered_events_start(const struct mp_ordered_events *timeline);

/* What a stream needs to know of the one that started it. All zero where there is none. */
struct mp_ancestor {
    uint32_t row;
    int32_t pid;
    struct mp_usage usage;
};

/* Creates the process, once its parent is known. Consumes bequest, which may be NULL. */
void mp_ordered_events_begin(struct mp_ordered_events *timeline, const struct mp_ancestor *parent,
                             struct mp_fork_snapshot *bequest);
uint32_t mp_ordered_events_row(const struct mp_ordered_events *timeline); /* 0 until then */
struct mp_ancestor mp_ordered_events_as_ancestor(const struct mp_ordered_events *timeline);

enum mp_ordered_events_state {
    MP_ORDERED_EVENTS_OPEN,
    MP_ORDERED_EVENTS_GARBLED,
    MP_ORDERED_EVENTS_ENDED
};
/* Applies the records up to the watermark; after the END parcel, all of them. GARBLED is returned
 * once, and later records are discarded. */
enum mp_ordered_events_state mp_ordered_events_advance(struct mp_ordered_events *timeline);
void mp_ordered_events_close(struct mp_ordered_events *timeline);

#endif
