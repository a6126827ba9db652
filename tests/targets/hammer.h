// Work for the targets, in a form whose addresses a timer sample gives exactly.
#ifndef HAMMER_H
#define HAMMER_H
#include "../awkward/witness.h"

#define HAMMER_WORDS ((size_t)1 << 13)
#define HAMMER_BYTES (HAMMER_WORDS * sizeof(uint64_t))

static inline int64_t thread_cpu_ns(void)
{
    struct timespec now;
    MUST(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// Spends 0.2 s of CPU time on HAMMER_BYTES, or the part of that which WORK_PERCENT asks for.
// A locked addition is slow even when it hits the cache.
static NAMED void hammer(void *block)
{
    uint64_t *words = (uint64_t *)block;
    for (int64_t end = thread_cpu_ns() + work_ns(200); thread_cpu_ns() < end;)
        for (size_t i = 0; i < 16 * HAMMER_WORDS; i++)
            __atomic_fetch_add(&words[i % HAMMER_WORDS], 1, __ATOMIC_RELAXED);
}
#endif
