/* access_patterns.h: what the code around an instruction does whenever that instruction runs.
 * Keeps no state. Use an image from one thread at a time. */
#pragma once

#include "binary/decode/data_flow.h"

enum { MP_MAX_NEARBY = 16 };

struct mp_nearby {
    int offset; /* from the address that the instruction itself accesses */
    unsigned size_bytes, direction;
};

/* The other accesses within a cache line's length of the site's own. Those behind a branch are left
 * out: code that seldom writes should not count as a writer. Returns how many there are. */
size_t mp_access_patterns_nearby(const struct mp_mapped_instruction *site,
                                 struct mp_nearby nearby[MP_MAX_NEARBY]);
/* How far the site's address moves in each round of its loop, if that is always the same and less
 * than a cache line; otherwise 0, as also for a hash table's probe. */
int mp_access_patterns_step(const struct mp_mapped_instruction *site);
/* Whether the site is in a loop that only waits for another thread. */
bool mp_access_patterns_spins(const struct mp_mapped_instruction *site);
