/* contention.h: whether two threads used one cache line at the same time, and the same bytes of it.
 *
 * When one thread is sampled on the line, the other's sample nearest in time should be on it as
 * often as any of its samples are. If they take turns, it is far more seldom. */
#ifndef MP_CONTENTION_H
#define MP_CONTENTION_H

#include "report/analysis/field_resolver.h"
#include "report/query/shared_mappings.h"

/* A sample whose address is exact, or a steady estimate. */
struct mp_touch {
    struct mp_byte line;
    uint64_t time_ns, address;
    uint64_t used, written; /* a bit for each byte of the line, the code around it included */
    const struct mp_thread *thread;
    const struct mp_stack *stack;
    const struct mp_alloc_site *site;
    struct mp_typed_offset spot;
    uint32_t block_id, latency_cycles;
    uint32_t tick; /* its place among the thread's */
    int16_t cpu;
    uint16_t size_bytes;
    bool locked, hitm;
};

/* Any sample: proof that its thread was running. */
struct mp_tick {
    uint64_t time_ns;
    const struct mp_touch *touch; /* may be NULL */
};

/* One thread's use of one block's part of a line. Its touches show that the block was alive. */
struct mp_contender {
    const struct mp_touch *touches; /* in time order; at least one */
    size_t count;
    const GArray *ticks; /* all of the thread's, in time order */
};

enum mp_verdict { MP_VERDICT_NONE, MP_VERDICT_FALSE, MP_VERDICT_TRUE, MP_VERDICT_WAITING };

/* A thread whose samples are further apart than longest_gap_ns may have slept in between. */
enum mp_verdict mp_contention_judge(const struct mp_contender *a, const struct mp_contender *b,
                                    uint64_t longest_gap_ns);

#endif
