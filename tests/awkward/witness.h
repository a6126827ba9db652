// A 32 MiB block read at random for about 0.3 s of the calling thread's CPU time.
// WORK_PERCENT in the environment shortens that, for a test that needs few samples.
// Include this header first: it sets _GNU_SOURCE.
#ifndef WITNESS_H
#define WITNESS_H
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Keeps a function whole and under its own name (no inlining, no clones).
#ifdef __clang__
#define NAMED __attribute__((noinline, unused))
#else
#define NAMED __attribute__((noinline, noipa, unused))
#endif
#define MUST(c)                                                                                    \
    do {                                                                                           \
        if (!(c)) {                                                                                \
            printf("failed: %s\n", #c);                                                            \
            fflush(stdout);                                                                        \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)
#define TEMP_DIR (getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp")
#define WITNESS_BYTES ((size_t)32 << 20)
#define WITNESS_WORDS (WITNESS_BYTES / sizeof(uint64_t))

static int64_t work_percent = 100;

// Read before main, since some programs clear their environment.
__attribute__((constructor)) static void read_work_percent(void)
{
    const char *given = getenv("WORK_PERCENT");
    if (given)
        work_percent = strtol(given, NULL, 10);
}

static inline int64_t work_ns(int64_t full_ms)
{
    return full_ms * 10000 * work_percent;
}

static NAMED uint64_t *make_witness(void)
{
    uint64_t *w = (uint64_t *)malloc(WITNESS_BYTES);
    MUST(w);
    for (size_t i = 0; i < WITNESS_WORDS; i++)
        w[i] = i;
    return w;
}

// Returns 1 when every word read was intact, however many reads fitted in the time.
static NAMED int use_witness(const volatile uint64_t *w)
{
    struct timespec from, now;
    uint64_t state = 1, wrong = 0;
    MUST(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &from) == 0);
    do {
        for (int n = 0; n < 100000; n++) {
            state = state * 6364136223846793005u + 1;
            uint64_t i = (state >> 33) % WITNESS_WORDS;
            wrong |= w[i] ^ i;
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - from.tv_sec) * 1000000000LL + now.tv_nsec - from.tv_nsec < work_ns(300));
    return wrong == 0;
}

// The block is left allocated, so it is still live when the process ends.
static inline void witness(void)
{
    puts(use_witness(make_witness()) ? "witness ok" : "witness damaged");
    fflush(stdout);
}

// Short-lived heap blocks, small and large, that the compiler cannot remove.
static NAMED void churn(int blocks)
{
    for (int i = 0; i < blocks; i++) {
        void *volatile p = malloc((size_t)16 << (i % 16));
        free(p);
    }
}
#endif
