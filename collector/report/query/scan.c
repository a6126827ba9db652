#include "report/query/scan.h"

#include "capture/schema.h"
#include "util/search.h"

enum { SAMPLES_PER_PROGRESS = 1 << 16 };

/* In the order of enum mp_field. */
static const char *const column_names[MP_FIELD_COUNT] = {
    "time_ns",
    "thread_id",
    "cpu",
    "ip",
    "stack_id",
    "resolution",
    "reason",
    "address",
    "region_id",
    "object_id",
    "block_id",
    "offset",
    "size",
    "direction",
    "locked",
    "base_register",
    "displacement",
    "latency",
    "level",
    "tlb",
    "snoop",
    "remote",
    "physical_address",
    (MP_PAGE_NODE_SQL),
};

struct scan_state {
    const struct mp_profile *profile;
    const struct mp_scan *scan;
    mp_sample_visitor *visit;
    void *context;
    uint64_t done, total, visited;
    bool stopped;
    uint32_t present; /* the fields that any row of the capture had so far */
    struct mp_sample samples[MP_DECODED_SAMPLES];
};

static void show_progress(struct scan_state *state, size_t count)
{
    const struct mp_progress_hook *progress = &state->scan->progress;
    state->done += count;
    if (state->done % SAMPLES_PER_PROGRESS < count && progress->advance)
        progress->advance(progress->context, state->done, state->total);
}

static void visit_sample(struct scan_state *state, struct mp_sample *sample)
{
    sample->number = state->visited;
    state->stopped =
        !state->visit(sample, state->context) || ++state->visited == state->scan->limit;
}

/* Nearly every visitor looks at the site, and the sites lie all over the heap. Unless this is
 * inlined, GCC drops it for having no effect. */
static inline __attribute__((always_inline)) void prefetch_sites(const struct scan_state *state,
                                                                 size_t count)
{
    const struct mp_alloc_site *const *sites = state->scan->object_sites;
    const struct mp_object *first = (const void *)state->profile->objects->data;
    for (size_t i = 0; sites && state->scan->fields & MP_NEED(OBJECT) && i < count; i++) {
        const struct mp_object *object = state->samples[i].object;
        __builtin_prefetch(sites[(object ? object : first) - first]);
    }
}

static void decode_rows(struct scan_state *state, const struct mp_column_batch *batch, size_t first,
                        size_t count)
{
    uint32_t fields = state->scan->fields | state->scan->filter.fields;
    for (size_t i = 0; i < count; i++)
        state->present |= batch->known[first + i];
    for (uint32_t rest = fields & state->present; rest; rest &= rest - 1) {
        enum mp_field field = __builtin_ctz(rest);
        mp_samples_decode(state->samples, count, field, &batch->known[first],
                          &batch->values[field][first], state->profile);
    }
    mp_samples_prefetch(state->samples, count, fields);
    prefetch_sites(state, count);
}

static bool visit_batch(const struct mp_column_batch *batch, void *context)
{
    struct scan_state *state = context;
    const struct mp_filter *filter = &state->scan->filter;
    uint16_t accepted[MP_BATCH_ROWS];
    size_t accepted_count = 0;
    for (size_t row = 0; row < batch->count && !state->stopped; row++) {
        if (row % MP_DECODED_SAMPLES == 0)
            decode_rows(state, batch, row, MIN(batch->count - row, MP_DECODED_SAMPLES));
        struct mp_sample *sample = &state->samples[row % MP_DECODED_SAMPLES];
        if (filter->accepts && !filter->accepts(sample, filter->context))
            continue;
        accepted[accepted_count++] = row;
        visit_sample(state, sample);
    }
    if (state->scan->destination)
        mp_sample_store_add(state->scan->destination, batch, accepted, accepted_count);
    show_progress(state, batch->count);
    return !state->stopped;
}

static bool read_capture(struct scan_state *state, struct mp_error *err)
{
    const struct mp_scan *scan = state->scan;
    struct mp_reader *reader = state->profile->reader;
    struct mp_column_request request = {
        scan->first_touch ? "first_touch s" : "sample s", column_names,
        scan->filter.fields |
            ((scan->fields | mp_sample_store_fields(scan->destination)) & ~scan->absent),
        visit_batch, state};
    uint64_t limit = scan->filter.accepts ? 0 : scan->limit; /* which spares most of the sort */
    if (!mp_columns_count_rows(reader, request.table, &state->total, err) ||
        !(scan->sort_by_time ? mp_columns_read_sorted(reader, &request, "time_ns", limit, err)
                             : mp_columns_read(reader, &request, err)))
        return false;
    if (scan->destination)
        mp_sample_store_finish(scan->destination);
    return true;
}

static void read_store(struct scan_state *state, const struct mp_sample_store *store)
{
    state->total = mp_sample_store_count(store);
    while (state->done < state->total && !state->stopped) {
        size_t count = MIN(state->total - state->done, MP_DECODED_SAMPLES);
        mp_sample_store_read_range(store, state->done, count, state->scan->fields, state->samples);
        prefetch_sites(state, count);
        for (size_t i = 0; i < count && !state->stopped; i++)
            visit_sample(state, &state->samples[i]);
        show_progress(state, count);
    }
}

bool mp_scan_run(const struct mp_profile *profile, const struct mp_scan *scan,
                 mp_sample_visitor *visit, void *context, struct mp_error *err)
{
    struct scan_state state = {profile, scan, visit, .context = context};
    mp_samples_clear(state.samples, MP_DECODED_SAMPLES, profile);
    if (!scan->source || scan->sort_by_time)
        return read_capture(&state, err);
    read_store(&state, scan->source);
    return true;
}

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
