#include "report/analysis/line_accesses.h"

#include "report/analysis/fields.h"
#include "report/analysis/stable_addresses.h"

#include <string.h>

enum { GAP_PERCENT = 125, SHORT_GAP_PERCENTILE = 10, HARDWARE_GAP_NS = 10 * 1000 * 1000 };

/* Counts the touches on the lines with one hash. A collision only keeps a line needlessly. */
struct line_count {
    unsigned thread_id : 28, touches : 3, has_several_threads : 1;
};

struct gathering {
    struct mp_touches *touches;
    const struct mp_query *query;
    const struct mp_field_resolver *resolver;
    struct mp_mappings *mappings;
    struct mp_stable_addresses *steadiness;
    struct line_count *line_counts;
    unsigned hash_bits;
};

/* These wait in loops that call other functions, which the code around a sample does not show. */
static bool is_polling_function(const char *name)
{
    static const char *const prefixes[] = {
        "opal_progress",       "ompi_request_default_wait",
        "MPIDI_CH3I_Progress", "MPIDI_progress_",
        "MPID_Progress_wait",  "MPIR_Wait",
        "__kmp_wait_",         "kmp_flag_64",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (name[0] == prefixes[i][0] && g_str_has_prefix(name, prefixes[i]))
            return true;
    }
    return false;
}

/* Its clock functions are loops with a pause, which go round only while the kernel sets the time.
 */
static bool is_in_vdso(const struct mp_function *function)
{
    return function->module && strcmp(function->module->path, "[vdso]") == 0;
}

static void mark_bytes(struct mp_touch *touch, int64_t start, int64_t size_bytes,
                       unsigned direction)
{
    int64_t end = MIN(start + MAX(size_bytes, 1), MP_LINE_BYTES);
    start = MAX(start, 0);
    if (start >= end)
        return;
    uint64_t bytes = UINT64_MAX >> (MP_LINE_BYTES - (end - start)) << start;
    touch->used |= bytes;
    if (direction & MP_DIRECTION_STORE)
        touch->written |= bytes;
}

static void place_touch(const struct gathering *gathering, const struct mp_sample *sample,
                        struct mp_touch *touch)
{
    const struct mp_annotation *code =
        mp_annotations_of_access(mp_field_resolver_annotations(gathering->resolver), sample);
    touch->site = mp_sites_of_object(gathering->query->sites, sample->object);
    struct mp_sample certain = *sample;
    certain.access.resolution = MP_RESOLUTION_EXACT;
    touch->spot = mp_field_resolver_find(gathering->resolver, &certain);
    touch->line = mp_mappings_locate(gathering->mappings, sample);
    int64_t start = (int64_t)(touch->line.offset % MP_LINE_BYTES);
    touch->line.offset -= start;
    mark_bytes(touch, start, sample->access.size_bytes, sample->access.direction);
    for (size_t i = 0; code && code->neighbours && i < code->neighbours->len; i++) {
        const struct mp_neighbour *near = &g_array_index(code->neighbours, struct mp_neighbour, i);
        mark_bytes(touch, start + near->offset, near->size_bytes, near->direction);
    }
}

/* NULL for a sample that names no line. */
static struct line_count *line_count_of(const struct gathering *gathering,
                                        const struct mp_sample *sample)
{
    if (!mp_access_has_address(&sample->access) ||
        sample->access.resolution == MP_RESOLUTION_OBJECT || !sample->object)
        return NULL;
    struct mp_byte byte = mp_mappings_locate(gathering->mappings, sample);
    uint64_t key = byte.offset / MP_LINE_BYTES ^ (byte.memory << 42 | byte.memory >> 22);
    return &gathering->line_counts[mp_hash_bits(key, gathering->hash_bits)];
}

static bool count_touch(const struct mp_sample *sample, void *context)
{
    const struct gathering *gathering = context;
    if (sample->access.resolution == MP_RESOLUTION_ESTIMATED)
        mp_stable_addresses_note(gathering->steadiness, sample);
    struct line_count *line = line_count_of(gathering, sample);
    if (!line)
        return true;
    line->has_several_threads |= line->touches > 0 && line->thread_id != sample->thread->id;
    line->thread_id = sample->thread->id;
    line->touches += line->touches < 2 * MP_FEWEST_TOUCHES;
    return true;
}

static uint32_t add_tick(struct mp_touches *touches, const struct mp_sample *sample)
{
    GArray *ticks = g_hash_table_lookup(touches->ticks, sample->thread);
    if (!ticks) {
        ticks = g_array_new(FALSE, FALSE, sizeof(struct mp_tick));
        g_hash_table_insert(touches->ticks, (void *)sample->thread, ticks);
    }
    return g_array_append_vals(ticks, &(struct mp_tick){.time_ns = sample->time_ns}, 1)->len - 1;
}

