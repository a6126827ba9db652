#include "record/ingest/first_sample.h"

#include "record/ingest/perf_ring.h"

#include <sys/ioctl.h>

enum {
    /* A life beyond this many periods loses under a tenth of its samples by rounding down. */
    BRIEF_PERIODS = 8,
    ENOUGH_BRIEF_THREADS = 4,
    MOST_SPEED_UP = 8,
};

/* Reads the thread's CPU time from its timer. False for a ring without one. */
static bool read_timer(const struct mp_perf_ring *ring, size_t *event, uint64_t *cpu_ns)
{
    for (*event = 0; mp_perf_ring_is_mapped(ring) && *event < ring->event_count; ++*event) {
        struct mp_event_counts counts;
        if ((ring->events[*event].attr.sample_type & PERF_SAMPLE_READ) &&
            mp_perf_ring_read_counts(ring, *event, &counts)) {
            *cpu_ns = counts.value;
            return true;
        }
    }
    return false;
}

/* The shortest period at which the ring still outlasts a busy collector. */
static uint64_t safe_period_ns(const struct mp_perf_ring *ring, size_t event)
{
    uint64_t sample_bytes = MIN(ring->stack_bytes, ring->events[event].attr.sample_stack_user);
    return MP_MILLISECONDS(MP_RING_HOLDS_MS) * sample_bytes / ring->buffers[0].data_bytes;
}

void mp_first_sample_begin(const struct mp_collector *collector, struct mp_perf_ring *ring,
                           bool is_likely_brief)
{
    struct mp_first_sample state = {0};
    if (collector->brief_threads < ENOUGH_BRIEF_THREADS ||
        !read_timer(ring, &state.event, &state.origin_ns))
        return;
    state.usual_ns = ring->events[state.event].attr.sample_period;
    uint64_t least_ns = MAX(state.usual_ns / MOST_SPEED_UP, collector->plan->least_period_ns);
    if (!is_likely_brief)
        least_ns = MAX(least_ns, safe_period_ns(ring, state.event));
    uint64_t drawn_ns = (uint64_t)(g_random_double() * (double)state.usual_ns);
    state.period_ns = MAX(drawn_ns, least_ns);
    state.credit_ns = (uint64_t)(g_random_double() * (double)state.usual_ns);
    if (state.period_ns < state.usual_ns &&
        ioctl(ring->fds[state.event], PERF_EVENT_IOC_PERIOD, &state.period_ns) == 0)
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
        return is_first;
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
    if (collector->brief_threads < ENOUGH_BRIEF_THREADS && read_timer(ring, &event, &cpu_ns))
        collector->brief_threads += cpu_ns < BRIEF_PERIODS * ring->events[event].attr.sample_period;
}
