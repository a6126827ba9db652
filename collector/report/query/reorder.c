#include "report/query/reorder.h"

#include "util/search.h"

void mp_disorder_note(struct mp_disorder *disorder, uint64_t time_ns)
{
    uint64_t stride = disorder->count / MP_DISORDER_STRIDE;
    if (disorder->count++ % MP_DISORDER_STRIDE == 0)
        disorder->latest_before[stride % MP_DISORDER_STRIDES] = disorder->latest_ns;
    if (time_ns >= disorder->latest_ns) {
        disorder->latest_ns = time_ns;
        return;
    }
    if (disorder->window == UINT64_MAX)
        return;
    /* Goes back to the stride before which no sample was later than this one. */
    uint64_t back = 0;
    while (back < MP_DISORDER_STRIDES &&
           disorder->latest_before[(stride - back) % MP_DISORDER_STRIDES] > time_ns)
        back++;
    uint64_t needed = back < MP_DISORDER_STRIDES ? (back + 1) * MP_DISORDER_STRIDE : UINT64_MAX;
    disorder->window = MAX(disorder->window, needed);
}

struct reorder_window {
    GArray *samples;
    size_t width;
    uint64_t left; /* samples that the visitor still wants */
    mp_sample_visitor *visit;
    void *context;
};

static int by_time(const void *left, const void *right)
{
    const struct mp_sample *a = left, *b = right;
    return MP_COMPARE(a->time_ns, b->time_ns);
}

static void flush(struct reorder_window *window, size_t count)
{
    g_array_sort(window->samples, by_time);
    for (size_t i = 0; i < count && window->left > 0; i++) {
        const struct mp_sample *sample = &g_array_index(window->samples, struct mp_sample, i);
        window->left = window->visit(sample, window->context) ? window->left - 1 : 0;
    }
    g_array_remove_range(window->samples, 0, count);
}

static bool buffer_sample(const struct mp_sample *sample, void *context)
{
    struct reorder_window *window = context;
    g_array_append_vals(window->samples, sample, 1);
    if (window->samples->len == 2 * window->width)
        flush(window, window->width);
    return window->left > 0;
}

bool mp_reorder_scan(const struct mp_profile *profile, struct mp_scan scan,
                     const struct mp_disorder *disorder, mp_sample_visitor *visit, void *context,
                     struct mp_error *err)
{
    scan.sort_by_time = disorder->window == UINT64_MAX;
    if (disorder->window == 0 || scan.sort_by_time)
        return mp_scan_run(profile, &scan, visit, context, err);

    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct mp_sample));
    struct reorder_window window = {samples, disorder->window, scan.limit ? scan.limit : UINT64_MAX,
                                    visit, context};

    scan.limit = 0;
    if (!mp_scan_run(profile, &scan, buffer_sample, &window, err))
        return false;
    flush(&window, samples->len);
    return true;
}
