/* scan.h: streams the samples of one table, from the capture or from a store, to a visitor.
 * Views and analyses scan through query.h. A scan only borrows what it is given.
 * Use from one thread. */
#pragma once

#include "report/query/sample_store.h"

struct mp_alloc_site;

struct mp_filter {
    uint32_t fields;
    bool (*accepts)(const struct mp_sample *sample, void *context); /* NULL to accept all */
    void *context;
};

struct mp_progress_hook {
    void (*advance)(void *context, uint64_t done, uint64_t total); /* may be NULL */
    void *context;
};

struct mp_scan {
    uint32_t fields;
    uint32_t absent;   /* fields that no sample has, and so are not worth reading */
    bool first_touch;  /* read the page faults that were sampled beside the main source */
    bool sort_by_time; /* otherwise samples are in time order only within each process */
    uint64_t limit;    /* of samples visited; 0 for all */
    struct mp_filter filter;
    struct mp_progress_hook progress;
    /* For prefetching: the site of each of the profile's objects. May be NULL. */
    const struct mp_alloc_site *const *object_sites;
    /* At most one of these is set. */
    const struct mp_sample_store *source; /* holds the samples that pass the filter */
    struct mp_sample_store *destination;  /* gets them, and is then finished */
};

bool mp_scan_run(const struct mp_profile *profile, const struct mp_scan *scan,
                 mp_sample_visitor *visit, void *context, struct mp_error *err);

enum { MP_DISORDER_STRIDE = 1024, MP_DISORDER_STRIDES = 128 };

/* The processes in a capture are only a little out of step, so a sliding window can replace a sort
 * of the whole table. This measures how wide the window must be. Starts zeroed. */
struct mp_disorder {
    uint64_t window; /* 0 for samples in order; UINT64_MAX where none would do */
    uint64_t count, latest_ns;
    uint64_t latest_before[MP_DISORDER_STRIDES]; /* a ring: latest_ns as each stride began */
};
void mp_disorder_note(struct mp_disorder *disorder, uint64_t time_ns);

/* mp_scan_run, in time order. The scan must read the time. The disorder must have been measured
 * over all the samples in its table. */
bool mp_reorder_scan(const struct mp_profile *profile, struct mp_scan scan,
                     const struct mp_disorder *disorder, mp_sample_visitor *visit, void *context,
                     struct mp_error *err);
