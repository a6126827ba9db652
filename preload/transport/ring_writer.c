#include "transport/ring_writer.h"

#include "sampling/signal_sampler.h"
#include "stack/loaded_code.h"
#include "transport/writer_pool.h"

#include <string.h>
#include <sys/mman.h>

enum {
    CHECK_EVERY_MS = 100,
    MAX_NESTING = 4,
    RESERVE_BYTES = 64 << 10,
    WAKE_EVERY_BYTES = MP_RING_BYTES / 2,
    /* This much of each wait is not charged. It only means that the collector is busy, and keeping
     * up. */
    FREE_WAIT_MS = 4,
    /* With many threads each waits longer, so each ring that the collector empties earns that much
       more for all, up to this. */
    MOST_EARNED_MS = 256,
    /* The rest comes out of this budget, which refills by 1 ms in each BUDGET_REFILL_DIVISOR ms. */
    WAIT_BUDGET_MS = 500,
    BUDGET_REFILL_DIVISOR = 200,
    STALLED_MS = MP_HEARTBEAT_MS + 300,
};

bool mp_ring_writer_map_ring(struct mp_ring_writer *writer, struct mp_channel *channel)
{
    if (writer->channel == channel)
        return true;
    struct mp_ring *ring = mp_channel_map_ring(channel, writer->index);
    if (!ring)
        return false;
    mp_perf_events_close(writer);
    if (writer->ring) {
        /* The former channel's header stays mapped, and would keep the file's pages alive. */
        MP_SYS(madvise, writer->ring, MP_RING_STRIDE, MADV_REMOVE);
        MP_SYS(munmap, writer->ring, MP_RING_STRIDE);
    }
    writer->ring = ring;
    writer->channel = channel;
    writer->head = writer->limit = 0;
    writer->short_records = 0;
    writer->stamps_are_cycles = channel->welcome.cycles_per_ms != 0;
    mp_stack_cache_clear(&writer->stacks);
    mp_python_cache_clear(&writer->python);
    return true;
}

/* The collector needs the break to find the heap, since the kernel's record of its first growth
 * does not name it. */
static void record_break(struct mp_ring_writer *writer)
{
    long end = writer->index == 0 ? MP_SYS(brk, 0) : 0;
    if (end > 0)
        mp_ring_writer_write(writer, MP_RECORD_BREAK, 0, &(uint64_t){(uint64_t)end},
                             sizeof(uint64_t), NULL);
}

static void attach(struct mp_ring_writer *writer, struct mp_channel *channel)
{
    if (!mp_ring_writer_map_ring(writer, channel))
        return;
    writer->stamp = mp_channel_stamp(channel);
    if (!mp_thread_record_start(writer) || !mp_cpython_describe(writer))
        return;
    if (writer == mp_self.writer) {
        mp_self.cycle_writer = writer->stamps_are_cycles ? writer : NULL;
        mp_perf_events_open(writer);
        mp_signal_sampler_start(writer);
        mp_loaded_code_send_first(writer);
        record_break(writer);
        mp_perf_events_await_ring(writer);
    }
    writer->state = MP_RING_WRITER_IDLE;
}

/* Finds this thread's first writer that no interrupted hook is using, and returns the address of
 * the pointer to it. That pointer may be NULL. Returns NULL if hooks are nested too deeply. */
static struct mp_ring_writer **first_unused_link(void)
{
    struct mp_ring_writer **link = &mp_self.writer;
    for (int depth = 1; mp_ring_writer_is_busy(*link); depth++) {
        if (depth == MAX_NESTING)
            return NULL;
        link = &(*link)->nested;
    }
    return link;
}

static void set_up_writer(void)
{
    struct mp_channel *channel = mp_channel_current();
    struct mp_ring_writer **link = first_unused_link();
    if (!channel || !link)
        return;
    if (!*link && (*link = mp_writer_pool_acquire()) != NULL)
        mp_thread_take_writer(*link);
    if (*link) {
        (*link)->state = MP_RING_WRITER_DETACHED;
        attach(*link, channel);
    }
    if (!*link || (*link)->state != MP_RING_WRITER_IDLE)
        mp_self.retry_at = mp_channel_stamp(channel) + CHECK_EVERY_MS * channel->stamps_per_ms;
}

