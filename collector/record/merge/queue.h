/* queue.h: the records of one ring that wait for their turn, and a heap of such queues by time. Use
 * from the merge thread. */
#pragma once

#include "record/merge/chunk.h"
#include "record/track/replay.h"

struct mp_queue {
    GQueue chunks;
    size_t offset;    /* of the next record in the first chunk */
    uint64_t next_ns; /* no later than that record's time */
    uint64_t last_ns; /* the latest time of those that were applied */
    int32_t owner;
    bool is_perf;
    struct mp_replay replay; /* hook records only */
};

/* The heap is an array of queues with the earliest first. Call this when the first queue's time has
 * grown. */
void mp_queues_reorder_first(GPtrArray *heap);
void mp_queues_remove_first(GPtrArray *heap);
/* The time of the second earliest queue; UINT64_MAX if there is none. */
uint64_t mp_queues_second_ns(const GPtrArray *heap);
