/* system_wide.h: the records of all CPUs, put into time order and routed to their processes.
 * Their chunks belong to no stream. Use from the merge thread. */
#pragma once

#include "record/merge/ordered_events.h"

struct mp_system_wide_merge;

/* Starts from a snapshot of all processes, their threads and their mappings. */
struct mp_system_wide_merge *mp_system_wide_merge_open(struct mp_merge_context *context);
/* Takes over the chunk. */
void mp_system_wide_merge_add(struct mp_system_wide_merge *merge, struct mp_chunk *chunk);
/* Applies the records from before the context's clock. */
void mp_system_wide_merge_advance(struct mp_system_wide_merge *merge);
void mp_system_wide_merge_close(struct mp_system_wide_merge *merge);
