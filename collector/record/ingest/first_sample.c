#include "record/ingest/first_sample.h"

#include "record/ingest/perf_ring.h"

#include <sys/ioctl.h>

enum {
    /* A life beyond this many periods loses under a tenth of its samples by rounding down. */
    BRIEF_PERIODS = 8,
    ENOUGH_BRIEF_THREADS = 4,
};

static bool find_timer(const struct mp_perf_ring *ring, size_t *event)
{
    for (*event = 0; mp_perf_ring_is_mapped(ring) && *event < ring->event_count; ++*event) {
        if (mp_event_is_timer(&ring->events[*event]))
            return true;
    }
    return false;
}

/* Reads the thread's CPU time from its timer. */
static bool read_cpu_time(const struct mp_perf_ring *ring, size_t timer, uint64_t *cpu_ns)
{
    struct mp_event_counts counts;
    bool was_read = mp_perf_ring_read_counts(ring, timer, &counts);
    *cpu_ns = counts.value;
    return was_read;
}

uint64_t mp_first_sample_least_period_ns(const struct mp_collector *collector)
{
    return collector->brief_threads < ENOUGH_BRIEF_THREADS ? 0 : collector->plan->least_period_ns;
}

/* For a timer that we opened. */
static bool shorten_period(const struct mp_perf_ring *ring, struct mp_first_period_limits limits,
                           struct mp_first_sample *state)
{
    if (ring->has_inner_ids || !limits.least_ns ||
        !read_cpu_time(ring, state->event, &state->origin_ns))
        return false;
    state->period_ns = mp_first_period_ns(&ring->events[state->event], limits, g_random_int());
    return ioctl(ring->fds[state->event], PERF_EVENT_IOC_PERIOD, &state->period_ns) == 0;
}

/* A sample at the shortest period stands for all the time before it. The part of that which the
 * thread has spent by now was the library's set-up, and must not be charged to the program. */
static bool stands_for_set_up(const struct mp_perf_ring *ring, struct mp_first_period_limits limits,
                              const struct mp_first_sample *state)
{
    uint64_t set_up_ns;
    return state->period_ns <= mp_first_period_ns(&ring->events[state->event], limits, 0) &&
           read_cpu_time(ring, state->event, &set_up_ns) &&
           g_random_double() * (double)state->period_ns < (double)set_up_ns;
}

void mp_first_sample_begin(const struct mp_collector *collector, struct mp_perf_ring *ring,
                           bool is_likely_brief)
{
    const struct mp_first_period_limits limits = {mp_first_sample_least_period_ns(collector),
                                                  ring->buffers[0].data_bytes, ring->stack_bytes,
                                                  is_likely_brief};
    struct mp_first_sample state = {.period_ns = ring->own_first_period_ns};
    if (!find_timer(ring, &state.event) ||
        !(state.period_ns || shorten_period(ring, limits, &state)))
        return;
    state.usual_ns = ring->events[state.event].attr.sample_period;
    if (state.period_ns >= state.usual_ns)
        return;
    state.drops_first = ring->own_first_period_ns && stands_for_set_up(ring, limits, &state);
    state.credit_ns = (uint64_t)(g_random_double() * (double)state.usual_ns);
    ring->first_sample = state;
}

bool mp_first_sample_keeps(struct mp_first_sample *state, size_t event,
                           const struct mp_perf_record *record)
{
    if (!state->period_ns || event != state->event)
        return true;
    if (state->ended_ns && record->time_ns > state->ended_ns) {
        state->period_ns = 0;
        return true;
    }
    /* Use the timer's count, not the number of samples: it gives none while in the kernel. */
    uint64_t age_ns = record->sample.count - state->origin_ns;
    state->is_over |= age_ns > BRIEF_PERIODS * state->usual_ns;
    bool is_first = age_ns < state->period_ns * 3 / 2;
    if (is_first || age_ns <= state->usual_ns)
        return is_first && !state->drops_first;
    state->credit_ns += state->period_ns;
    bool is_due = state->credit_ns >= state->usual_ns;
    state->credit_ns %= state->usual_ns;
    return is_due;
}

uint64_t mp_first_sample_discount(const struct mp_first_sample *state, uint64_t lost)
{
    if (!state->period_ns)
        return lost;
    return (uint64_t)((double)lost * (double)state->period_ns / (double)state->usual_ns +
                      g_random_double());
}

void mp_first_sample_advance(struct mp_perf_ring *ring)
{
    struct mp_first_sample *state = &ring->first_sample;
    if (state->is_over && !state->ended_ns &&
        ioctl(ring->fds[state->event], PERF_EVENT_IOC_PERIOD, &state->usual_ns) == 0)
        state->ended_ns = mp_now_ns();
}

void mp_first_sample_note_end(struct mp_collector *collector, const struct mp_perf_ring *ring)
{
    size_t event;
    uint64_t cpu_ns;
    if (collector->brief_threads < ENOUGH_BRIEF_THREADS && find_timer(ring, &event) &&
        read_cpu_time(ring, event, &cpu_ns))
        collector->brief_threads += cpu_ns < BRIEF_PERIODS * ring->events[event].attr.sample_period;
}
