#include "report/query/scan.h"

#include "capture/reader.h"
#include "capture/schema.h"
#include "util/search.h"

#include <inttypes.h>

enum { BATCH_SAMPLES = 64, SAMPLES_PER_PROGRESS = 1 << 16 };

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
    struct mp_filter filter;
    uint32_t decoded_fields;
    uint64_t done, total, visited;
    bool stopped;
    size_t batch_count;
    struct mp_sample batch[BATCH_SAMPLES];
    /* For reading from the capture. */
    struct mp_raw_sample raw_batch[BATCH_SAMPLES];
    struct mp_sample blank;
    enum mp_field field_of_column[MP_FIELD_COUNT];
    int column_count;
};

static bool visit_sample(struct scan_state *state, size_t index)
{
    const struct mp_scan *scan = state->scan;
    struct mp_sample *sample = &state->batch[index];
    if (++state->done % SAMPLES_PER_PROGRESS == 0 && scan->progress.advance)
        scan->progress.advance(scan->progress.context, state->done, state->total);
    if (state->filter.accepts && !state->filter.accepts(sample, state->filter.context))
        return true;
    if (scan->destination)
        mp_sample_store_add(scan->destination, &state->raw_batch[index]);
    sample->number = state->visited;
    return state->visit(sample, state->context) && ++state->visited != scan->limit;
}

/* The stacks do not fit in the CPU's cache. Prefetching a batch of them overlaps the misses. */
static void visit_batch(struct scan_state *state)
{
    size_t count = state->batch_count;
    for (size_t i = 0; state->decoded_fields & MP_NEED(STACK) && i < count; i++)
        __builtin_prefetch(mp_location_outermost(state->batch[i].stack->location));
    for (size_t i = 0; i < count && !state->stopped; i++)
        state->stopped = !visit_sample(state, i);
    state->batch_count = 0;
}

static bool take_values(sqlite3_value **values, void *context)
{
    struct scan_state *state = context;
    struct mp_raw_sample *raw = &state->raw_batch[state->batch_count];
    struct mp_sample *sample = &state->batch[state->batch_count++];
    raw->known = 0;
    for (int column = 0; column < state->column_count; column++) {
        if (sqlite3_value_type(values[column]) != SQLITE_INTEGER)
            continue;
        enum mp_field field = state->field_of_column[column];
        raw->known |= UINT32_C(1) << field;
        raw->values[field] = sqlite3_value_int64(values[column]);
    }
    *sample = state->blank;
    mp_sample_decode(sample, raw, state->decoded_fields, state->profile);
    if (state->batch_count == BATCH_SAMPLES)
        visit_batch(state);
    return !state->stopped;
}

static bool take_row(sqlite3_stmt *row, void *context)
{
    sqlite3_value *values[MP_FIELD_COUNT] = {0};
    for (int column = 0; column < ((struct scan_state *)context)->column_count; column++)
        values[column] = sqlite3_column_value(row, column);
    return take_values(values, context);
}

static bool read_rows(struct scan_state *state, const char *columns, const char *table,
                      struct mp_error *err)
{
    const struct mp_scan *scan = state->scan;
    if (!scan->sort_by_time)
        return mp_reader_sweep(state->profile->reader, columns, table, take_values, state, err);
    /* A limit spares most of the sort. */
    g_autofree char *sql =
        g_strdup_printf("SELECT %s FROM %s ORDER BY time_ns LIMIT %" PRId64, columns, table,
                        scan->limit > 0 && !scan->filter.accepts ? (int64_t)scan->limit : -1);
    return mp_reader_each(state->profile->reader, sql, take_row, state, err);
}

static bool take_total(sqlite3_stmt *row, void *context)
{
    ((struct scan_state *)context)->total = sqlite3_column_int64(row, 0);
    return false;
}

static bool read_capture(struct scan_state *state, struct mp_error *err)
{
    uint32_t fields = state->decoded_fields | mp_sample_store_fields(state->scan->destination);
    g_autoptr(GString) columns = g_string_new(NULL);
    for (enum mp_field field = 0; field < MP_FIELD_COUNT; field++) {
        if (fields & UINT32_C(1) << field) {
            g_string_append_printf(columns, "%s%s", state->column_count ? ", " : "",
                                   column_names[field]);
            state->field_of_column[state->column_count++] = field;
        }
    }
    const char *table = state->scan->first_touch ? "first_touch s" : "sample s";
    g_autofree char *count_sql = g_strconcat("SELECT max(rowid) FROM ", table, NULL);
    if (!mp_reader_each(state->profile->reader, count_sql, take_total, state, err) ||
        !read_rows(state, columns->len ? columns->str : "NULL", table, err))
        return false;
    visit_batch(state);
    if (state->scan->destination)
        mp_sample_store_finish(state->scan->destination);
    return true;
}

static void read_store(struct scan_state *state, const struct mp_sample_store *store)
{
    state->total = mp_sample_store_count(store);
    for (uint32_t number = 0; number < state->total && !state->stopped; number++) {
        mp_sample_store_read(store, number, state->decoded_fields,
                             &state->batch[state->batch_count++]);
        if (state->batch_count == BATCH_SAMPLES)
            visit_batch(state);
    }
    visit_batch(state);
}

bool mp_scan_run(const struct mp_profile *profile, const struct mp_scan *scan,
                 mp_sample_visitor *visit, void *context, struct mp_error *err)
{
    struct scan_state state = {.profile = profile,
                               .scan = scan,
                               .visit = visit,
                               .context = context,
                               .decoded_fields = scan->fields,
                               .blank = mp_sample_blank(profile)};
    if (scan->source && !scan->sort_by_time) {
        read_store(&state, scan->source);
        return true;
    }
    state.filter = scan->filter;
    state.decoded_fields |= scan->filter.fields;
    return read_capture(&state, err);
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
