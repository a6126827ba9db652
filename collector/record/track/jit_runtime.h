/* jit_runtime.h: what a process that generates or interprets its code tells about that code. */
#ifndef MP_JIT_RUNTIME_H
#define MP_JIT_RUNTIME_H

#include "binary/symbol/perf_map.h"
#include "record/track/tracker.h"

/* Starts zeroed. */
struct mp_jit {
    struct mp_perf_map *perf_map; /* NULL until one is found */
    uint64_t now_ns;              /* of the record in hand */
    uint64_t read_ns;             /* when the map was last read */
    int64_t next_search_us;
    bool warned;
    uint32_t cpython_samples;
    bool hides_objects; /* CPython's own allocator is in use */
};

/* Sets the time that the questions below are about. Records come in the order of their times. */
static inline void mp_jit_advance(struct mp_jit *jit, uint64_t time_ns)
{
    jit->now_ns = time_ns;
}

/* The function at an address in executable memory that is no ELF file's; NULL if none is known.
 * Borrowed until the next call. */
const struct mp_generated *mp_jit_function(struct mp_tracked_process *process, uint64_t address);
/* Whether other code may have lain there than the live process has now. */
bool mp_jit_was_replaced(struct mp_tracked_process *process, uint64_t address);
/* While this stays the same, so do the names that were found. */
uint64_t mp_jit_version(struct mp_tracked_process *process);
/* A new mapping ends the names of the code that lay there before. */
void mp_jit_note_mapping(struct mp_tracked_process *process, uint64_t start, uint64_t end,
                         bool executable);
/* Warns, once an interpreter has enough samples, of the settings that would show more of it. */
void mp_jit_note_sample(struct mp_tracked_process *process, uint64_t ip);

#endif
