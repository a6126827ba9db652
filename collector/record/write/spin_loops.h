/* spin_loops.h: tells spin loops in which threads really wait from those that they pass straight
 * through, as at a free lock. Each sample in a loop counts as a vote: its thread is about to repeat
 * the loop, or to leave it. Use from one thread at a time. */
#pragma once

#include "binary/decode/data_flow.h"

struct mp_spin {
    GHashTable *inside, *after_pause; /* sets of link addresses */
    GArray *location_ids;
    uint64_t rounds, exits;
    bool waits; /* the verdict at the last review; true before the first */
};

/* An empty table of loops. The caller frees it with g_hash_table_unref. */
GHashTable *mp_spin_loops_new(void);

/* Adds a location to its loop, which the table owns. The site must be one that spins. */
struct mp_spin *mp_spin_loops_join(GHashTable *spins, uint32_t module_id, uint32_t location_id,
                                   const struct mp_mapped_instruction *site);
/* Counts a sample at one of the loop's locations, given by its link address. */
void mp_spin_vote(struct mp_spin *spin, uint64_t address, const struct mp_access *access);
/* Counts the votes, and appends the uint32_t ids of the locations whose verdict has changed. */
void mp_spin_loops_review(GHashTable *spins, GArray *changed);
