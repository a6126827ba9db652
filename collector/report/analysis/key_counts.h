/* key_counts.h: counts how often each of a few keys occurs, such as threads or nodes.
 * Use from one thread. */
#pragma once

#include "report/query/sample_fields.h"

struct mp_key_count {
    uintptr_t key;
    uint64_t count;
};

/* Makes a GArray of struct mp_key_count, which the caller owns. The commonest key stays first. */
GArray *mp_key_counts_new(void);
void mp_key_counts_add(GArray *counts, uintptr_t key);
void mp_key_counts_add_node(GArray *nodes, int node); /* leaves out MP_NO_NODE */
uint64_t mp_key_counts_total(const GArray *counts);
/* All zero if nothing was counted. */
struct mp_key_count mp_key_counts_commonest(const GArray *counts);
/* The chance that two different occurrences, drawn at random, have different keys. */
double mp_key_counts_diversity(const GArray *counts);