static struct mp_ring_writer *usable_writer(const struct mp_channel *channel)
{
    struct mp_ring_writer **link = first_unused_link();
    struct mp_ring_writer *writer = link ? *link : NULL;
    return writer && writer->state == MP_RING_WRITER_IDLE && writer->channel == channel ? writer
                                                                                        : NULL;
}

struct mp_ring_writer *mp_ring_writer_enter_slow_path(void)
{
    if (mp_self.hooks_off)
        return NULL;
    struct mp_channel *channel = mp_channel_refresh();
    if (!channel) {
        if (mp_self.writer && mp_self.writer->state == MP_RING_WRITER_IDLE) {
            mp_self.writer->state = MP_RING_WRITER_DETACHED;
            mp_perf_events_close(mp_self.writer);
        }
        return NULL;
    }
    if (!usable_writer(channel) && mp_channel_stamp(channel) >= mp_self.retry_at)
        mp_thread_without_hooks(set_up_writer);
    struct mp_ring_writer *writer = usable_writer(channel);
    if (!writer)
        return NULL;
    writer->state = MP_RING_WRITER_BUSY_HERE;
    atomic_signal_fence(memory_order_seq_cst);
    /* A signal handler may have forked just now, and we may be in the child. */
    if (writer->channel != channel) {
        writer->state = MP_RING_WRITER_DETACHED;
        return NULL;
    }
    writer->stamp = mp_channel_stamp(channel);
    __atomic_store_n(&writer->check_at, writer->stamp + CHECK_EVERY_MS * channel->stamps_per_ms,
                     __ATOMIC_SEQ_CST);
    mp_stack_cache_refresh(&writer->stacks);
    return writer;
}

void mp_ring_writer_start_thread(void)
{
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    if (writer)
        mp_ring_writer_leave(writer);
}

static bool collector_is_stalled(const struct mp_channel *channel, uint64_t now)
{
    const struct mp_control_page *control = channel->control;
    if (!control || control->closed)
        return true;
    uint64_t heartbeat =
        channel->welcome.cycles_per_ms ? control->heartbeat_cycles : control->heartbeat;
    return (int64_t)(now - heartbeat) > (int64_t)(STALLED_MS * channel->stamps_per_ms);
}

/* The budget is a leaky bucket, which is empty at drained_at. Time before paid_until has been
 * charged or earned already, so threads that wait together pay once. */
static _Atomic uint64_t drained_at, paid_until;

static void earn_wait(const struct mp_channel *channel)
{
    uint64_t now = mp_channel_stamp(channel), paid = paid_until;
    if (paid < now + MOST_EARNED_MS * channel->stamps_per_ms)
        paid_until = (paid > now ? paid : now) + FREE_WAIT_MS * channel->stamps_per_ms;
}

bool mp_ring_writer_may_wait(const struct mp_channel *channel, uint64_t since_stamp)
{
    uint64_t now = mp_channel_stamp(channel);
    uint64_t drained = drained_at > now ? drained_at : now;
    if (collector_is_stalled(channel, now) ||
        (drained - now) / BUDGET_REFILL_DIVISOR >= WAIT_BUDGET_MS * channel->stamps_per_ms)
        return false;
    uint64_t from = since_stamp + FREE_WAIT_MS * channel->stamps_per_ms, paid = paid_until;
    if (now > from && now > paid && atomic_compare_exchange_strong(&paid_until, &paid, now)) {
        /* Charge one slice at most. Any more means that this thread was not running, which is not
         * the collector's doing. */
        uint64_t waited = now - (paid > from ? paid : from);
        uint64_t slice = FREE_WAIT_MS * channel->stamps_per_ms;
        drained_at = drained + (waited < slice ? waited : slice) * BUDGET_REFILL_DIVISOR;
    }
    return true;
}

static uint64_t bytes_unread(const struct mp_ring_writer *writer)
{
    /* Pairs with the reader's store of tail. */
    return writer->head - atomic_load_explicit(&writer->ring->tail, memory_order_acquire);
}

static bool await_reader(struct mp_ring_writer *writer, uint64_t max_unread)
{
    uint64_t since = mp_channel_stamp(writer->channel);
    while (bytes_unread(writer) > max_unread) {
        if (!mp_ring_writer_may_wait(writer->channel, since))
            return false;
        writer->ring->writer_waiting = 1;
        mp_channel_wake_collector(writer->channel);
        if (bytes_unread(writer) > max_unread)
            mp_sys_wait(&writer->ring->writer_waiting, 1, MP_NS_PER_MS);
    }
    earn_wait(writer->channel);
    return true;
}

