/* jit_runtime.h: names generated code from the process's /tmp/perf-PID.map. Private to the tracker
 * and its thread. */
#pragma once

#include "record/track/unnamed_code.h"

/* Starts zeroed. Set now_ns for each record; they come in time order. */
struct mp_jit {
    struct mp_perf_map *perf_map; /* NULL until one is found */
    uint64_t now_ns;              /* the time that the functions below answer for */
    uint64_t read_ns;             /* when the map was last read */
    int64_t next_search_us;
    bool warned;
    struct mp_unnamed_code unnamed;
};

/* The function at an address in executable memory that is no ELF file's; NULL if none is known.
 * Borrowed until the next call. */
const struct mp_generated *mp_jit_function(struct mp_tracked_process *process, uint64_t address);
/* Whether the code at this address may have been replaced since the current record. */
bool mp_jit_was_replaced(struct mp_tracked_process *process, uint64_t address);
/* A number that changes whenever names that were found earlier may have changed. */
uint64_t mp_jit_version(struct mp_tracked_process *process);
/* A new mapping ends the names of the code that lay there before. */
void mp_jit_note_mapping(struct mp_tracked_process *process, uint64_t start, uint64_t end,
                         bool executable);
/* Looks for a map once more, since some run times write it as they exit. Frees the rest. */
void mp_jit_end(struct mp_tracked_process *process);
/* Takes each sample of the main source. */
void mp_jit_note_sample(struct mp_tracked_process *process, uint64_t ip);
