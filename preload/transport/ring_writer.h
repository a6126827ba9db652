/* ring_writer.h: how a hook writes records. A ring writer is one ring of the shared memory, with
 * the private state that is needed to write to it. Each thread borrows one from the pool, and a
 * signal handler that interrupts a hook gets another. Only that thread writes with it.
 *
 *     struct mp_ring_writer *writer = mp_ring_writer_enter();
 *     if (writer) {
 *         record = mp_ring_writer_reserve(writer, ...);
 *         if (record) { fill it in; mp_ring_writer_publish(writer); }
 *         mp_ring_writer_leave(writer);
 *     }
 *
 * The hot path writes only to memory that no other thread writes. */
#pragma once

#include "current_thread.h"
#include "memprof_records.h"
#include "python/python_stacks.h"
#include "sampling/perf_events.h"
#include "stack/stack_cache.h"
#include "sys.h"
#include "transport/channel.h"

/* Writers are zeroed on fork, which makes them detached. So a child's first hook takes the slow
 * path, however the child was forked. */
enum mp_ring_writer_state { MP_RING_WRITER_DETACHED, MP_RING_WRITER_IDLE };
/* Any other state means busy, and is the address of the hook's frame. By that a longjmp can tell
 * whether it leaves the hook. */
#define MP_RING_WRITER_BUSY_HERE ((uintptr_t)__builtin_dwarf_cfa())

struct mp_ring_writer {
    uintptr_t state; /* signal fences order it */
    bool stamps_are_cycles;
    uint64_t stamp; /* of the hook under way */
    /* The stamp after which to take the slow path again. Other threads may zero it. Not _Atomic,
     * whose loads a compiler keeps apart from their comparison. */
    uint64_t check_at;
    uint64_t head, limit; /* records that end before limit need no further checks */
    uintptr_t origin;     /* plus head is the address of the next record, up to limit */
    struct mp_ring *ring;
    uintptr_t last_allocation; /* lets operator new see that malloc recorded its block */

    /* For hook_pymalloc.c: how many more records may be short, and their upper address bits. */
    int short_records;
    uintptr_t short_base;

    struct mp_channel *channel;
    struct mp_ring_writer *nested; /* for a signal handler that interrupts this one */
    uint32_t index;                /* in the pool, and of its ring */
    struct mp_thread_launch launch;
    struct mp_thread_events events;
    _Atomic bool has_timer;
    int timer;                        /* of the `signal` source */
    char text[2 * MP_MAX_TEXT_BYTES]; /* scratch space, since stacks may be small */
    struct mp_python_cache python;
    struct mp_stack_cache stacks; /* last: its pool follows */
};

/* What a record does when the ring is full. */
enum mp_urgency {
    MP_URGENCY_SAMPLE,    /* is dropped at once */
    MP_URGENCY_ROUTINE,   /* waits, and leaves the ring's last bytes to important records */
    MP_URGENCY_IMPORTANT, /* waits, and may fill the ring */
};

/* Sets up the calling thread's writer and starts its sampling. Its first hook would do that too,
 * but sampling should not wait for one. */
void mp_ring_writer_start_thread(void);
/* Gives the writer its ring in this channel, in place of any in an earlier one. */
bool mp_ring_writer_map_ring(struct mp_ring_writer *writer, struct mp_channel *channel);
MP_COLD struct mp_ring_writer *mp_ring_writer_enter_slow_path(void);
MP_COLD bool mp_ring_writer_make_room(struct mp_ring_writer *writer, size_t bytes,
                                      enum mp_urgency urgency);
/* Counts a record that was not written. released is the block that it would have freed, or 0. */
MP_COLD void mp_ring_writer_count_drop(uintptr_t released, bool about_mappings);

/* Accepts NULL. */
MP_INLINE bool mp_ring_writer_is_busy(const struct mp_ring_writer *writer)
{
    return writer && writer->state > MP_RING_WRITER_IDLE;
}

