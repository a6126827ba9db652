/* skid.h: the call stack of a load or store that the hardware sampled. The interrupt, which copies
 * the stack, comes some instructions later (the skid), when the thread may have called or returned.
 * It keeps no state. Call it from the thread that uses the snapshot's images. */
#pragma once

#include "binary/snapshot.h"

struct mp_skid {
    uint64_t access_ip;
    uint64_t interrupt_ip; /* 0 where not known */
    /* PEBS saves the registers just after the access. With IBS they are the interrupt's. In both
     * cases the kernel puts access_ip among them. */
    bool has_access_registers;
};

/* As mp_unwind. Where the callers of the access cannot be told, the stack is cut. */
size_t mp_skid_unwind(const struct mp_snapshot *snapshot, const struct mp_skid *skid,
                      uint64_t *addresses, size_t capacity, bool *complete);

/* Turns the interrupt's stack, in the form that mp_unwind gives, into that of the access, and
 * returns the new count. Clears *complete if it cuts the stack. */
size_t mp_skid_rewind(const struct mp_snapshot *snapshot, uint64_t access_ip, uint64_t *addresses,
                      size_t count, size_t capacity, bool *complete);
