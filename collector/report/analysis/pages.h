/* pages.h: the pages of objects: which threads used each, and when it was first sampled.
 * Use from the query's thread. */
#pragma once

#include "report/query/weight.h"

enum mp_page_use { MP_PAGE_UNCLEAR, MP_PAGE_PRIVATE, MP_PAGE_SHARED, MP_PAGE_USES };

/* One page of a site, or a run of them. */
struct mp_page {
    struct mp_weight weight; /* without the stores */
    const struct mp_alloc_site *site;
    const struct mp_process *process;
    uint64_t address, bytes;
    uint64_t first_ns, last_ns;
    enum mp_page_use use;
    GArray *threads;                  /* counts of struct mp_thread pointers; see key_counts.h */
    GArray *cpu_nodes, *memory_nodes; /* counts of the nodes that are known */
};

struct mp_pages {
    GArray *heaviest; /* of struct mp_page, in that order; the caller owns it */
    uint64_t omitted; /* beyond most_pages */
    uint64_t by_use[MP_PAGE_USES];
    unsigned site_count;
};

/* Neighbouring pages are joined until each site has at most most_runs rows in a process. Both
 * limits may be 0, for none. */
bool mp_pages_find(struct mp_query *query, unsigned most_runs, uint64_t most_pages,
                   struct mp_pages *pages, struct mp_error *err);

struct mp_page_period {
    uint64_t start_ns, end_ns;
    uint64_t samples;
    uint64_t pages, new_pages; /* that were sampled; the new ones in no earlier period */
    uint64_t faults;           /* estimated from those that were sampled */
    bool knows_faults;
};

/* An array of that many equal struct mp_page_period, which the caller owns. It is empty if no
 * sample fell on an object. NULL on failure. */
GArray *mp_pages_over_time(struct mp_query *query, unsigned count, struct mp_error *err);

/* Identifies the sample's page, and sorts by process and then address. Reads those two fields. */
uint64_t mp_page_key(const struct mp_sample *sample);
guint mp_page_key_hash(const void *key); /* for such a key cast to a pointer */
