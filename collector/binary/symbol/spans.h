/* spans.h: address ranges that may nest or overlap, added once and then searched. They are a GArray
 * that the caller owns. Once it is sorted, any thread may search it. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct mp_span {
    uint64_t start, end;
    uint64_t max_end; /* the highest end of this span and those sorted before it */
    size_t value;
};

GArray *mp_spans_new(void);
void mp_spans_add(GArray *spans, uint64_t start, uint64_t end, size_t value);
void mp_spans_sort(GArray *spans); /* between the last addition and the first search */

/* The spans that cover an address, the one that starts last first. Pass NULL as previous to get
 * the first; NULL follows the last. */
const struct mp_span *mp_spans_next(const GArray *spans, uint64_t address,
                                    const struct mp_span *previous);
