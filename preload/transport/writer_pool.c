#include "transport/writer_pool.h"

#include "sampling/signal_sampler.h"
#include "seccomp_filter.h"
#include "transport/ring_writer.h"

#include <errno.h>
#include <sys/mman.h>

enum { SPARE_LANES = 16, FIRST_POOL_BYTES = 4 << 20, POOL_BYTES = 384 << 10 };

/* An owner is a thread id, negated once that thread has begun to exit, or one of these. */
enum { UNUSED = 0, FREE = INT32_MAX, CLAIMED = INT32_MAX - 1 };

static struct {
    struct mp_ring_writer *_Atomic lane;
    _Atomic int32_t owner;
} table[MP_MAX_RINGS];
static _Atomic uint32_t table_length;

/* The first thread often makes most of a program's distinct stacks. */
static size_t pool_bytes(uint32_t index)
{
    return index == 0 ? FIRST_POOL_BYTES : POOL_BYTES;
}

static size_t lane_bytes(uint32_t index)
{
    return sizeof(struct mp_ring_writer) + pool_bytes(index);
}

static bool is_gone(int32_t owner)
{
    const struct mp_stream *stream = mp_stream_current();
    return stream && owner != UNUSED && owner < CLAIMED &&
           MP_SYS(tgkill, stream->pid, owner < 0 ? -owner : owner, 0) == -ESRCH;
}

static bool try_claim(uint32_t index, bool even_if_not_exiting)
{
    int32_t owner = table[index].owner;
    if (owner == FREE)
        return atomic_compare_exchange_strong(&table[index].owner, &owner, CLAIMED);
    if ((owner >= 0 && !even_if_not_exiting) || !mp_events_released(table[index].lane) ||
        !is_gone(owner))
        return false;
    return atomic_compare_exchange_strong(&table[index].owner, &owner, CLAIMED);
}

static struct mp_ring_writer *prepare(uint32_t index)
{
    struct mp_ring_writer *lane = table[index].lane;
    if (!lane)
        lane = mp_sys_map_wiped_on_fork(lane_bytes(index));
    if (!lane) {
        table[index].owner = FREE;
        return NULL;
    }
    mp_events_close(lane);
    mp_sampler_delete_timer(lane);
    lane->state = MP_RING_WRITER_DETACHED;
    lane->index = index;
    lane->nested = NULL;
    lane->launch = (struct mp_thread_launch){0};
    lane->stacks.pool_bytes = (uint32_t)pool_bytes(index);
    table[index].lane = lane;
    return lane;
}

static struct mp_ring_writer *add_lane(void)
{
    uint32_t length = table_length;
    do {
        if (length == MP_MAX_RINGS || mp_sys_forbidden())
            return NULL;
    } while (!atomic_compare_exchange_weak(&table_length, &length, length + 1));
    table[length].owner = CLAIMED;
    return prepare(length);
}

struct mp_ring_writer *mp_ring_writers_claim(void)
{
    /* Some threads vanish without running destructors, so each claim also tries one at random. */
    static _Atomic uint32_t turn;
    uint32_t length = table_length, suspect = length ? turn++ % length : 0;
    struct mp_ring_writer *claimed = NULL;
    for (uint32_t index = 0; index < length; index++) {
        if (claimed && table[index].owner == FREE)
            continue;
        if (!try_claim(index, index == suspect))
            continue;
        struct mp_ring_writer *lane = prepare(index);
        if (claimed && lane)
            mp_ring_writers_give_back(lane); /* its locked memory is free again */
        else if (lane)
            claimed = lane;
    }
    return claimed ? claimed : add_lane();
}

void mp_ring_writers_own(const struct mp_ring_writer *lane, int32_t tid)
{
    table[lane->index].owner = tid > 0 ? tid : CLAIMED;
}

void mp_ring_writers_give_back(const struct mp_ring_writer *lane)
{
    table[lane->index].owner = FREE;
}

void mp_ring_writers_mark_exiting(const struct mp_ring_writer *lane)
{
    int32_t owner = table[lane->index].owner;
    if (owner > 0 && owner < CLAIMED)
        table[lane->index].owner = -owner;
}

bool mp_ring_writers_is_exiting(const struct mp_ring_writer *lane)
{
    return table[lane->index].owner < 0;
}

bool mp_ring_writers_owner_is_gone(const struct mp_ring_writer *lane)
{
    int32_t owner = table[lane->index].owner;
    return owner < 0 && is_gone(owner);
}

uint32_t mp_ring_writers_count(void)
{
    return table_length;
}

struct mp_ring_writer *mp_ring_writers_at(uint32_t index)
{
    return table[index].lane;
}

uint32_t mp_ring_writers_live_count(void)
{
    uint32_t live = 0;
    for (uint32_t index = 0, length = table_length; index < length; index++)
        live += table[index].owner > 0 && table[index].owner < CLAIMED;
    return live;
}

void mp_ring_writers_visit_mappings(void (*visit)(void *start, size_t bytes, void *context),
                                    void *context)
{
    for (uint32_t index = 0, length = table_length; index < length; index++) {
        struct mp_ring_writer *lane = table[index].lane;
        if (!lane)
            continue;
        visit(lane, lane_bytes(index), context);
        if (lane->slot)
            visit(lane->slot, MP_RING_STRIDE, context);
        for (size_t i = 0; i < MP_MAX_EVENTS; i++) {
            if (lane->events.rings[i].control)
                visit(lane->events.rings[i].control, lane->events.rings[i].bytes, context);
        }
    }
}

void mp_ring_writers_stock_up(void)
{
    struct mp_stream *stream = mp_stream_current();
    for (int i = 0; stream && i < SPARE_LANES; i++) {
        struct mp_ring_writer *lane = add_lane();
        if (!lane)
            return;
        mp_ring_writer_map_slot(lane, stream);
        mp_ring_writers_give_back(lane);
    }
}

void mp_ring_writers_recall(void)
{
    for (uint32_t index = 0, length = table_length; index < length; index++) {
        struct mp_ring_writer *lane = table[index].lane;
        if (lane)
            lane->check_at = 0;
    }
}

void mp_ring_writers_set_busy_ones_inherited(bool inherited)
{
    /* Without these calls the child would crash, so they are made under any filter they survive. */
    if (!mp_filter_spares_start_up())
        return;
    for (struct mp_ring_writer *lane = mp_self.lane; mp_ring_writer_is_busy(lane);
         lane = lane->nested)
        MP_SYS_UNGUARDED(madvise, lane, lane_bytes(lane->index),
                         inherited ? MADV_KEEPONFORK : MADV_WIPEONFORK);
}

void mp_ring_writers_after_fork(void)
{
    for (struct mp_ring_writer *lane = mp_self.lane; mp_ring_writer_is_busy(lane);
         lane = lane->nested) {
        /* The slot was not inherited: give the interrupted hook somewhere harmless to write. */
        MP_SYS_UNGUARDED(mmap, lane->slot, MP_RING_STRIDE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
        lane->slot->tail = lane->head;
        table[lane->index].lane = NULL;
    }
    for (uint32_t index = 0; index < table_length; index++)
        table[index].owner = FREE;
    mp_self.lane = NULL;
    mp_self.retry_at = 0;
}
