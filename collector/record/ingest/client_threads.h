/* client_threads.h: opens, switches and closes the perf rings of one client's threads. Those for
 * which there is no room wait for a ring to become free. Thread ids are those that the client sees.
 * Hold the collector's lock. */
#pragma once

#include "record/ingest/client.h"

/* Answers a new thread that has sent its events, and waits. Takes or closes the descriptors. */
void mp_threads_receive(struct mp_client *client, const struct mp_events *message,
                        struct mp_descriptors *received);
/* The same for the thread that writes this record ring, and could not open its own events. */
void mp_threads_open_for(struct mp_client *client, struct mp_ring *record_ring);
/* Answers that thread if it has asked for a signal with each sample, or for no more of them. */
void mp_threads_switch_signal(struct mp_client *client, struct mp_ring *record_ring);
/* For a thread of the stream transport, which keeps its rings to itself. */
void mp_threads_add_remote(struct mp_client *client, const struct mp_events *message);
void mp_threads_open_all(struct mp_client *client);
/* Gives busy waiting threads the rings of idle ones. Reads each waiting thread's CPU time, so call
 * it only periodically. */
void mp_threads_favour_busy(struct mp_client *client);

void mp_threads_drain(struct mp_client *client);
/* Drains the perf records of one message of the stream transport. */
void mp_threads_read_batch(struct mp_client *client, const struct mp_records_header *batch,
                           const uint8_t *bytes, size_t size);
void mp_threads_close_all(struct mp_client *client);
