#include "record/ingest/handover.h"

#include "record/ingest/client_threads.h"
#include "record/merge/misses.h"
#include "util/futex.h"

#include <errno.h>

/* False if the thread has stopped waiting. */
static bool answer(struct mp_ring *record_ring, pid_t tid, enum mp_perf_ring_answer what)
{
    uint32_t expected = (uint32_t)tid;
    if (!atomic_compare_exchange_strong(&record_ring->awaits_perf_ring, &expected, what))
        return false;
    mp_futex_wake(&record_ring->awaits_perf_ring);
    return true;
}

void mp_handover_receive(struct mp_client *client, const struct mp_events *message,
                         struct mp_descriptors *received)
{
    struct mp_ring *record_ring = mp_client_record_ring(client, message->ring_index);
    if (!record_ring)
        return;
    const struct mp_tier *tier = mp_threads_next_tier(client);
    bool fits = tier && message->ring_pages <= tier->ring_pages;
    struct mp_perf_ring *ring =
        fits ? mp_perf_ring_receive(client->collector, message, received) : NULL;
    bool lacks_memory = !ring && (!fits || errno == EPERM);
    mp_descriptors_close(received);
    if (lacks_memory && message->ring_pages > client->tiers[MP_MAX_TIERS - 1].ring_pages &&
        answer(record_ring, message->tid, MP_PERF_RING_TOO_LARGE))
        return;
    if (ring) {
        /* Sampling may have been switched since the thread looked. */
        mp_perf_ring_set_enabled(ring, mp_client_is_sampling(client));
        mp_threads_add(client, ring);
    } else {
        mp_threads_open(client, message->tid, true);
    }
    /* A thread that went on without its ring has lost samples, and the kernel counted none. */
    if (!answer(record_ring, message->tid, MP_PERF_RING_SETTLED) &&
        (ring ? mp_perf_ring_sample_was_due(ring)
              : g_hash_table_contains(client->perf_rings, GINT_TO_POINTER(message->tid))))
        mp_misses_count_threads(client->collector->writer, 1, 1U << MP_MISS_LATE);
}

void mp_handover_open_for(struct mp_client *client, struct mp_ring *record_ring)
{
    pid_t tid = atomic_exchange(&record_ring->needs_events, 0);
    mp_threads_open(client, tid, true);
    answer(record_ring, tid, MP_PERF_RING_SETTLED);
}
