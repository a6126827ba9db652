/* scan.h: streams the samples of one table, from the capture or from a store, to a visitor.
 * Views and analyses scan through query.h. A scan only borrows what it is given.
 * Use from one thread. */
#pragma once

#include "report/query/sample_store.h"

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
    bool first_touch;  /* read the page faults that were sampled beside the main source */
    bool sort_by_time; /* otherwise samples are in time order only within each process */
    uint64_t limit;    /* of samples visited; 0 for all */
    struct mp_filter filter;
    struct mp_progress_hook progress;
    /* At most one of these is set. */
    const struct mp_sample_store *source; /* holds the samples that pass the filter */
    struct mp_sample_store *destination;  /* gets them, and is then finished */
};

bool mp_scan_run(const struct mp_profile *profile, const struct mp_scan *scan,
                 mp_sample_visitor *visit, void *context, struct mp_error *err);