bool mp_ring_writer_make_room(struct mp_ring_writer *writer, size_t bytes, enum mp_urgency urgency)
{
    uint64_t to_end = MP_RING_BYTES - writer->head % MP_RING_BYTES;
    uint64_t padding = bytes > to_end ? to_end : 0;
    uint64_t usable = MP_RING_BYTES - (urgency == MP_URGENCY_IMPORTANT ? 0 : RESERVE_BYTES);
    uint64_t max_unread = usable - padding - bytes;
    if (bytes_unread(writer) >= WAKE_EVERY_BYTES / 2)
        mp_channel_wake_collector(writer->channel);
    if (bytes_unread(writer) > max_unread &&
        (urgency == MP_URGENCY_SAMPLE || !await_reader(writer, max_unread)))
        return false;
    if (padding) {
        const struct mp_record filler = {.type = MP_RECORD_PADDING,
                                         .words = (uint16_t)(padding / 8)};
        memcpy(mp_ring_data(writer->ring) + writer->head % MP_RING_BYTES, &filler,
               sizeof(uint64_t));
        writer->head += padding;
    }
    writer->origin =
        (uintptr_t)mp_ring_data(writer->ring) - writer->head / MP_RING_BYTES * MP_RING_BYTES;
    uint64_t next_wake = (writer->head / WAKE_EVERY_BYTES + 1) * WAKE_EVERY_BYTES;
    uint64_t full = writer->head - bytes_unread(writer) + MP_RING_BYTES - RESERVE_BYTES;
    writer->limit = next_wake < full ? next_wake : full;
    return true;
}

void mp_ring_writer_count_drop(uintptr_t released, bool about_mappings)
{
    struct mp_channel *channel = mp_channel_current();
    if (!channel || mp_self.hooks_off)
        return;
    struct mp_shared_memory *shared = channel->shared;
    atomic_fetch_add_explicit(&shared->dropped_records, 1, memory_order_relaxed);
    if (released) {
        uint64_t bit = mp_drop_filter_bit(released), mask = 1ULL << bit % 64;
        if (!(shared->drop_filter[bit / 64] & mask))
            shared->drop_filter[bit / 64] |= mask;
        atomic_store_explicit(&shared->last_drop, mp_channel_stamp(channel), memory_order_release);
    }
    if (about_mappings)
        shared->last_mapping_drop = mp_channel_stamp(channel);
}

bool mp_ring_writer_write(struct mp_ring_writer *writer, enum mp_record_type type,
                          uint32_t argument, const void *body, size_t body_bytes, const char *text)
{
    size_t length = text ? strnlen(text, MP_MAX_TEXT_BYTES - 1) : 0;
    size_t bytes = sizeof(struct mp_record) + body_bytes + (text ? length + 1 : 0);
    char *record = mp_ring_writer_reserve(writer, type, bytes, argument, MP_URGENCY_IMPORTANT);
    if (!record)
        return false;
    char *rest = record + sizeof(struct mp_record);
    if (body_bytes)
        memcpy(rest, body, body_bytes);
    if (text) {
        memcpy(rest + body_bytes, text, length);
        rest[body_bytes + length] = '\0';
    }
    mp_ring_writer_publish(writer);
    return true;
}

bool mp_ring_writer_record(enum mp_record_type type, uint32_t argument, const void *body,
                           size_t body_bytes, const char *text)
{
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    bool written = writer && mp_ring_writer_write(writer, type, argument, body, body_bytes, text);
    if (writer)
        mp_ring_writer_leave(writer);
    if (!written)
        mp_ring_writer_count_drop(0, type == MP_RECORD_UNMAP || type == MP_RECORD_REMAP_FROM);
    return written;
}

bool mp_ring_writer_record_value(enum mp_record_type type, uint64_t value)
{
    return mp_ring_writer_record(type, 0, &value, sizeof value, NULL);
}

void mp_ring_writer_record_notice(enum mp_notice notice)
{
    mp_ring_writer_record(MP_RECORD_NOTICE, notice, NULL, 0, NULL);
}

void mp_ring_writer_record_usage(void)
{
    struct mp_usage usage = mp_sys_cpu_usage();
    if (!mp_sys_forbidden())
        mp_ring_writer_record(MP_RECORD_USAGE, 0, &usage, sizeof usage, NULL);
}
