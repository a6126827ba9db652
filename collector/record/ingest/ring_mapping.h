/* ring_mapping.h: the collector's mapping of one client's record rings.
 *
 * The shared memory has room for every thread that the process may ever have, which is gigabytes.
 * Only the rings in use are mapped, so that the collector fits under a limit on address space. Use
 * from one thread at a time. */
#pragma once

#include "memprof_shared_memory.h"

struct mp_ring_mapping {
    uint8_t *start; /* NULL for a client without shared memory */
    uint32_t mapped, limit;
};

/* Checks that the client's descriptor is sealed shared memory, and maps its first ring. Returns the
 * header, a mapping of MP_SHARED_HEADER_BYTES that the caller owns. NULL with errno set; ENOMEM is
 * our own limit, and anything else the client's fault. */
struct mp_shared_memory *mp_ring_mapping_open(struct mp_ring_mapping *mapping, int fd);
/* Maps the first count rings, which may move all of them. count is at most the limit. */
bool mp_ring_mapping_reach(struct mp_ring_mapping *mapping, uint32_t count);
void mp_ring_mapping_close(struct mp_ring_mapping *mapping);

static inline struct mp_ring *mp_ring_mapping_at(const struct mp_ring_mapping *mapping,
                                                 uint32_t index)
{
    return (struct mp_ring *)(mapping->start + (uint64_t)index * MP_RING_STRIDE);
}
