/* batch.h: takes the waiting records of many busy threads together, so that all cores can share
 * their replay. It reads each ring, sorts each slice of time and updates each shard of the block
 * map in parallel; see block_batch.h. Use from the merge thread. */
#pragma once

#include "record/merge/queue.h"

struct mp_batch;

struct mp_batch *mp_batch_open(void);
void mp_batch_close(struct mp_batch *batch); /* accepts NULL */

/* Whether the queues hold enough to repay the work, and the process is in a state that allows it.
 */
bool mp_batch_suits(const struct mp_tracked_process *process, const GPtrArray *queues);

/* Applies a record that the batch could not. False for corrupt data. */
typedef bool mp_batch_fallback(void *context, struct mp_queue *queue,
                               const struct mp_record *record, uint64_t time_ns);

struct mp_batch_request {
    struct mp_tracked_process *process;
    const GPtrArray *queues;
    const struct mp_stamps *stamps;
    uint64_t until_ns;
    mp_batch_fallback *apply;
    void *context;
};

/* Applies the records up to until_ns, and moves each queue's offset past them, and so perhaps past
 * whole chunks. Applies none if some need the plain order, as a fork does. False for corrupt data.
 */
bool mp_batch_run(struct mp_batch *batch, const struct mp_batch_request *request);
