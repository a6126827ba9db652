/* merger.h: the thread that turns rounds of drained records into a capture. It owns the tracker,
 * and is the only caller of the writer's single-threaded functions. */
#pragma once

#include "record/merge/chunk.h"

struct mp_merger;

/* max_memory_bytes is 0 for no limit. */
struct mp_merger *mp_merger_open(struct mp_writer *writer, const struct mp_plan *plan,
                                 uint64_t max_memory_bytes);
/* Works off what is queued first. Every stream must have had its END. total is the CPU time that
 * the kernel counted for the recording, or zero. */
void mp_merger_close(struct mp_merger *merger, const struct mp_usage *total);

/* The rest may be called from any thread. */

/* Takes over the round. */
void mp_merger_submit(struct mp_merger *merger, struct mp_round *round);
/* Whether so much is queued that draining should leave records in their rings for now. */
bool mp_merger_is_congested(struct mp_merger *merger);
bool mp_merger_is_idle(struct mp_merger *merger);
/* The number of a stream that turned out to be corrupt, or 0. */
uint32_t mp_merger_next_rejected(struct mp_merger *merger);
/* Waits for the merge to reach this point, and switches to a new capture there. */
bool mp_merger_rotate(struct mp_merger *merger, const char *path, struct mp_error *err);
