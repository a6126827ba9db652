#include "sampling/sample_signal.h"

#include "sampling/signal_sampler.h"
#include "transport/ring_writer.h"

#include <fcntl.h>

static _Atomic bool is_in_use;

void mp_sample_signal_prepare(struct mp_ring_writer *writer, const int *fds)
{
    const struct mp_welcome *welcome = &writer->channel->welcome;
    const struct f_owner_ex owner = {F_OWNER_TID, mp_self.tid};
    if (!mp_cpython.is_readable || !welcome->times_loads)
        return;
    writer->ring->sample_signal = MP_SAMPLE_SIGNAL_OFF;
    for (uint32_t i = 0; i < welcome->event_count; i++) {
        const struct mp_event *event = &welcome->events[i];
        if (event->role == MP_ROLE_SAMPLER && event->attr.exclude_kernel &&
            MP_SYS(fcntl, fds[i], F_SETSIG, MP_SAMPLING_SIGNAL) == 0 &&
            MP_SYS(fcntl, fds[i], F_SETOWN_EX, &owner) == 0) {
            writer->ring->signalled_tid = mp_self.tid;
            is_in_use = writer->events.can_signal = true;
        }
    }
}

void mp_sample_signal_start(struct mp_ring_writer *writer)
{
    uint32_t expected = MP_SAMPLE_SIGNAL_OFF;
    if (writer->events.can_signal &&
        atomic_compare_exchange_strong(&writer->ring->sample_signal, &expected,
                                       MP_SAMPLE_SIGNAL_STARTING))
        mp_channel_wake_collector(writer->channel);
}

bool mp_sample_signal_stop(struct mp_ring_writer *writer)
{
    if (!writer->events.can_signal)
        return true;
    _Atomic uint32_t *state = &writer->ring->sample_signal;
    uint32_t starting = MP_SAMPLE_SIGNAL_STARTING, on = MP_SAMPLE_SIGNAL_ON;
    atomic_compare_exchange_strong(state, &starting, MP_SAMPLE_SIGNAL_OFF);
    if (atomic_compare_exchange_strong(state, &on, MP_SAMPLE_SIGNAL_STOPPING))
        mp_channel_wake_collector(writer->channel);
    mp_perf_events_await_change(writer->channel, state, MP_SAMPLE_SIGNAL_STOPPING);
    return *state != MP_SAMPLE_SIGNAL_STOPPING;
}

bool mp_sample_signal_sent(const siginfo_t *info)
{
    /* A socket's urgent data has another code. */
    return is_in_use && info->si_code == POLL_IN;
}
