/* unwind.h: a call stack from a sample's registers and stack copy, without frame pointers. */
#ifndef MP_UNWIND_H
#define MP_UNWIND_H

#include "binary/snapshot.h"

/* Stores run-time addresses, innermost first, and returns how many (at least one). The first is
 * the sampled IP; each later one lies inside its call instruction (the return address less one).
 * *complete tells whether the thread's first frame was reached. */
size_t mp_unwind(const struct mp_snapshot *snapshot, uint64_t *addresses, size_t capacity,
                 bool *complete);

#endif
