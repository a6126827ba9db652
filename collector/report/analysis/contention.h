/* contention.h: whether two threads used one cache line at the same time, and the same bytes of it.
 *
 * When one thread is sampled on the line, the other's sample nearest in time should be on it as
 * often as any of its samples are. If they take turns, it is on the line far less often.
 * The judgement only borrows its arguments, and keeps no state. */
#pragma once

#include "report/query/query.h"

/* What one sample did to a cache line. Its address is exact, or a stable estimate. */
struct mp_line_access {
    uint64_t time_ns, address;
    uint64_t used, written; /* a bit for each byte of the line, the code around it included */
    const struct mp_thread *thread;
    const struct mp_stack *stack;
    const struct mp_alloc_site *site;
    uint32_t number; /* the sample's */
    uint32_t block_id, latency_cycles;
    uint32_t tick; /* its index in the thread's ticks */
    int16_t cpu;
    bool locked, hitm;
};

/* Any sample: proof that its thread was running. */
struct mp_tick {
    uint64_t time_ns;
    const struct mp_line_access *access; /* NULL unless it is on the line that is being judged */
};

/* All of a thread's ticks, in time order. */
struct mp_ticks {
    struct mp_tick *all;
    size_t count;
};

/* One thread's use of one block's part of a line. Its accesses show that the block was alive. */
struct mp_contender {
    const struct mp_line_access *accesses; /* in time order; at least one */
    size_t count;
    const struct mp_ticks *ticks;
};

enum mp_verdict { MP_VERDICT_NONE, MP_VERDICT_FALSE, MP_VERDICT_TRUE, MP_VERDICT_WAITING };

/* A thread whose samples are further apart than longest_gap_ns may have slept in between. */
enum mp_verdict mp_contention_judge(const struct mp_contender *a, const struct mp_contender *b,
                                    uint64_t longest_gap_ns);
