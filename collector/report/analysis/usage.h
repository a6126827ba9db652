/* usage.h: whether several users (threads, or nodes) access the same parts of an object, and when.
 *
 * Samples are too sparse to meet on many pages. So they are sorted by address, and then by time,
 * and the changes of user between neighbours are compared with what chance would give.
 * Use from one thread. */
#pragma once

#include "report/query/query.h"

enum { MP_LEAST_PATTERN_SAMPLES = 30 };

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

/* Collects what the classification needs of one site's samples. The caller owns the array. */
GArray *mp_usage_points_new(void);
/* user is a thread's id, or a node. Reads the time, thread, resolution, address and block. */
void mp_usage_points_add(GArray *points, const struct mp_sample *sample, uint32_t user,
                         bool writes);
/* Uses up the points. */
struct mp_object_usage mp_usage_classify(GArray *points);

/* Whether several processes used a site in memory that they may have in common. Addresses do not
 * show which parts they share, so then no part can be called private. Starts zeroed. */
struct mp_process_overlap {
    bool found;
    const struct mp_process *latest;
};
/* Reads the thread and region fields. */
void mp_process_overlap_note(struct mp_process_overlap *overlap, const struct mp_alloc_site *site,
                             const struct mp_sample *sample);
