/* unnamed_code.h: generated code that has no name when it runs, but may get one from a perf map
 * that is written later. Private to the tracker and its thread.
 *
 * Such a map describes only the code that is there at that moment. So the bytes at each address are
 * kept and compared now and then, and what has been replaced gets no name. */
#pragma once

#include "binary/symbol/perf_map.h"
#include "record/track/tracker.h"

/* Starts zeroed. */
struct mp_unnamed_code {
    GHashTable *by_address; /* NULL unless code ran before the process had a map */
    uint32_t module_id;
    uint64_t samples;
    int64_t next_check_us;
};

struct mp_place mp_unnamed_code_place(struct mp_tracked_process *process, uint64_t address);
/* Takes each sample of the main source. */
void mp_unnamed_code_note_sample(struct mp_tracked_process *process, uint64_t ip);
/* Names what the map covers, or else says how to get one. map may be NULL. */
void mp_unnamed_code_finish(struct mp_tracked_process *process, const struct mp_perf_map *map);
