/* axis.h: maps an object's addresses to one axis of a plot. Its blocks may lie terabytes apart, or
 * in several processes, so wide gaps between them are left out. Use from one thread at a time. */
#pragma once

#include "report/query/query.h"

#include <jansson.h>

/* An extent is a set of sampled addresses, which the query owns. Adding reads the sample's
 * thread, address and block. */
GHashTable *mp_html_extent_new(struct mp_query *query);
void mp_html_extent_add(GHashTable *extent, const struct mp_sample *sample);

struct mp_html_axis {
    GArray *spans;
    uint64_t step_bytes;
    size_t steps; /* at least 1 */
};

/* A step is a power of two, and at least min_step_bytes. The query owns the spans. */
void mp_html_axis_init(struct mp_html_axis *axis, struct mp_query *query, GHashTable *extent,
                       uint64_t min_step_bytes, size_t max_steps);
size_t mp_html_axis_step(const struct mp_html_axis *axis, const struct mp_sample *sample);
json_t *mp_html_axis_json(const struct mp_html_axis *axis);
