/* placement.h: for each site, which threads allocated, first touched and used it, and how that
 * suits a machine with several NUMA nodes. Use from the query's thread. */
#pragma once

#include "report/analysis/traffic.h"

enum mp_pattern {
    MP_PATTERN_UNCLEAR,
    /* Nothing to change: */
    MP_PATTERN_LOCAL,
    MP_PATTERN_INTERLEAVED, /* written from several nodes at once, and already spread over them */
    /* From here on, something to change: */
    MP_PATTERN_PLACED_ELSEWHERE, /* allocate or first-touch it where it is used */
    MP_PATTERN_IN_TURNS,         /* pin the threads, or migrate the pages */
    MP_PATTERN_SHARED_READ,      /* replicate it */
    MP_PATTERN_SHARED_WRITTEN,   /* interleave it */
    MP_PATTERN_COUNT
};
/* NULL for MP_PATTERN_UNCLEAR. */
extern const char *const mp_pattern_names[MP_PATTERN_COUNT];

/* The thread that did most of something. */
struct mp_main_thread {
    const struct mp_thread *thread; /* NULL where not known */
    double percent;                 /* its share */
    unsigned thread_count;          /* of all the threads that did some of it */
};

struct mp_object_placement {
    struct mp_numa_weight weight;
    const struct mp_alloc_site *site;
    enum mp_pattern pattern;
    bool predicted; /* on one node: the pattern is what would happen if each thread had a node of
                       its own */
    struct mp_main_thread allocator, first_toucher, user;
    const struct mp_function *first_touched_in; /* may be NULL */
    int first_touch_node, memory_node;          /* the commonest; may be MP_NO_NODE */
    double memory_node_percent;
    double store_percent; /* of the samples after the set-up */
    uint64_t page_moves;  /* that were seen */
};

/* An array of struct mp_object_placement, heaviest first, which the query owns. NULL on failure. */
const GArray *mp_placements_of(struct mp_query *query, struct mp_error *err);
/* See mp_query_start. */
bool mp_placements_start(struct mp_query *query, struct mp_error *err);
