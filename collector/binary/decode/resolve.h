/* resolve.h: from a timer or signal sample to the access that the thread was waiting on.
 *
 * The sample is at the instruction after the access. predecessor.h lists what may have run last,
 * backward_slice.h recovers the registers before each candidate, and effective_address.h finds its
 * address. The candidates must agree, but for those that retrace.h rules out.
 * Keeps no state. Use an image from one thread at a time. */
#pragma once

#include "binary/snapshot.h"
#include "util/access.h"

struct mp_resolved {
    struct mp_access access;
    /* The run-time address of the accessing instruction, where that is known and lies in the
     * sampled function; otherwise the sampled IP. */
    uint64_t instruction;
    /* A later address of the same instruction, against which to check an inexact one; or 0. */
    uint64_t witness;
    bool after_system_call; /* with `signal`, such a sample is system time */
};

void mp_resolve(const struct mp_snapshot *snapshot, struct mp_resolved *resolved);

/* For sources that name the accessing instruction and its address themselves: fills in what
 * *access lacks of size, direction, lock prefix, base register and displacement. Needs no
 * registers. Leaves *access alone if the instruction cannot be read or has no memory operand. */
void mp_describe_access(const struct mp_snapshot *snapshot, uint64_t instruction,
                        struct mp_access *access);
/* What the access at a run-time address is part of, and where the snapshot's registers take it. */
struct mp_access_shape mp_find_shape(const struct mp_snapshot *snapshot, uint64_t instruction);
/* Whether the instruction at a run-time address is a software prefetch, which some hardware reports
 * as a load. False too if it cannot be read. */
bool mp_is_prefetch(const struct mp_snapshot *snapshot, uint64_t ip);
