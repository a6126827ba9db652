/* pages.h: the pages of objects: who used each, and when they were first seen. */
#ifndef MP_PAGES_H
#define MP_PAGES_H

#include "report/query/site_index.h"

enum mp_page_use { MP_PAGE_UNCLEAR, MP_PAGE_PRIVATE, MP_PAGE_SHARED, MP_PAGE_USES };

/* One page of a site, or a run of them. */
struct mp_page {
    struct mp_sample_sum load;
    const struct mp_alloc_site *site;
    const struct mp_process *process;
    uint64_t address, bytes;
    uint64_t first_ns, last_ns;
    enum mp_page_use use;
    GArray *threads;                  /* votes for struct mp_thread pointers; see votes.h */
    GArray *cpu_nodes, *memory_nodes; /* votes for the nodes that are known */
};

struct mp_pages {
    GArray *heaviest; /* of struct mp_page, in that order; the caller owns it */
    uint64_t omitted; /* beyond most_pages */
    uint64_t by_use[MP_PAGE_USES];
};

/* Neighbouring pages are joined until each site has at most most_runs rows in a process. Both
 * limits may be 0, for none. */
struct mp_pages mp_pages_find(const struct mp_object_samples *sightings, unsigned most_runs,
                              uint64_t most_pages);

struct mp_page_period {
    uint64_t start_ns, end_ns;
    uint64_t samples;
    uint64_t pages, new_pages; /* that were sampled; the new ones in no earlier period */
    uint64_t faults;           /* estimated from those that were sampled */
    bool knows_faults;
};

/* An array of that many equal struct mp_page_period, which the caller owns; none without sightings.
 */
GArray *mp_pages_over_time(const struct mp_object_samples *sightings, unsigned count);

#endif
