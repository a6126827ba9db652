/* site_index.h: the numbers of each site's samples in the sample store, for analyses that take one
 * site at a time. The query owns the indexes. Use from the query's thread. */
#pragma once

#include "report/query/query.h"

/* The samples of one site. They are in time order only within each process. */
struct mp_site_samples {
    const struct mp_alloc_site *site;
    GArray *numbers;                      /* of uint32_t */
    struct mp_sample_store *const *store; /* indirect, since a query may replace its store */
};

struct mp_site_index {
    GPtrArray *sampled;            /* the struct mp_site_samples that are not empty */
    struct mp_site_samples *by_id; /* of every site */

    /* For site_index.c alone. */
    const struct mp_query *query;
    struct mp_sample_store *own_store;
};

/* Of the selected samples. The given fields can then be read. NULL on failure. */
const struct mp_site_index *mp_site_index_of(struct mp_query *query, uint32_t fields,
                                             struct mp_error *err);
void mp_site_index_start(struct mp_query *query); /* see mp_query_start */

#define MP_FIRST_TOUCH_FIELDS (MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(CPU) | MP_NEED(STACK))
/* Of the page faults, whatever the filter. NULL on failure. */
const struct mp_site_index *mp_site_index_of_first_touches(struct mp_query *query,
                                                           struct mp_error *err);
/* How many faults one first touch stands for; 0 if none were sampled. */
uint64_t mp_first_touch_period(const struct mp_query *query);

/* Goes through one site's samples. Set the first two members, and leave the rest zero. */
struct mp_site_cursor {
    const struct mp_site_samples *samples;
    uint32_t fields;
    size_t index;
    struct mp_sample batch[MP_DECODED_SAMPLES];
};

/* The sample lasts until the next call. NULL after the last. */
static inline struct mp_sample *mp_site_cursor_next(struct mp_site_cursor *cursor)
{
    const GArray *numbers = cursor->samples->numbers;
    size_t index = cursor->index;
    if (index == numbers->len)
        return NULL;
    if (index % MP_DECODED_SAMPLES == 0)
        mp_sample_store_read(*cursor->samples->store, &g_array_index(numbers, uint32_t, index),
                             MIN(numbers->len - index, MP_DECODED_SAMPLES), cursor->fields,
                             cursor->batch);
    return &cursor->batch[cursor->index++ % MP_DECODED_SAMPLES];
}
