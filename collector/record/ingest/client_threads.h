/* client_threads.h: opens, switches and closes the perf rings of one client's threads. Thread ids
 * are those that the client sees. Hold the collector's lock. */
#pragma once

#include "record/ingest/client.h"

/* Takes over the ring, and closes any that its thread had before. */
void mp_threads_add(struct mp_client *client, struct mp_perf_ring *ring);
/* For a thread of the stream transport, which keeps its rings to itself. */
void mp_threads_add_remote(struct mp_client *client, const struct mp_events *message);
/* The largest ring size that the client's next thread may have; NULL if it has too many threads. */
const struct mp_tier *mp_threads_next_tier(const struct mp_client *client);
/* For a thread that cannot open its own events. One that has ended already counts as unsampled
 * only if it asked. */
void mp_threads_open(struct mp_client *client, pid_t tid, bool asked);
void mp_threads_open_all(struct mp_client *client);

enum mp_opening {
    MP_OPENING_DONE,
    MP_OPENING_NO_MEMORY,
    MP_OPENING_NO_DESCRIPTOR,
    MP_OPENING_GONE,
    MP_OPENING_REFUSED
};

/* Whether the failure may go away when another thread ends. */
static inline bool mp_opening_lacks_room(enum mp_opening opening)
{
    return opening == MP_OPENING_NO_MEMORY || opening == MP_OPENING_NO_DESCRIPTOR;
}

/* For a thread without a ring. A failure is neither counted nor remembered. */
enum mp_opening mp_threads_try_open(struct mp_client *client, pid_t tid, pid_t outer_tid);
/* Closes the ring of a thread that has one, and puts the thread on the waiting list.
 * shortage is what another thread needs its ring for. */
void mp_threads_withdraw(struct mp_client *client, pid_t tid, enum mp_opening shortage);

void mp_threads_drain(struct mp_client *client);
/* Drains the perf records of one message of the stream transport. */
void mp_threads_read_batch(struct mp_client *client, const struct mp_records_header *batch,
                           const uint8_t *bytes, size_t size);
void mp_threads_close_all(struct mp_client *client);
