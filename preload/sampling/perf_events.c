#include "sampling/perf_events.h"

#include "memprof_first_period.h"
#include "sampling/sample_signal.h"
#include "settings.h"
#include "transport/ring_writer.h"
#include "transport/socket.h"
#include "transport/writer_pool.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

enum { BRIEF_RING_BYTES = 256 << 10, WAIT_SLICE_MS = 4 };

static struct mp_tier choose_tier(const struct mp_channel *channel, uint32_t max_pages)
{
    struct mp_tier tier =
        *mp_tier_for(channel->welcome.tiers, mp_writer_pool_live_count(), max_pages);
    uint32_t brief_pages = (uint32_t)(BRIEF_RING_BYTES / mp_sys_page_bytes());
    if (channel->shared->threads_are_brief && tier.ring_pages > brief_pages)
        tier.ring_pages = brief_pages;
    return tier;
}

static bool is_paused(const struct mp_channel *channel)
{
    /* The stream transport keeps no descriptor to enable events with later. So they always run, and
     * the collector discards the samples. */
    return !mp_settings.stream_transport && mp_channel_is_paused(channel);
}

static void shorten_first_period(struct mp_ring_writer *writer, struct mp_event *timer)
{
    const struct mp_channel *channel = writer->channel;
    struct mp_events *description = &writer->events.description;
    const struct mp_first_period_limits limits = {
        channel->control->least_first_period_ns, description->ring_pages * mp_sys_page_bytes(),
        description->stack_bytes, channel->shared->threads_are_brief};
    if (limits.least_ns)
        timer->attr.sample_period = description->first_period_ns =
            mp_first_period_ns(timer, limits, (uint32_t)(mp_channel_new_token() >> 32));
}

