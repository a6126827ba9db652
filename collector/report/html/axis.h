/* axis.h: an object's addresses laid along one axis of a picture. Its blocks may lie terabytes
 * apart, or in several processes, so the wide gaps between them are closed. */
#ifndef MP_AXIS_H
#define MP_AXIS_H

#include "report/query/scan.h"

#include <jansson.h>

/* Collects the sampled addresses. Reads a sample's thread, address and block. */
GHashTable *mp_html_extent_new(void);
void mp_html_extent_add(GHashTable *extent, const struct mp_sample *sample);

struct mp_html_axis {
    GArray *spans;
    uint64_t step_bytes;
    size_t steps; /* at least 1 */
};

/* A step is a power of two, and no less than min_step_bytes. */
void mp_html_axis_init(struct mp_html_axis *axis, GHashTable *extent, uint64_t min_step_bytes,
                       size_t max_steps);
void mp_html_axis_clear(struct mp_html_axis *axis); /* accepts a zeroed one */
size_t mp_html_axis_step(const struct mp_html_axis *axis, const struct mp_sample *sample);
json_t *mp_html_axis_json(const struct mp_html_axis *axis);

#endif
