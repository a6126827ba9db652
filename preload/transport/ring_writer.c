#include "transport/ring_writer.h"

#include "sampling/signal_sampler.h"
#include "stack/loaded_code.h"
#include "transport/writer_pool.h"

#include <string.h>
#include <sys/mman.h>

enum {
    CHECK_EVERY_MS = 100,
    MOST_NESTING = 4,
    RESERVE_BYTES = 64 << 10,
    WAKE_EVERY_BYTES = MP_RING_BYTES / 4,
    /* A wait this short means that the collector is keeping pace, flat out. */
    PACING_MS = 4,
    PATIENCE_MS = 500,
    PATIENCE_REFILL_DIVISOR = 200,
    STALLED_MS = MP_HEARTBEAT_MS + 300,
};

bool mp_ring_writer_map_slot(struct mp_ring_writer *lane, struct mp_stream *stream)
{
    if (lane->stream == stream)
        return true;
    struct mp_ring *slot = mp_stream_map_slot(stream, lane->index);
    if (!slot)
        return false;
    mp_events_close(lane);
    if (lane->slot) {
        /* The former arena's header stays mapped, and would keep these pages alive. */
        MP_SYS(madvise, lane->slot, MP_RING_STRIDE, MADV_REMOVE);
        MP_SYS(munmap, lane->slot, MP_RING_STRIDE);
    }
    lane->slot = slot;
    lane->stream = stream;
    lane->ring = mp_ring_data(slot);
    lane->head = lane->limit = 0;
    lane->stamps_are_cycles = stream->welcome.cycles_per_ms != 0;
    mp_stacks_forget(&lane->stacks);
    return true;
}

/* The kernel's record of the break's first growth does not call it the heap. */
static void send_break(struct mp_ring_writer *lane)
{
    long end = lane->index == 0 ? MP_SYS(brk, 0) : 0;
    if (end > 0)
        mp_ring_writer_write(lane, MP_RECORD_BREAK, 0, &(uint64_t){(uint64_t)end}, sizeof(uint64_t),
                             NULL);
}

static void attach(struct mp_ring_writer *lane, struct mp_stream *stream)
{
    if (!mp_ring_writer_map_slot(lane, stream))
        return;
    lane->stamp = mp_stream_stamp(stream);
    if (!mp_thread_announce(lane))
        return;
    if (lane == mp_self.lane) {
        mp_events_open(lane);
        mp_sampler_start(lane);
        mp_maps_send_first(lane);
        send_break(lane);
    }
    lane->state = MP_RING_WRITER_IDLE;
}

/* The place of the first lane of this thread that no interrupted hook is using. */
static struct mp_ring_writer **free_link(void)
{
    struct mp_ring_writer **link = &mp_self.lane;
    for (int depth = 1; mp_ring_writer_is_busy(*link); depth++) {
        if (depth == MOST_NESTING)
            return NULL;
        link = &(*link)->nested;
    }
    return link;
}

static void set_up_lane(void)
{
    struct mp_stream *stream = mp_stream_current();
    struct mp_ring_writer **link = free_link();
    if (!stream || !link)
        return;
    if (!*link && (*link = mp_ring_writers_claim()) != NULL)
        mp_thread_take_lane(*link);
    if (*link) {
        (*link)->state = MP_RING_WRITER_DETACHED;
        attach(*link, stream);
    }
    if (!*link || (*link)->state != MP_RING_WRITER_IDLE)
        mp_self.retry_at = mp_stream_stamp(stream) + CHECK_EVERY_MS * stream->stamps_per_ms;
}

static struct mp_ring_writer *usable_lane(const struct mp_stream *stream)
{
    struct mp_ring_writer **link = free_link();
    struct mp_ring_writer *lane = link ? *link : NULL;
    return lane && lane->state == MP_RING_WRITER_IDLE && lane->stream == stream ? lane : NULL;
}

struct mp_ring_writer *mp_ring_writer_enter_slowly(void)
{
    if (mp_self.hooks_off)
        return NULL;
    struct mp_stream *stream = mp_stream_maintain();
    if (!stream) {
        if (mp_self.lane && mp_self.lane->state == MP_RING_WRITER_IDLE) {
            mp_self.lane->state = MP_RING_WRITER_DETACHED;
            mp_events_close(mp_self.lane);
        }
        return NULL;
    }
    if (!usable_lane(stream) && mp_stream_stamp(stream) >= mp_self.retry_at)
        mp_thread_without_hooks(set_up_lane);
    struct mp_ring_writer *lane = usable_lane(stream);
    if (!lane)
        return NULL;
    lane->state = MP_RING_WRITER_BUSY_HERE;
    atomic_signal_fence(memory_order_seq_cst);
    /* A signal handler may have forked just now, and this be the child. */
    if (lane->stream != stream) {
        lane->state = MP_RING_WRITER_DETACHED;
        return NULL;
    }
    lane->stamp = mp_stream_stamp(stream);
    lane->check_at = lane->stamp + CHECK_EVERY_MS * stream->stamps_per_ms;
    return lane;
}

static bool collector_is_stalled(const struct mp_stream *stream, uint64_t now)
{
    const struct mp_control_page *bell = stream->bell;
    if (!bell || bell->closed)
        return true;
    uint64_t heartbeat = stream->welcome.cycles_per_ms ? bell->heartbeat_cycles : bell->heartbeat;
    return (int64_t)(now - heartbeat) > (int64_t)(STALLED_MS * stream->stamps_per_ms);
}

