/* shadow_memory.h: the program's memory as a trace sees it. Stores stay here.
 *
 * The library never loads from the program's addresses itself, since another thread may unmap them
 * at any moment. The kernel makes each load, and reports a bad address as an error. It is first
 * asked whether the page is ordinary memory that is mapped in, so that nothing is paged in and no
 * device or userfaultfd is touched. Use from one thread at a time. */
#pragma once

#include "memprof_trace.h"

#include <stdbool.h>

enum {
    MP_SHADOW_LINES = 2048,
    MP_SHADOW_SLOT_BITS = 12,
    MP_SHADOW_PAGE_BITS = 9,
    MP_SHADOW_BLOCK_BYTES = 1024, /* the most that one load may fetch */
};

struct mp_shadow_line {
    uint64_t address;
    uint64_t known; /* a bit for each byte */
    /* For the tracer. They start zeroed. */
    int16_t probe_ticks;
    bool was_accessed, was_probed;
    uint8_t bytes[MP_TRACE_LINE_BYTES];
};

struct mp_shadow_memory {
    long tid;
    unsigned line_count, blank_count;
    unsigned system_calls;                    /* since the reset: most of a trace's cost */
    uint16_t slots[1 << MP_SHADOW_SLOT_BITS]; /* an index plus one */
    uint64_t pages[1 << MP_SHADOW_PAGE_BITS]; /* recent answers: a page's number, and its kind */
    _Alignas(MP_SHADOW_BLOCK_BYTES) uint8_t block[MP_SHADOW_BLOCK_BYTES];
    struct mp_shadow_line lines[MP_SHADOW_LINES];
};

/* Forgets everything. False if the kernel refuses the calls that this needs. */
bool mp_shadow_reset(struct mp_shadow_memory *shadow, long tid);
/* The line that holds the address. NULL if it is new and there is no room. */
struct mp_shadow_line *mp_shadow_line(struct mp_shadow_memory *shadow, uint64_t address);

/* Fetches what it lacks in aligned blocks of fetch_bytes, which brings those into the cache. */
bool mp_shadow_load(struct mp_shadow_memory *shadow, uint64_t address, unsigned size_bytes,
                    void *data, unsigned fetch_bytes);
bool mp_shadow_store(struct mp_shadow_memory *shadow, uint64_t address, unsigned size_bytes,
                     const void *data);
/* Times a load from the real memory: see mp_trace_step.extra_ticks. May give MP_NOT_TIMED. */
int16_t mp_shadow_time_load(struct mp_shadow_memory *shadow, uint64_t address);
