/* ring_writer.h: how a hook writes records. A lane is one writer's private state and its slot in
 * the arena. Each thread has one, and a signal handler that interrupts a hook gets another.
 *
 *     struct mp_ring_writer *lane = mp_ring_writer_enter();
 *     if (lane) { record = mp_ring_writer_reserve(...); fill it; mp_ring_writer_publish(...);
 * mp_ring_writer_leave(); }
 *
 * The hot path writes only to memory that this thread alone writes. */
#ifndef MP_RING_WRITER_H
#define MP_RING_WRITER_H

#include "current_thread.h"
#include "memprof_records.h"
#include "sampling/perf_events.h"
#include "stack/stack_cache.h"
#include "sys.h"
#include "transport/channel.h"

/* Lanes are wiped on fork, so a child's first hook takes the slow path however it was forked. */
enum mp_ring_writer_state { MP_RING_WRITER_DETACHED, MP_RING_WRITER_IDLE };
/* Any other state means busy. It is where the hook's frame is, so a jump can tell if it leaves. */
#define MP_RING_WRITER_BUSY_HERE ((uintptr_t)__builtin_dwarf_cfa())

struct mp_ring_writer {
    volatile uintptr_t state;
    bool stamps_are_cycles;
    uint64_t stamp;            /* of the hook under way */
    _Atomic uint64_t check_at; /* the stamp after which to look at the stream again */
    uint64_t head, limit;      /* records that end before limit need no further checks */
    uint8_t *data;
    struct mp_ring *ring;
    uintptr_t last_allocation; /* lets operator new see that malloc recorded its block */

    struct mp_channel *channel;
    struct mp_ring_writer *nested;
    uint32_t index;
    struct mp_thread_launch launch;
    struct mp_thread_events events;
    _Atomic bool has_timer;
    int timer;
    char text[2 * MP_MAX_TEXT_BYTES]; /* scratch space, since stacks may be small */
    struct mp_stack_cache stacks;     /* last: its pool follows */
};

enum mp_urgency {
    MP_URGENCY_SAMPLE,  /* never waits */
    MP_URGENCY_ROUTINE, /* small blocks: leave the end of a full ring to the rest */
    MP_URGENCY_IMPORTANT,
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
        if (MP_LIKELY(writer->stamp <
                      atomic_load_explicit(&writer->check_at, memory_order_relaxed)))
            return writer;
        writer->state = MP_RING_WRITER_IDLE;
    }
    return mp_ring_writer_enter_slow_path();
}

MP_INLINE void mp_ring_writer_leave(struct mp_ring_writer *writer)
{
    atomic_signal_fence(memory_order_seq_cst);
    writer->state = MP_RING_WRITER_IDLE;
}

/* Space for a record, with its header filled in. NULL if the ring stays full. */
MP_INLINE void *mp_ring_writer_reserve(struct mp_ring_writer *writer, enum mp_record_type type,
                                       size_t bytes, uint32_t argument, enum mp_urgency urgency)
{
    size_t words = (bytes + 7) / 8;
    if (MP_UNLIKELY(writer->head + words * 8 > writer->limit) &&
        !mp_ring_writer_make_room(writer, words * 8, urgency))
        return NULL;
    struct mp_record *record = (struct mp_record *)(writer->data + writer->head % MP_RING_BYTES);
    *record = (struct mp_record){(uint16_t)type, (uint16_t)words, argument, writer->stamp};
    writer->head += words * 8;
    return record;
}

MP_INLINE void mp_ring_writer_publish(struct mp_ring_writer *writer)
{
    atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);
}

/* Writes a whole record that is not on the hot path: a header, body, then text unless it is NULL.
 * False if it was dropped. */
bool mp_ring_writer_write(struct mp_ring_writer *writer, enum mp_record_type type,
                          uint32_t argument, const void *body, size_t body_bytes, const char *text);
/* The same, from enter to leave. */
bool mp_ring_writer_record(enum mp_record_type type, uint32_t argument, const void *body,
                           size_t body_bytes, const char *text);
bool mp_ring_writer_record_value(enum mp_record_type type, uint64_t value);
void mp_ring_writer_record_notice(enum mp_notice notice);
/* Records the process's CPU time so far, unless system calls are forbidden. */
void mp_ring_writer_record_usage(void);

/* Whether the program may be held up a little longer for the collector. Call before each slice of
 * a wait that began at since_stamp: this keeps the account. */
bool mp_ring_writer_may_wait(const struct mp_channel *channel, uint64_t since_stamp);

#endif
