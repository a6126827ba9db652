/* key_ranks.h: sums weights by key, then ranks the heaviest keys. Keys are borrowed, and compared
 * as pointers. Use from one thread at a time. */
#pragma once

#include "report/query/query.h"

struct mp_key_ranks {
    struct mp_number_map *places; /* in entries, plus one */
    GArray *entries;
    GPtrArray *keys; /* after finish: the ranked keys, heaviest first */
};

struct mp_key_ranks mp_key_ranks_new(struct mp_query *query); /* which owns the memory */
void mp_key_ranks_add(struct mp_key_ranks *ranks, const void *key, uint64_t weight);
/* Ranks up to limit keys. Of two with equal weights, the one that was added first wins. */
void mp_key_ranks_finish(struct mp_key_ranks *ranks, size_t limit);
/* Call after finish. Every unranked key gives keys->len. */
size_t mp_key_ranks_get(const struct mp_key_ranks *ranks, const void *key);
