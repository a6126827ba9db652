#include "transport/writer_pool.h"

#include "sampling/signal_sampler.h"
#include "seccomp_filter.h"
#include "transport/ring_writer.h"

#include <errno.h>
#include <sys/mman.h>

enum { SPARE_WRITERS = 16, FIRST_STACK_POOL_BYTES = 4 << 20, STACK_POOL_BYTES = 384 << 10 };

/* An owner is a thread id, negated once that thread has begun to exit, or one of these. */
enum { UNUSED = 0, FREE = INT32_MAX, RESERVED = INT32_MAX - 1 };

static struct {
    struct mp_ring_writer *_Atomic writer;
    _Atomic int32_t owner;
} table[MP_MAX_RINGS];
static _Atomic uint32_t table_length;

/* The first thread often makes most of a program's distinct stacks. */
static size_t stack_pool_bytes(uint32_t index)
{
    return index == 0 ? FIRST_STACK_POOL_BYTES : STACK_POOL_BYTES;
}

static size_t writer_bytes(uint32_t index)
{
    return sizeof(struct mp_ring_writer) + stack_pool_bytes(index);
}

static bool is_gone(int32_t owner)
{
    const struct mp_channel *channel = mp_channel_current();
    return channel && owner != UNUSED && owner < RESERVED &&
           MP_SYS(tgkill, channel->pid, owner < 0 ? -owner : owner, 0) == -ESRCH;
}

static bool try_reserve(uint32_t index, bool even_if_not_exiting)
{
    int32_t owner = table[index].owner;
    if (owner == FREE)
        return atomic_compare_exchange_strong(&table[index].owner, &owner, RESERVED);
    if ((owner >= 0 && !even_if_not_exiting) || !mp_perf_events_released(table[index].writer) ||
        !is_gone(owner))
        return false;
    return atomic_compare_exchange_strong(&table[index].owner, &owner, RESERVED);
}

static struct mp_ring_writer *prepare(uint32_t index)
{
    struct mp_ring_writer *writer = table[index].writer;
    if (!writer)
        writer = mp_sys_map_wiped_on_fork(writer_bytes(index));
    if (!writer) {
        table[index].owner = FREE;
        return NULL;
    }
    mp_perf_events_close(writer);
    mp_signal_sampler_delete_timer(writer);
    writer->state = MP_RING_WRITER_DETACHED;
    writer->index = index;
    writer->nested = NULL;
    writer->launch = (struct mp_thread_launch){0};
    writer->stacks.pool_bytes = (uint32_t)stack_pool_bytes(index);
    table[index].writer = writer;
    return writer;
}

static struct mp_ring_writer *add_writer(void)
{
    uint32_t length = table_length;
    do {
        if (length == MP_MAX_RINGS || mp_sys_forbidden())
            return NULL;
    } while (!atomic_compare_exchange_weak(&table_length, &length, length + 1));
    table[length].owner = RESERVED;
    return prepare(length);
}

struct mp_ring_writer *mp_writer_pool_acquire(void)
{
    /* Some threads end without running destructors, and are never marked as exiting. So each call
     * also checks whether one more owner, in turn, is gone. */
    static _Atomic uint32_t turn;
    uint32_t length = table_length, probed = length ? turn++ % length : 0;
    struct mp_ring_writer *acquired = NULL;
    for (uint32_t index = 0; index < length; index++) {
        if (acquired && table[index].owner == FREE)
            continue;
        if (!try_reserve(index, index == probed))
            continue;
        struct mp_ring_writer *writer = prepare(index);
        if (acquired && writer)
            mp_writer_pool_release(writer); /* prepare has freed its locked memory */
        else if (writer)
            acquired = writer;
    }
    return acquired ? acquired : add_writer();
}

void mp_writer_pool_set_owner(const struct mp_ring_writer *writer, int32_t tid)
{
    table[writer->index].owner = tid > 0 ? tid : RESERVED;
}

void mp_writer_pool_release(const struct mp_ring_writer *writer)
{
    table[writer->index].owner = FREE;
}

void mp_writer_pool_mark_exiting(const struct mp_ring_writer *writer)
{
    int32_t owner = table[writer->index].owner;
    if (owner > 0 && owner < RESERVED)
        table[writer->index].owner = -owner;
}

bool mp_writer_pool_is_exiting(const struct mp_ring_writer *writer)
{
    return table[writer->index].owner < 0;
}

bool mp_writer_pool_owner_is_gone(const struct mp_ring_writer *writer)
{
    int32_t owner = table[writer->index].owner;
    return owner < 0 && is_gone(owner);
}

uint32_t mp_writer_pool_count(void)
{
    return table_length;
}

struct mp_ring_writer *mp_writer_pool_at(uint32_t index)
{
    return table[index].writer;
}

uint32_t mp_writer_pool_live_count(void)
{
    uint32_t live = 0;
    for (uint32_t index = 0, length = table_length; index < length; index++)
        live += table[index].owner > 0 && table[index].owner < RESERVED;
    return live;
}

void mp_writer_pool_visit_mappings(mp_mapping_visitor *visit, void *context)
{
    for (uint32_t index = 0, length = table_length; index < length; index++) {
        struct mp_ring_writer *writer = table[index].writer;
        if (!writer)
            continue;
        visit(writer, writer_bytes(index), context);
        if (writer->ring)
            visit(writer->ring, MP_RING_STRIDE, context);
        for (size_t i = 0; i < MP_MAX_EVENTS; i++) {
            if (writer->events.rings[i].header)
                visit(writer->events.rings[i].header, writer->events.rings[i].bytes, context);
        }
    }
}

void mp_writer_pool_preallocate(void)
{
    struct mp_channel *channel = mp_channel_current();
    for (int i = 0; channel && i < SPARE_WRITERS; i++) {
        struct mp_ring_writer *writer = add_writer();
        if (!writer)
            return;
        mp_ring_writer_map_ring(writer, channel);
        mp_writer_pool_release(writer);
    }
}

void mp_writer_pool_force_slow_path(void)
{
    for (uint32_t index = 0, length = table_length; index < length; index++) {
        struct mp_ring_writer *writer = table[index].writer;
        if (writer)
            __atomic_store_n(&writer->check_at, 0, __ATOMIC_SEQ_CST);
    }
}

void mp_writer_pool_inherit_busy(bool inherited)
{
    /* The child would crash without these calls, so they are made under any filter that allows
     * them. */
    if (!mp_seccomp_filter_all_allow_library())
        return;
    for (struct mp_ring_writer *writer = mp_self.writer; mp_ring_writer_is_busy(writer);
         writer = writer->nested)
        MP_SYS_UNGUARDED(madvise, writer, writer_bytes(writer->index),
                         inherited ? MADV_KEEPONFORK : MADV_WIPEONFORK);
}

void mp_writer_pool_after_fork(void)
{
    for (struct mp_ring_writer *writer = mp_self.writer; mp_ring_writer_is_busy(writer);
         writer = writer->nested) {
        /* The ring was not inherited, so give the interrupted hook somewhere harmless to write. */
        MP_SYS_UNGUARDED(mmap, writer->ring, MP_RING_STRIDE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
        writer->ring->tail = writer->head;
        table[writer->index].writer = NULL;
    }
    for (uint32_t index = 0; index < table_length; index++)
        table[index].owner = FREE;
    mp_self.writer = mp_self.cycle_writer = NULL;
    mp_self.retry_at = 0;
}
