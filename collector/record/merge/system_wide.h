/* system_wide.h: the records of all CPUs, put into time order and routed to their processes.
 * Their parcels belong to no stream. Use from the tracker's thread. */
#ifndef MP_SYSTEM_WIDE_H
#define MP_SYSTEM_WIDE_H

#include "record/merge/ordered_events.h"

struct mp_machine_merge;

/* Starts from a snapshot of all processes, their threads and their mappings. */
struct mp_machine_merge *mp_machine_merge_open(struct mp_merge_context *context);
/* Takes over the parcel. */
void mp_machine_merge_add(struct mp_machine_merge *merge, struct mp_parcel *parcel);
/* Applies the records from before the context's clock. */
void mp_machine_merge_advance(struct mp_machine_merge *merge);
void mp_machine_merge_close(struct mp_machine_merge *merge);

#endif
