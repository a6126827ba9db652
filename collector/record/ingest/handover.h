/* handover.h: answers a thread that has just started, and waits for its perf ring. Hold the
 * collector's lock. */
#pragma once

#include "record/ingest/client.h"

/* For a thread that has sent its events. Takes or closes the descriptors. */
void mp_handover_receive(struct mp_client *client, const struct mp_events *message,
                         struct mp_descriptors *received);
/* For the thread that writes this record ring, and could not open its own events. */
void mp_handover_open_for(struct mp_client *client, struct mp_ring *record_ring);