static bool gather(const struct mp_sample *sample, void *context)
{
    struct gathering *gathering = context;
    struct mp_touch touch = {.time_ns = sample->time_ns,
                             .address = sample->access.address,
                             .thread = sample->thread,
                             .stack = sample->stack,
                             .spot = {.offset = -1},
                             .block_id = sample->block_id,
                             .latency_cycles = sample->access.latency_cycles,
                             .tick = add_tick(gathering->touches, sample),
                             .cpu = (int16_t)sample->cpu,
                             .size_bytes = sample->access.size_bytes,
                             .locked = sample->access.locked,
                             .hitm = sample->access.snoop == MP_SNOOP_HITM};
    const struct mp_annotation *code = mp_annotations_of_location(
        mp_field_resolver_annotations(gathering->resolver), sample->stack->location);
    bool waits = (code && code->spins && !touch.locked && !is_in_vdso(mp_touch_function(&touch))) ||
                 is_polling_function(mp_touch_function(&touch)->name);
    bool is_doubtful = sample->access.resolution == MP_RESOLUTION_ESTIMATED &&
                       !mp_stable_addresses_holds(gathering->steadiness, sample);
    const struct line_count *line = is_doubtful ? NULL : line_count_of(gathering, sample);
    gathering->touches->left_out +=
        !line && !waits && sample->access.resolution != MP_RESOLUTION_COMPUTE;
    if (line && (waits || (line->has_several_threads && line->touches == 2 * MP_FEWEST_TOUCHES)))
        place_touch(gathering, sample, &touch);
    if (waits)
        g_array_append_val(gathering->touches->waiting, touch);
    else if (touch.site)
        g_array_append_val(gathering->touches->on_lines, touch);
    return true;
}

static int compare_keys(const uint64_t *a, const uint64_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    }
    return 0;
}

#define LINE_KEY(t)                                                                                \
    {                                                                                              \
        (t)->line.memory, (t)->line.offset, (t)->thread->id, (t)->block_id, (t)->tick              \
    }

static int by_line(const void *a, const void *b)
{
    const struct mp_touch *left = a, *right = b;
    uint64_t keys[][5] = {LINE_KEY(left), LINE_KEY(right)};
    return compare_keys(keys[0], keys[1], G_N_ELEMENTS(keys[0]));
}

static int by_function(const void *a, const void *b)
{
    const struct mp_touch *left = a, *right = b;
    uint64_t keys[][2] = {{mp_touch_function(left)->id, left->thread->id},
                          {mp_touch_function(right)->id, right->thread->id}};
    return compare_keys(keys[0], keys[1], G_N_ELEMENTS(keys[0]));
}

static int by_number(const void *a, const void *b)
{
    return compare_keys(a, b, 1);
}

static void add_gaps(void *thread, void *value, void *gaps)
{
    (void)thread;
    const GArray *ticks = value;
    for (size_t i = 1; i < ticks->len; i++) {
        const struct mp_tick *tick = &g_array_index(ticks, struct mp_tick, i);
        uint64_t gap_ns = tick->time_ns - tick[-1].time_ns;
        g_array_append_val((GArray *)gaps, gap_ns);
    }
}

static uint64_t measure_period_ns(const struct mp_touches *touches)
{
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_hash_table_foreach(touches->ticks, add_gaps, gaps);
    g_array_sort(gaps, by_number);
    size_t short_one = (size_t)gaps->len * SHORT_GAP_PERCENTILE / 100;
    return gaps->len ? g_array_index(gaps, uint64_t, short_one) : 0;
}

static uint64_t find_longest_gap_ns(const struct mp_touches *touches, const struct mp_query *query)
{
    if (query->kind != MP_SAMPLES_TIME)
        return HARDWARE_GAP_NS;
    const struct mp_fact *hz = mp_profile_fact(query->profile, "frequency_hz");
    uint64_t period_ns = hz && hz->number > 0 ? UINT64_C(1000000000) / hz->number : 0;
    /* Signals come no faster than the kernel's tick, whatever was asked. */
    if (!period_ns || g_strcmp0(query->source, "signal") == 0) {
        uint64_t measured_ns = measure_period_ns(touches);
        period_ns = MAX(period_ns, measured_ns);
    }
    return period_ns * GAP_PERCENT / 100;
}

bool mp_touches_gather(struct mp_touches *touches, struct mp_query *query,
                       const struct mp_field_resolver *resolver, struct mp_error *err)
{
    *touches = (struct mp_touches){
        .on_lines = g_array_new(FALSE, FALSE, sizeof(struct mp_touch)),
        .waiting = g_array_new(FALSE, FALSE, sizeof(struct mp_touch)),
        .ticks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    /* A page fault happens once, so it shows no use over time. */
    if (query->kind == MP_SAMPLES_FAULTS)
        return true;
    unsigned hash_bits = g_bit_storage(query->totals.selected);
    g_autofree struct line_count *line_counts = g_new0(struct line_count, (size_t)1 << hash_bits);
    struct gathering gathering = {.touches = touches,
                                  .query = query,
                                  .resolver = resolver,
                                  .mappings = mp_mappings_load(query->profile, err),
                                  .steadiness = mp_stable_addresses_new(),
                                  .line_counts = line_counts,
                                  .hash_bits = hash_bits};
    uint32_t counted_fields =
        MP_MAPPINGS_NEEDS | MP_NEED(STACK) | MP_NEED(RESOLUTION) | MP_NEED(OBJECT);
    bool ok = gathering.mappings &&
              mp_query_scan(query, counted_fields, count_touch, &gathering, err) &&
              mp_query_scan(query, MP_TOUCHES_NEEDS, gather, &gathering, err);
    mp_mappings_free(gathering.mappings);
    mp_stable_addresses_free(gathering.steadiness);
    g_array_sort(touches->on_lines, by_line);
    g_array_sort(touches->waiting, by_function);
    for (size_t i = 0; i < touches->on_lines->len; i++) {
        const struct mp_touch *touch = &g_array_index(touches->on_lines, struct mp_touch, i);
        GArray *ticks = g_hash_table_lookup(touches->ticks, touch->thread);
        g_array_index(ticks, struct mp_tick, touch->tick).touch = touch;
    }
    touches->longest_gap_ns = find_longest_gap_ns(touches, query);
    return ok;
}

void mp_touches_clear(struct mp_touches *touches)
{
    g_array_unref(touches->on_lines);
    g_array_unref(touches->waiting);
    g_hash_table_unref(touches->ticks);
}
