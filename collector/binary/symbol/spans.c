#include "binary/symbol/spans.h"

#include "util/search.h"

GArray *mp_spans_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct mp_span));
}

void mp_spans_add(GArray *spans, uint64_t start, uint64_t end, size_t value)
{
    struct mp_span span = {.start = start, .end = end, .value = value};
    if (start < end)
        g_array_append_val(spans, span);
}

static int compare_starts(const void *left, const void *right)
{
    const struct mp_span *a = left, *b = right;
    return MP_COMPARE(a->start, b->start);
}

void mp_spans_sort(GArray *spans)
{
    g_array_sort(spans, compare_starts);
    uint64_t max_end = 0;
    for (size_t i = 0; i < spans->len; i++) {
        struct mp_span *span = &g_array_index(spans, struct mp_span, i);
        max_end = span->max_end = MAX(max_end, span->end);
    }
}

const struct mp_span *mp_spans_next(const GArray *spans, uint64_t address,
                                    const struct mp_span *previous)
{
    const struct mp_span *all = (const void *)spans->data;
    size_t left =
        previous ? (size_t)(previous - all) : MP_COUNT_UP_TO(spans, struct mp_span, start, address);
    for (; left > 0 && all[left - 1].max_end > address; left--) {
        if (all[left - 1].end > address)
            return &all[left - 1];
    }
    return NULL;
}
