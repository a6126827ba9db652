#include "record/timing/calibration.h"

#include "binary/arch.h"
#include "util/clock.h"

#include <glib.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LINE_WORDS = 8,
    LINE_BYTES = MP_CURVE_LINE_BYTES,
    FIRST_BYTES = 16 << 10,
    MOST_BYTES = 64 << 20,
    HUGE_PAGE_BYTES = 2 << 20,
    FLUSHED_BYTES = 512 << 10,
    MOST_POINTS = 32,
    LOADS = 512,
    FAULTS = 32,
    PAGE_BYTES = 4096,
    /* An interrupt only ever adds time, so the best of these counts. */
    TRIES = 3,
    MULTIPLIES = 10000,
    CYCLES_PER_MULTIPLY = 3,
};

static double measure_cycle(void)
{
    uint64_t start_ns = mp_now_ns(), value = start_ns | 1;
    for (int i = 0; i < MULTIPLIES; i++) {
        __asm__ volatile("" : "+r"(value));
        value *= value;
    }
    return (double)(mp_now_ns() - start_ns + 1) / MULTIPLIES / CYCLES_PER_MULTIPLY;
}

static double time_sweep(const volatile uint64_t *words, uint64_t lines)
{
    uint64_t start_ns = mp_now_ns();
    for (const volatile uint64_t *word = words; word < words + lines * LINE_WORDS;
         word += (size_t)2 * LINE_WORDS)
        (void)word[0], (void)word[LINE_WORDS];
    return (double)(mp_now_ns() - start_ns) / (double)lines;
}

/* Every word is 0, so adding it makes each load wait for the last. */
static double time_chain(const volatile uint64_t *words, uint64_t lines)
{
    uint64_t start_ns = mp_now_ns(), zero = 0;
    uint32_t random = (uint32_t)start_ns;
    for (int i = 0; i < LOADS; i++) {
        random = random * 1664525 + 1013904223;
        const volatile uint64_t *line = words + (random * lines >> 32) * LINE_WORDS;
        __asm__ volatile("" : "+r"(line));
        zero = line[zero];
    }
    return (double)(mp_now_ns() - start_ns) / LOADS;
}

static void flush(const uint64_t *words, uint64_t lines)
{
    for (uint64_t line = 0; line < lines; line++)
        mp_arch_flush_line(words + line * LINE_WORDS);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static struct mp_curve_point measure_point(const uint64_t *words, uint64_t bytes, bool flushes)
{
    struct mp_curve_point point = {bytes, INFINITY, INFINITY};
    uint64_t lines = bytes / LINE_BYTES;
    for (int i = 0; i < TRIES; i++) {
        if (flushes)
            flush(words, lines);
        if (flushes || i == 0 || bytes <= HUGE_PAGE_BYTES)
            point.line_ns = fmin(point.line_ns, time_sweep(words, lines));
        if (flushes)
            flush(words, lines);
        point.latency_ns = fmin(point.latency_ns, time_chain(words, lines));
    }
    return point;
}

static double measure_fault(volatile char *fresh)
{
    uint64_t start_ns = mp_now_ns();
    for (size_t page = 0; page < FAULTS; page++)
        fresh[page * PAGE_BYTES] = 0;
    return (double)(mp_now_ns() - start_ns) / FAULTS;
}

/* The last point, from `first` on, that is no slower than the limit. */
static unsigned last_within(const struct mp_curve_point *points, unsigned count, unsigned first,
                            double limit_ns)
{
    unsigned last = count - 1;
    while (last > first && points[last].latency_ns > limit_ns)
        last--;
    return last;
}

void mp_calibration_fit(struct mp_latency_curve *curve, const struct mp_curve_point *points,
                        unsigned count, struct mp_curve_point dram)
{
    /* At four times a level's size, three loads in four go to the next. */
    enum { POINTS_TO_NEXT_LEVEL = 4 };
    const double knee = 1.5;
    unsigned typical = 0;
    for (int level = MP_IN_L1; level < MP_IN_DRAM; level++) {
        struct mp_curve_point found = points[typical];
        if (level == MP_IN_L3)
            found.latency_ns = fmin(found.latency_ns, dram.latency_ns / 3);
        double limit_ns = level == MP_IN_L3 ? (2 * found.latency_ns + dram.latency_ns) / 3
                                            : found.latency_ns * knee;
        unsigned last =
            last_within(points, count, typical - MIN(typical, POINTS_TO_NEXT_LEVEL), limit_ns);
        found.bytes = points[last].bytes;
        curve->levels[level] = found;
        typical = MIN(last + POINTS_TO_NEXT_LEVEL, count - 1);
    }
    dram.bytes = 0;
    curve->levels[MP_IN_DRAM] = dram;
}

bool mp_calibrate(struct mp_latency_curve *curve, uint64_t max_memory_bytes)
{
    size_t most_bytes = max_memory_bytes ? CLAMP(max_memory_bytes / 4 / HUGE_PAGE_BYTES, 1,
                                                 MOST_BYTES / HUGE_PAGE_BYTES) *
                                               HUGE_PAGE_BYTES
                                         : MOST_BYTES;
    size_t mapped_bytes = most_bytes + 2 * HUGE_PAGE_BYTES;
    char *memory = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    /* Huge pages are quicker to make, and keep the TLB out of the figures. */
    uint64_t *words = (void *)(memory + -(uintptr_t)memory % HUGE_PAGE_BYTES);
    char *small_pages = (char *)words + most_bytes;
    madvise(words, most_bytes, MADV_HUGEPAGE);
    madvise(small_pages, HUGE_PAGE_BYTES, MADV_NOHUGEPAGE);
    curve->cycle_ns = curve->fault_ns = INFINITY;
    for (size_t i = 0; i < TRIES; i++) {
        curve->cycle_ns = fmin(curve->cycle_ns, measure_cycle());
        curve->fault_ns =
            fmin(curve->fault_ns, measure_fault(small_pages + i * FAULTS * PAGE_BYTES));
    }
    uint64_t filled = FLUSHED_BYTES;
    memset(words, 0, filled);
    struct mp_curve_point dram = measure_point(words, FLUSHED_BYTES, true),
                          points[MOST_POINTS] = {0};

    unsigned count = 0;
    for (uint64_t bytes = FIRST_BYTES; bytes <= most_bytes; bytes += bytes / (count % 2 ? 2 : 3)) {
        for (; filled < bytes; filled += PAGE_BYTES)
            ((volatile char *)words)[filled] = 0;
        points[count++] = measure_point(words, bytes, false);
        if (bytes > HUGE_PAGE_BYTES && points[count - 1].latency_ns > dram.latency_ns / 2)
            break;
    }
    munmap(memory, mapped_bytes);
    mp_calibration_fit(curve, points, count, dram);
    return true;
}
