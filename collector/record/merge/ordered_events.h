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

struct mp_timeline;

/* Takes over the parcel, here and below. */
struct mp_timeline *mp_timeline_open(struct mp_merge_context *context, struct mp_parcel *begin);
void mp_timeline_add(struct mp_timeline *timeline, struct mp_parcel *parcel);
const struct mp_stream_start *mp_timeline_start(const struct mp_timeline *timeline);

/* What a stream needs to know of the one that started it. All zero where there is none. */
struct mp_ancestor {
    uint32_t row;
    int32_t pid;
    struct mp_usage usage;
};

/* Creates the process, once its parent is known. Consumes bequest, which may be NULL. */
void mp_timeline_begin(struct mp_timeline *timeline, const struct mp_ancestor *parent,
                       struct mp_bequest *bequest);
uint32_t mp_timeline_row(const struct mp_timeline *timeline); /* 0 until then */
struct mp_ancestor mp_timeline_as_ancestor(const struct mp_timeline *timeline);

enum mp_timeline_state { MP_TIMELINE_OPEN, MP_TIMELINE_GARBLED, MP_TIMELINE_ENDED };
/* Applies the records up to the watermark; after the END parcel, all of them. GARBLED is returned
 * once, and later records are discarded. */
enum mp_timeline_state mp_timeline_advance(struct mp_timeline *timeline);
void mp_timeline_close(struct mp_timeline *timeline);

#endif