/* NULL if nothing can be recorded now. */
MP_INLINE struct mp_ring_writer *mp_ring_writer_enter(void)
{
    struct mp_ring_writer *writer = mp_self.writer;
    if (MP_LIKELY(writer && writer->state == MP_RING_WRITER_IDLE)) {
        writer->state = MP_RING_WRITER_BUSY_HERE;
        atomic_signal_fence(memory_order_seq_cst);
        writer->stamp =
            MP_LIKELY(writer->stamps_are_cycles) ? mp_arch_cycle_counter() : mp_sys_now_ns();
        if (MP_LIKELY(writer->stamp < writer->check_at))
            return writer;
        writer->state = MP_RING_WRITER_IDLE;
    }
    return mp_ring_writer_enter_slow_path();
}

/* The usual case of mp_ring_writer_enter, which sets *stamp in place of the writer's. writer is
 * mp_self.cycle_writer. */
MP_INLINE bool mp_ring_writer_try_enter(struct mp_ring_writer *writer, uint64_t *stamp)
{
    if (MP_UNLIKELY(!writer || writer->state != MP_RING_WRITER_IDLE))
        return false;
    writer->state = MP_RING_WRITER_BUSY_HERE;
    atomic_signal_fence(memory_order_seq_cst);
    *stamp = mp_arch_cycle_counter();
    if (MP_LIKELY(*stamp < writer->check_at))
        return true;
    writer->state = MP_RING_WRITER_IDLE;
    return false;
}

/* For records that may have the stamp of the writer's last one. False if it is not idle. */
MP_INLINE bool mp_ring_writer_enter_unstamped(struct mp_ring_writer *writer)
{
    if (MP_UNLIKELY(writer->state != MP_RING_WRITER_IDLE))
        return false;
    writer->state = MP_RING_WRITER_BUSY_HERE;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

MP_INLINE void mp_ring_writer_leave(struct mp_ring_writer *writer)
{
    atomic_signal_fence(memory_order_seq_cst);
    writer->state = MP_RING_WRITER_IDLE;
}

/* bytes is a whole number of words. NULL if the ring stays full. */
MP_INLINE void *mp_ring_writer_reserve_bytes(struct mp_ring_writer *writer, size_t bytes,
                                             enum mp_urgency urgency)
{
    if (MP_UNLIKELY(writer->head + bytes > writer->limit) &&
        !mp_ring_writer_make_room(writer, bytes, urgency))
        return NULL;
    void *start = (void *)(writer->origin + writer->head);
    writer->head += bytes;
    return start;
}

/* The same for a record, with its header filled in. */
MP_INLINE void *mp_ring_writer_reserve(struct mp_ring_writer *writer, enum mp_record_type type,
                                       size_t bytes, uint32_t argument, enum mp_urgency urgency)
{
    size_t words = (bytes + 7) / 8;
    struct mp_record *record = mp_ring_writer_reserve_bytes(writer, words * 8, urgency);
    if (MP_LIKELY(record))
        *record = (struct mp_record){(uint16_t)type, (uint16_t)words, argument, writer->stamp};
    return record;
}

MP_INLINE void mp_ring_writer_publish(struct mp_ring_writer *writer)
{
    /* Pairs with the reader's acquire of head. */
    atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);
}

/* Writes a whole record that is not on the hot path: a header, body, then text unless it is NULL.
 * False if it was dropped. */
bool mp_ring_writer_write(struct mp_ring_writer *writer, enum mp_record_type type,
                          uint32_t argument, const void *body, size_t body_bytes, const char *text);
/* These enter the calling thread's writer, write one record or count it as dropped, and leave. */
bool mp_ring_writer_record(enum mp_record_type type, uint32_t argument, const void *body,
                           size_t body_bytes, const char *text);
bool mp_ring_writer_record_value(enum mp_record_type type, uint64_t value);
void mp_ring_writer_record_notice(enum mp_notice notice);
/* Records the process's CPU time so far, unless system calls are forbidden. */
void mp_ring_writer_record_usage(void);

/* Whether the program may wait a little longer for the collector. since_stamp is when the wait
 * began. Call this before each slice of the wait: it charges the time to a budget that all threads
 * share. */
bool mp_ring_writer_may_wait(const struct mp_channel *channel, uint64_t since_stamp);