bool mp_ring_writer_may_wait(const struct mp_stream *stream, uint64_t since_stamp)
{
    /* A leaky bucket, which is empty at drained_at. Threads that wait together pay once. */
    static _Atomic uint64_t drained_at, paid_until;
    uint64_t now = mp_stream_stamp(stream);
    uint64_t drained = drained_at > now ? drained_at : now;
    if (collector_is_stalled(stream, now) ||
        (drained - now) / PATIENCE_REFILL_DIVISOR >= PATIENCE_MS * stream->stamps_per_ms)
        return false;
    uint64_t from = since_stamp + PACING_MS * stream->stamps_per_ms, paid = paid_until;
    if (now > from && now > paid && atomic_compare_exchange_strong(&paid_until, &paid, now)) {
        /* Longer than one slice means that this thread was not running, whatever the collector did.
         */
        uint64_t waited = now - (paid > from ? paid : from),
                 most = PACING_MS * stream->stamps_per_ms;
        drained_at = drained + (waited < most ? waited : most) * PATIENCE_REFILL_DIVISOR;
    }
    return true;
}

static uint64_t bytes_unread(const struct mp_ring_writer *lane)
{
    return lane->head - atomic_load_explicit(&lane->slot->tail, memory_order_acquire);
}

static bool await_reader(struct mp_ring_writer *lane, uint64_t most_unread)
{
    uint64_t since = mp_stream_stamp(lane->stream);
    while (bytes_unread(lane) > most_unread) {
        if (!mp_ring_writer_may_wait(lane->stream, since))
            return false;
        lane->slot->writer_waiting = 1;
        mp_stream_ring_bell(lane->stream);
        if (bytes_unread(lane) > most_unread)
            mp_sys_wait(&lane->slot->writer_waiting, 1, MP_NS_PER_MS);
    }
    return true;
}

bool mp_ring_writer_make_room(struct mp_ring_writer *lane, size_t bytes, enum mp_urgency urgency)
{
    uint64_t to_end = MP_RING_BYTES - lane->head % MP_RING_BYTES;
    uint64_t padding = bytes > to_end ? to_end : 0;
    uint64_t usable = MP_RING_BYTES - (urgency == MP_URGENCY_IMPORTANT ? 0 : RESERVE_BYTES);
    uint64_t most_unread = usable - padding - bytes;
    if (bytes_unread(lane) >= WAKE_EVERY_BYTES / 2)
        mp_stream_ring_bell(lane->stream);
    if (bytes_unread(lane) > most_unread &&
        (urgency == MP_URGENCY_SAMPLE || !await_reader(lane, most_unread)))
        return false;
    if (padding) {
        const struct mp_record filler = {.type = MP_RECORD_PADDING,
                                         .words = (uint16_t)(padding / 8)};
        memcpy(lane->ring + lane->head % MP_RING_BYTES, &filler, sizeof(uint64_t));
        lane->head += padding;
    }
    uint64_t next_wake = (lane->head / WAKE_EVERY_BYTES + 1) * WAKE_EVERY_BYTES;
    uint64_t full = lane->head - bytes_unread(lane) + MP_RING_BYTES - RESERVE_BYTES;
    lane->limit = next_wake < full ? next_wake : full;
    return true;
}

void mp_ring_writer_count_drop(uintptr_t released, bool about_mappings)
{
    struct mp_stream *stream = mp_stream_current();
    if (!stream || mp_self.hooks_off)
        return;
    struct mp_shared_memory *arena = stream->arena;
    atomic_fetch_add_explicit(&arena->dropped_records, 1, memory_order_relaxed);
    if (released) {
        uint64_t bit = mp_drop_filter_bit(released), mask = 1ULL << bit % 64;
        if (!(arena->drop_filter[bit / 64] & mask))
            arena->drop_filter[bit / 64] |= mask;
        atomic_store_explicit(&arena->last_drop, mp_stream_stamp(stream), memory_order_release);
    }
    if (about_mappings)
        arena->last_mapping_drop = mp_stream_stamp(stream);
}

bool mp_ring_writer_write(struct mp_ring_writer *lane, enum mp_record_type type, uint32_t argument,
                          const void *body, size_t body_bytes, const char *text)
{
    size_t length = text ? strnlen(text, MP_MAX_TEXT_BYTES - 1) : 0;
    size_t bytes = sizeof(struct mp_record) + body_bytes + (text ? length + 1 : 0);
    char *record = mp_ring_writer_reserve(lane, type, bytes, argument, MP_URGENCY_IMPORTANT);
    if (!record)
        return false;
    char *rest = record + sizeof(struct mp_record);
    if (body_bytes)
        memcpy(rest, body, body_bytes);
    if (text) {
        memcpy(rest + body_bytes, text, length);
        rest[body_bytes + length] = '\0';
    }
    mp_ring_writer_publish(lane);
    return true;
}

bool mp_ring_writer_record(enum mp_record_type type, uint32_t argument, const void *body,
                           size_t body_bytes, const char *text)
{
    struct mp_ring_writer *lane = mp_ring_writer_enter();
    bool written = lane && mp_ring_writer_write(lane, type, argument, body, body_bytes, text);
    if (lane)
        mp_ring_writer_leave(lane);
    if (!written)
        mp_ring_writer_count_drop(0, type == MP_RECORD_UNMAP || type == MP_RECORD_REMAP_FROM);
    return written;
}
