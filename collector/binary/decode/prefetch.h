/* prefetch.h: tells a software prefetch from the loads among which IBS reports it. */
#ifndef MP_PREFETCH_H
#define MP_PREFETCH_H

#include "binary/snapshot.h"

/* False too if the instruction at this run-time address cannot be read. */
bool mp_is_prefetch(const struct mp_snapshot *snapshot, uint64_t ip);

#endif