/* Opens the events, calls use with their descriptors, and closes those. */
static bool with_events(struct mp_ring_writer *writer, uint32_t max_pages,
                        bool (*use)(struct mp_ring_writer *, const int *fds))
{
    const struct mp_channel *channel = writer->channel;
    const struct mp_tier tier = choose_tier(channel, max_pages);
    writer->events.description = (struct mp_events){.token = channel->token,
                                                    .tid = mp_self.tid,
                                                    .ring_index = writer->index,
                                                    .ring_pages = tier.ring_pages,
                                                    .stack_bytes = tier.stack_bytes};
    int fds[MP_MAX_EVENTS] = {0};
    uint32_t count = 0;
    for (; count < channel->welcome.event_count; count++) {
        struct mp_event event = channel->welcome.events[count];
        mp_event_fit(&event, &tier, (uint32_t)mp_sys_page_bytes(), is_paused(channel));
        if (mp_event_is_timer(&event) && !mp_settings.stream_transport)
            shorten_first_period(writer, &event);
        int leader = event.leader >= 0 && (uint32_t)event.leader < count ? fds[event.leader] : -1;
        fds[count] = (int)MP_SYS(perf_event_open, &event.attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
        if (fds[count] < 0)
            break;
    }
    bool was_used = count == channel->welcome.event_count && use(writer, fds);
    while (count > 0)
        MP_SYS(close, fds[--count]);
    return was_used;
}

/* With the stream transport, only a mapping keeps an event alive once its descriptor is closed, and
 * an event that shares another's ring must not be mapped. So each event gets its own ring, which is
 * small except for the main sampler's. */
static bool map_own_rings(struct mp_ring_writer *writer, const int *fds)
{
    enum { SIDE_RING_DIVISOR = 8, MIN_PAGES = 2 };
    const struct mp_welcome *welcome = &writer->channel->welcome;
    struct mp_thread_events *events = &writer->events;
    for (uint32_t i = 0; i < welcome->event_count; i++) {
        bool is_main = welcome->events[i].role == MP_ROLE_SAMPLER;
        size_t pages = events->description.ring_pages / (is_main ? 1 : SIDE_RING_DIVISOR);
        size_t bytes = ((pages < MIN_PAGES ? MIN_PAGES : pages) + 1) * mp_sys_page_bytes();
        events->rings[i].bytes = bytes;
        events->rings[i].header = mp_sys_map(bytes, MAP_SHARED, fds[i]);
        if (!events->rings[i].header ||
            MP_SYS(ioctl, fds[i], PERF_EVENT_IOC_ID, &events->description.ids[i]) != 0)
            return false;
    }
    events->state = MP_OWN_RINGS_NEW;
    return true;
}

static bool send_events(struct mp_ring_writer *writer, const int *fds)
{
    writer->ring->awaits_perf_ring = (uint32_t)mp_self.tid;
    mp_sample_signal_prepare(writer, fds);
    int socket_fd = mp_socket_connect();
    if (socket_fd < 0)
        return false;
    bool sent = mp_socket_send(socket_fd, MP_MESSAGE_EVENTS, &writer->events.description,
                               sizeof writer->events.description, fds,
                               writer->channel->welcome.event_count);
    MP_SYS(close, socket_fd);
    return sent;
}

/* Waits for the collector to change the word. Waiting on the socket instead would let a burst of
 * new threads use up the program's descriptors. */
void mp_perf_events_await_change(const struct mp_channel *channel, _Atomic uint32_t *word,
                                 uint32_t value)
{
    uint32_t first_pass = channel->control->passes;
    uint64_t since = mp_channel_stamp(channel);
    /* The pass under way may miss the request, but the next cannot. If that leaves it unanswered,
     * the collector has refused this process. */
    while (*word == value && channel->control->passes - first_pass < 2 && !mp_sys_forbidden() &&
           mp_ring_writer_may_wait(channel, since)) {
        mp_sys_wait(word, value, (uint64_t)WAIT_SLICE_MS * MP_NS_PER_MS);
        if (*word == value)
            mp_channel_wake_collector(channel);
    }
}

/* False if the collector asks for a smaller ring. */
static bool await_perf_ring(struct mp_ring_writer *writer)
{
    _Atomic uint32_t *word = &writer->ring->awaits_perf_ring;
    mp_perf_events_await_change(writer->channel, word, (uint32_t)mp_self.tid);
    return atomic_exchange(word, 0) != MP_PERF_RING_TOO_LARGE;
}

void mp_perf_events_await_enabling(const struct mp_channel *channel)
{
    if (mp_settings.stream_transport || !channel->welcome.event_count || !channel->control ||
        channel->shared->is_enabled)
        return;
    mp_channel_wake_collector(channel);
    mp_perf_events_await_change(channel, &channel->shared->is_enabled, false);
}

static bool send_to_collector(struct mp_ring_writer *writer, uint32_t max_pages)
{
    uint32_t affordable = writer->channel->control->most_ring_pages;
    return with_events(writer, affordable < max_pages ? affordable : max_pages, send_events);
}

static void ask_collector_to_open(struct mp_ring_writer *writer)
{
    mp_perf_events_close(writer);
    writer->ring->awaits_perf_ring = (uint32_t)mp_self.tid;
    writer->ring->needs_events = mp_self.tid;
    mp_channel_wake_collector(writer->channel);
    if (writer->channel->control)
        await_perf_ring(writer);
}

void mp_perf_events_open(struct mp_ring_writer *writer)
{
    const struct mp_channel *channel = writer->channel;
    if (channel->welcome.signal_interval_ns || writer->events.description.token)
        return;
    /* The collector has opened the events of threads that ran before a rejoin. */
    bool is_new = channel->origin != MP_ORIGIN_REJOIN || writer->launch.parent_tid;
    writer->launch.parent_tid = 0;
    bool may_open = is_new && channel->control && !mp_settings.under_filter;
    if (!mp_settings.stream_transport) {
        writer->events.awaits_ring = may_open && send_to_collector(writer, UINT32_MAX);
        if (!writer->events.awaits_ring)
            ask_collector_to_open(writer);
    } else if (!may_open || !with_events(writer, UINT32_MAX, map_own_rings)) {
        mp_perf_events_close(writer);
        mp_shared_count_miss(channel->shared, MP_MISS_NO_OWN_EVENTS);
    }
    /* The collector can switch on the signals only of events that it has. */
    if (writer->events.can_signal)
        mp_perf_events_await_ring(writer);
}

/* Other threads may take the locked memory that the control page offered, so this may have to try
 * again with a smaller ring. */
void mp_perf_events_await_ring(struct mp_ring_writer *writer)
{
    if (!writer->events.awaits_ring)
        return;
    writer->events.awaits_ring = false;
    for (int tries = 1; !await_perf_ring(writer); tries++) {
        if (tries == MP_MAX_TIERS ||
            !send_to_collector(writer, writer->events.description.ring_pages - 1)) {
            ask_collector_to_open(writer);
            return;
        }
    }
}

bool mp_perf_events_released(const struct mp_ring_writer *writer)
{
    return !writer || writer->events.state == MP_OWN_RINGS_UNUSED ||
           writer->channel != mp_channel_current();
}

void mp_perf_events_close(struct mp_ring_writer *writer)
{
    struct mp_thread_events *events = &writer->events;
    events->state = MP_OWN_RINGS_UNUSED;
    for (size_t i = 0; i < MP_MAX_EVENTS; i++) {
        if (events->rings[i].header)
            MP_SYS(munmap, events->rings[i].header, events->rings[i].bytes);
    }
    *events = (struct mp_thread_events){0};
}
