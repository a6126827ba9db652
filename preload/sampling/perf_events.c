#include "sampling/perf_events.h"

#include "settings.h"
#include "transport/ring_writer.h"
#include "transport/socket.h"
#include "transport/writer_pool.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

enum { BRIEF_RING_BYTES = 256 << 10, WAIT_SLICE_MS = 4 };

static struct mp_tier choose_tier(const struct mp_stream *stream, uint32_t most_pages)
{
    struct mp_tier tier =
        *mp_tier_for(stream->welcome.tiers, mp_ring_writers_live_count(), most_pages);
    uint32_t brief_pages = (uint32_t)(BRIEF_RING_BYTES / mp_sys_page_bytes());
    if (stream->arena->threads_are_brief && tier.ring_pages > brief_pages)
        tier.ring_pages = brief_pages;
    return tier;
}

static bool is_paused(const struct mp_stream *stream)
{
    /* The stream transport keeps no descriptor to enable events with: the collector filters. */
    return !mp_settings.stream && mp_stream_is_paused(stream);
}

/* Opens the events, calls use with their descriptors, and closes those. */
static bool with_events(struct mp_ring_writer *lane, uint32_t most_pages,
                        bool (*use)(struct mp_ring_writer *, const int *fds))
{
    const struct mp_stream *stream = lane->stream;
    const struct mp_tier tier = choose_tier(stream, most_pages);
    lane->events.description = (struct mp_events){.token = stream->token,
                                                  .tid = mp_self.tid,
                                                  .slot = lane->index,
                                                  .ring_pages = tier.ring_pages,
                                                  .stack_bytes = tier.stack_bytes};
    int fds[MP_MAX_EVENTS] = {0};
    uint32_t count = 0;
    for (; count < stream->welcome.event_count; count++) {
        struct mp_event event = stream->welcome.events[count];
        mp_event_fit(&event, &tier, (uint32_t)mp_sys_page_bytes(), is_paused(stream));
        int leader = event.leader >= 0 && (uint32_t)event.leader < count ? fds[event.leader] : -1;
        fds[count] = (int)MP_SYS(perf_event_open, &event.attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
        if (fds[count] < 0)
            break;
    }
    bool was_used = count == stream->welcome.event_count && use(lane, fds);
    while (count > 0)
        MP_SYS(close, fds[--count]);
    return was_used;
}

/* With the stream transport an event outlives its descriptor only by a mapping, and an event that
 * shares another's ring must not be mapped. So each has its own, small unless it samples. */
static bool map_own_rings(struct mp_ring_writer *lane, const int *fds)
{
    enum { SIDE_RING_DIVISOR = 8, LEAST_PAGES = 2 };
    const struct mp_welcome *welcome = &lane->stream->welcome;
    struct mp_thread_events *events = &lane->events;
    for (uint32_t i = 0; i < welcome->event_count; i++) {
        bool is_main = welcome->events[i].role == MP_ROLE_SAMPLER;
        size_t pages = events->description.ring_pages / (is_main ? 1 : SIDE_RING_DIVISOR);
        size_t bytes = ((pages < LEAST_PAGES ? LEAST_PAGES : pages) + 1) * mp_sys_page_bytes();
        events->rings[i].bytes = bytes;
        events->rings[i].control = mp_sys_map(bytes, MAP_SHARED, fds[i]);
        if (!events->rings[i].control ||
            MP_SYS(ioctl, fds[i], PERF_EVENT_IOC_ID, &events->description.ids[i]) != 0)
            return false;
    }
    events->state = MP_OWN_RINGS_NEW;
    return true;
}

static bool send_events(struct mp_ring_writer *lane, const int *fds)
{
    lane->slot->awaits_ring = (uint32_t)mp_self.tid;
    int link = mp_socket_connect();
    if (link < 0)
        return false;
    bool sent =
        mp_socket_send(link, MP_MESSAGE_EVENTS, &lane->events.description,
                       sizeof lane->events.description, fds, lane->stream->welcome.event_count);
    MP_SYS(close, link);
    return sent;
}

/* Waits for the collector to change the word. Not on the socket: a burst of new threads would then
 * use up the program's descriptors. */
static void await_change(const struct mp_stream *stream, _Atomic uint32_t *word, uint32_t value)
{
    uint32_t first_pass = stream->bell->passes;
    uint64_t since = mp_stream_stamp(stream);
    /* The pass under way may miss the request, but the next cannot. If that leaves it unanswered,
     * the collector has refused this process. */
    while (*word == value && stream->bell->passes - first_pass < 2 && !mp_sys_forbidden() &&
           mp_ring_writer_may_wait(stream, since)) {
        mp_sys_wait(word, value, (uint64_t)WAIT_SLICE_MS * MP_NS_PER_MS);
        if (*word == value)
            mp_stream_ring_bell(stream);
    }
}

static enum mp_perf_ring_answer await_ring(struct mp_ring_writer *lane)
{
    _Atomic uint32_t *word = &lane->slot->awaits_ring;
    await_change(lane->stream, word, (uint32_t)mp_self.tid);
    return atomic_exchange(word, 0) == MP_PERF_RING_TOO_LARGE ? MP_PERF_RING_TOO_LARGE
                                                              : MP_PERF_RING_SETTLED;
}

void mp_events_await_enabling(const struct mp_stream *stream)
{
    if (mp_settings.stream || !stream->welcome.event_count || !stream->bell ||
        stream->arena->is_enabled)
        return;
    mp_stream_ring_bell(stream);
    await_change(stream, &stream->arena->is_enabled, false);
}

/* Other threads may take the locked memory that the bell showed, so this can need another try. */
static bool hand_over(struct mp_ring_writer *lane)
{
    uint32_t most_pages = UINT32_MAX;
    for (int tries = 0; tries < MP_MAX_TIERS; tries++) {
        uint32_t affordable = lane->stream->bell->most_ring_pages;
        if (!with_events(lane, affordable < most_pages ? affordable : most_pages, send_events))
            return false;
        if (await_ring(lane) == MP_PERF_RING_SETTLED)
            return true;
        most_pages = lane->events.description.ring_pages - 1;
    }
    return false;
}

static void ask_collector_to_open(struct mp_ring_writer *lane)
{
    lane->slot->awaits_ring = (uint32_t)mp_self.tid;
    lane->slot->needs_events = mp_self.tid;
    mp_stream_ring_bell(lane->stream);
    if (lane->stream->bell)
        await_ring(lane);
}

void mp_events_open(struct mp_ring_writer *lane)
{
    const struct mp_stream *stream = lane->stream;
    if (stream->welcome.signal_interval_ns || lane->events.description.token)
        return;
    /* The collector has opened the events of threads that ran before a rejoin. */
    bool is_new = stream->origin != MP_ORIGIN_REJOIN || lane->launch.parent_tid;
    lane->launch.parent_tid = 0;
    bool may_open = is_new && stream->bell && !mp_settings.under_filter;
    if (may_open &&
        (mp_settings.stream ? with_events(lane, UINT32_MAX, map_own_rings) : hand_over(lane)))
        return;
    mp_events_close(lane);
    if (mp_settings.stream)
        mp_shared_count_miss(stream->arena, MP_MISS_NO_OWN_EVENTS);
    else
        ask_collector_to_open(lane);
}

bool mp_events_released(const struct mp_ring_writer *lane)
{
    return !lane || lane->events.state == MP_OWN_RINGS_UNUSED ||
           lane->stream != mp_stream_current();
}

void mp_events_close(struct mp_ring_writer *lane)
{
    struct mp_thread_events *events = &lane->events;
    events->state = MP_OWN_RINGS_UNUSED;
    for (size_t i = 0; i < MP_MAX_EVENTS; i++) {
        if (events->rings[i].control)
            MP_SYS(munmap, events->rings[i].control, events->rings[i].bytes);
    }
    *events = (struct mp_thread_events){0};
}
