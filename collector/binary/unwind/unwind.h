/* unwind.h: the call stack of a sample, from its registers and its copy of the stack. Code with CFI
 * needs no frame pointers. Call it from the thread that uses the snapshot's images. */
#pragma once

#include "binary/snapshot.h"

/* Stores run-time addresses, innermost first, and returns how many (at least one). The first is
 * the sampled IP; each later one lies inside its call instruction (the return address less one).
 * *complete tells whether the thread's first frame was reached. */
size_t mp_unwind(const struct mp_snapshot *snapshot, uint64_t *addresses, size_t capacity,
                 bool *complete);

/* Whether one of those addresses is in the code that a signal handler returns to. */
bool mp_is_signal_frame(const struct mp_snapshot *snapshot, uint64_t address);
