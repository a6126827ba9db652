/* usage.h: whether several parties (threads, or nodes) use the same parts of an object, and when.
 *
 * Sparse samples seldom meet on a page, so both questions are put to neighbours: sorted by address,
 * and then by time, how often do two in a row belong to different parties, compared with chance? */
#ifndef MP_USAGE_H
#define MP_USAGE_H

#include "report/query/site_index.h"

enum { MP_LEAST_PATTERN_SAMPLES = 30 };

enum mp_party { MP_PARTY_THREAD, MP_PARTY_NODE };

enum mp_usage_kind {
    MP_USAGE_UNCLEAR,    /* too few samples to tell */
    MP_USAGE_PRIVATE,    /* each part has one user */
    MP_USAGE_IN_TURNS,   /* the same parts, at different times */
    MP_USAGE_CONCURRENT, /* the same parts, at the same time */
};

/* These leave out each block's set-up: a short opening run by one thread. */
struct mp_object_usage {
    enum mp_usage_kind kind;
    double store_percent; /* of the samples */
};

struct mp_object_usage mp_usage_classify(const struct mp_site_samples *history,
                                         enum mp_party party);
/* Whether several processes used the site in memory that they may have in common. Addresses do not
 * show which parts they share, so then no part can be called private. */
bool mp_usage_crosses_processes(const struct mp_object_samples *sightings,
                                const struct mp_site_samples *history);

#endif
