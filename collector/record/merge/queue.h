/* queue.h: the records of one ring that wait for their turn, and a heap of such queues by time. Use
 * from the merge thread. */
#pragma once

#include "record/merge/chunk.h"
#include "record/track/replay.h"

struct mp_queue {
    GQueue chunks;
    size_t offset;        /* of the next record, from the start of the first chunk */
    size_t prefetched_to; /* in the first chunk */
    uint64_t next_ns;     /* no later than that record's time */
    uint64_t last_ns;     /* the latest time of those that were applied */
    int32_t owner;
    bool is_perf;
    struct mp_replay replay; /* hook records only */
};

/* How to read one stream's stamps in this round. */
struct mp_stamps {
    struct mp_clock clock; /* converts those of hook records, even if they are nanoseconds */
    bool is_remote;
};

static inline const struct mp_record *mp_record_at(const struct mp_chunk *chunk, size_t offset)
{
    return (const struct mp_record *)(chunk->data + offset);
}

/* Whether a record that is not a short one has a possible size. room is what its chunk has left. */
static inline bool mp_record_fits(const struct mp_record *record, size_t room)
{
    size_t bytes = record->words * sizeof(uint64_t);
    return bytes <= room && bytes >= (record->type == MP_RECORD_PADDING ? 1 : sizeof *record);
}

/* Stamps are capped at the time of the drain, so that a wrong one cannot hold a queue back for
 * ever. A remote stream may have another clock, so it gets no cap. */
static inline uint64_t mp_chunk_latest_ns(const struct mp_stamps *stamps,
                                          const struct mp_chunk *chunk)
{
    return stamps->is_remote ? UINT64_MAX - 1 : chunk->time_ns;
}

static inline uint64_t mp_record_ns(const struct mp_stamps *stamps, const struct mp_queue *queue,
                                    const struct mp_chunk *chunk, const struct mp_record *record)
{
    uint64_t time_ns =
        queue->is_perf ? record->stamp : mp_clock_to_ns(&stamps->clock, record->stamp);
    return MIN(time_ns, mp_chunk_latest_ns(stamps, chunk));
}

/* The heap is an array of queues with the earliest first. Call this when the first queue's time has
 * grown. */
void mp_queues_reorder_first(GPtrArray *heap);
void mp_queues_remove_first(GPtrArray *heap);
/* The time of the second earliest queue; UINT64_MAX if there is none. */
uint64_t mp_queues_second_ns(const GPtrArray *heap);
