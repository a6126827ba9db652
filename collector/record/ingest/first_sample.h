/* first_sample.h: gives a short-lived thread its fair chance of a timer sample.
 *
 * A timer first fires after a whole period, so a thread that ends sooner is never sampled. The
 * kernel cannot start it at another phase, and a one-shot timer (PERF_EVENT_IOC_REFRESH) hangs some
 * kernels. So a new thread starts with a random shorter period. Its first sample stands for the
 * whole first period, later ones are thinned to the usual rate, and soon it gets the usual period.
 * That costs interrupts, so it begins only once a few threads have proved brief.
 *
 * The period cannot be very short, so the first moments after its start get no sample of their own.
 * A thread that opens its own timer therefore chooses the period itself, and those moments pass
 * while the library sets it up. Hold the collector's lock. */
#pragma once

#include "record/source/perf_record.h"

struct mp_collector;
struct mp_perf_ring;

/* For one ring. All zero for one that has had the usual period from the start. */
struct mp_first_sample {
    size_t event;
    uint64_t period_ns, usual_ns; /* the first is 0 again once no early sample can be left */
    uint64_t origin_ns;           /* of the thread's CPU time */
    uint64_t credit_ns;           /* towards the next sample that is kept */
    uint64_t ended_ns;            /* on the records' clock */
    bool drops_first, is_over;
};

/* For the control page. */
uint64_t mp_first_sample_least_period_ns(const struct mp_collector *collector);
/* is_likely_brief: its siblings ended before they could have filled a ring. */
void mp_first_sample_begin(const struct mp_collector *collector, struct mp_perf_ring *ring,
                           bool is_likely_brief);
/* Call for each sample in turn. False for one to drop. */
bool mp_first_sample_keeps(struct mp_first_sample *state, size_t event,
                           const struct mp_perf_record *record);
/* How many of these lost records would have been kept. */
uint64_t mp_first_sample_discount(const struct mp_first_sample *state, uint64_t lost);
/* Call after each drain. Restores the usual period when it is time. */
void mp_first_sample_advance(struct mp_perf_ring *ring);
/* For the ring of a thread that has ended. */
void mp_first_sample_note_end(struct mp_collector *collector, const struct mp_perf_ring *ring);
