/* perf_drain.h: reads a perf ring, counts its losses, and copies the records that the merge needs
 * into chunks. client is NULL for a CPU's ring. Hold the collector's lock. */
#pragma once

#include "record/ingest/client.h"

/* Rejects the client if the ring is corrupt. */
void mp_perf_drain(struct mp_collector *collector, struct mp_client *client,
                   struct mp_perf_ring *ring);
/* Also frees the ring. */
void mp_perf_drain_and_close(struct mp_collector *collector, struct mp_client *client,
                             struct mp_perf_ring *ring);
/* For records that came by the stream transport. False if they are corrupt. */
bool mp_perf_drain_copy(struct mp_client *client, struct mp_perf_ring *ring, const uint8_t *bytes,
                        size_t size);
