#include "record/ingest/first_sample.h"

#include "record/ingest/perf_ring.h"

#include <sys/ioctl.h>
#include <unistd.h>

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
        uint64_t value_and_lost[2];
        if (!(ring->events[*event].attr.sample_type & PERF_SAMPLE_READ) ||
            read(ring->fds[*event], value_and_lost, sizeof value_and_lost) <= 0)
            continue;
        *cpu_ns = value_and_lost[0];
        return true;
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
    struct mp_first_sample stagger = {0};
    if (collector->brief_threads < ENOUGH_BRIEF_THREADS ||
        !read_timer(ring, &stagger.event, &stagger.origin_ns))
        return;
    stagger.usual_ns = ring->events[stagger.event].attr.sample_period;
    uint64_t least_ns = MAX(stagger.usual_ns / MOST_SPEED_UP, collector->plan->least_period_ns);
    if (!is_likely_brief)
        least_ns = MAX(least_ns, safe_period_ns(ring, stagger.event));
    uint64_t drawn_ns = (uint64_t)(g_random_double() * (double)stagger.usual_ns);
    stagger.period_ns = MAX(drawn_ns, least_ns);
    stagger.credit_ns = (uint64_t)(g_random_double() * (double)stagger.usual_ns);
    if (stagger.period_ns < stagger.usual_ns &&
        ioctl(ring->fds[stagger.event], PERF_EVENT_IOC_PERIOD, &stagger.period_ns) == 0)
        ring->stagger = stagger;
}

bool mp_first_sample_keeps(struct mp_first_sample *stagger, size_t event,
                           const struct mp_perf_record *record)
{
    if (!stagger->period_ns || event != stagger->event)
        return true;
    if (stagger->ended_ns && record->time_ns > stagger->ended_ns) {
        stagger->period_ns = 0;
        return true;
    }
    /* By the timer's count and not by ours, since it gives no sample while in the kernel. */
    uint64_t age_ns = record->sample.count - stagger->origin_ns;
    stagger->is_over |= age_ns > BRIEF_PERIODS * stagger->usual_ns;
    bool is_first = age_ns < stagger->period_ns * 3 / 2;
    if (is_first || age_ns <= stagger->usual_ns)
        return is_first;
    stagger->credit_ns += stagger->period_ns;
    bool is_due = stagger->credit_ns >= stagger->usual_ns;
    stagger->credit_ns %= stagger->usual_ns;
    return is_due;
}

uint64_t mp_first_sample_discount(const struct mp_first_sample *stagger, uint64_t lost)
{
    if (!stagger->period_ns)
        return lost;
    return (uint64_t)((double)lost * (double)stagger->period_ns / (double)stagger->usual_ns +
                      g_random_double());
}

void mp_first_sample_advance(struct mp_perf_ring *ring)
{
    struct mp_first_sample *stagger = &ring->stagger;
    if (stagger->is_over && !stagger->ended_ns &&
        ioctl(ring->fds[stagger->event], PERF_EVENT_IOC_PERIOD, &stagger->usual_ns) == 0)
        stagger->ended_ns = mp_now_ns();
}

void mp_first_sample_note_end(struct mp_collector *collector, const struct mp_perf_ring *ring)
{
    size_t event;
    uint64_t cpu_ns;
    if (collector->brief_threads < ENOUGH_BRIEF_THREADS && read_timer(ring, &event, &cpu_ns))
        collector->brief_threads += cpu_ns < BRIEF_PERIODS * ring->events[event].attr.sample_period;
}
