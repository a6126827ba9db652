/* removal.h: removes memory from a tracked process in a way that can be undone. Private to the
 * tracker and its thread.
 *
 * A hook records a release before the real call, which may then fail or only move the memory. */
#pragma once

#include "record/track/tracked_process.h"

/* Starts zeroed, which stands for nothing taken. */
struct mp_removal {
    uint64_t start, end;
    struct mp_live_block block; /* start is 0 unless a heap block was taken */
    struct mp_saved_spans spans;
    struct mp_ranges *regions, *loaded_modules; /* NULL unless mappings were taken */
};

void mp_removal_clear(struct mp_removal *removal);

/* Ends a heap block and the named ranges in it. Here and below, removal is NULL if the call cannot
 * fail. Otherwise it is replaced by what was removed, unless no block starts there. */
void mp_remove_block(struct mp_tracked_process *process, uint64_t start, uint64_t time_ns,
                     struct mp_removal *removal);
/* Ends the mappings and names in a range, but leaves the regions. */
void mp_remove_spans(struct mp_tracked_process *process, uint64_t start, uint64_t end,
                     uint64_t time_ns);
void mp_remove_mappings(struct mp_tracked_process *process, uint64_t start, uint64_t end,
                        uint64_t time_ns, struct mp_removal *removal);
/* For mappings that are about to be mapped at a second address too. Removes nothing. */
void mp_removal_copy_mappings(struct mp_removal *removal, const struct mp_tracked_process *process,
                              uint64_t start, uint64_t end);

/* Puts everything back as it was, with its rows in the capture. Clears the removal. */
void mp_removal_undo(struct mp_removal *removal, struct mp_tracked_process *process);
/* Moves the mappings to [start, end), replacing what is there. They are cut short, or the last one
 * is grown, to fit. Clears the removal. */
void mp_removal_move(struct mp_removal *removal, struct mp_tracked_process *process, uint64_t start,
                     uint64_t end, uint64_t time_ns);
