#include "report/analysis/line_accesses.h"

#include "util/clock.h"
#include "util/hash.h"
#include "util/search.h"

#include <string.h>

enum { GAP_PERCENT = 125, SHORT_GAP_PERCENTILE = 10, HARDWARE_GAP_NS = 10 * 1000 * 1000 };
enum { GAP_DIGIT_BITS = 12, GAP_BITS = 4 * GAP_DIGIT_BITS }; /* enough for days */

enum {
    SETTLING_MS = 100, /* several of the collector's passes, each of which reads the pointer anew */
    /* A pointer that moves faster than the passes changes at every other one, far more often. */
    LEAST_MS_PER_CHANGE = 250,
    FREE_CHANGES = 2, /* away and back once */
};

/* The estimates of one instruction in one thread. */
struct estimate_series {
    uint64_t first_ns, last_ns, changes;
    uint64_t last_address;      /* in the first pass */
    uint64_t address, since_ns; /* in the second: the current one, and when it first came */
};

/* Counts the accesses on the lines with one hash. A collision only keeps a line needlessly. */
struct line_count {
    unsigned thread_id : 28, accesses : 3, has_several_threads : 1;
};

struct line_entry {
    /* Memory and offset / MP_LINE_BYTES name the group. For a wait they are its function and 0. */
    struct mp_memory_position position;
    uint32_t thread_id, block_id, number;
    uint32_t tick : 31, has_line : 1;
};

/* The counts do not fit in the CPU's cache, so an access is counted a few samples after its count
 * was prefetched. */
struct pending_access {
    struct line_count *line; /* NULL for none */
    uint32_t thread_id;
};
enum { PENDING_ACCESSES = 16 };

enum code_wait { NEVER_WAITS, WAITS_UNLESS_LOCKED, ALWAYS_WAITS };

struct line_indexer {
    struct mp_line_index *index;
    const struct mp_shared_mappings *mappings;
    GHashTable *estimates;          /* of struct estimate_series, by thread and location */
    struct line_count *line_counts; /* in the first pass */
    uint8_t *busy_lines;            /* in the second: a bit for each count that is high enough */
    unsigned hash_bits;
    uint8_t *waits; /* of enum code_wait, by mp_location_slot */
    struct pending_access pending[PENDING_ACCESSES];
    size_t counted;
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

/* The vDSO's clock functions look like spin-waits, but loop only while the kernel sets the time. */
static bool is_in_vdso(const struct mp_function *function)
{
    return function->module && strcmp(function->module->path, "[vdso]") == 0;
}

static struct estimate_series *series_of(GHashTable *estimates, const struct mp_sample *sample)
{
    /* The table hashes the lower half alone. */
    uint32_t thread_id = sample->thread->id,
             mixed = sample->stack->location->id + thread_id * 65599;
    void *key = GSIZE_TO_POINTER((uint64_t)thread_id << 32 | mixed);
    struct estimate_series *series = g_hash_table_lookup(estimates, key);
    if (!series) {
        series = g_new(struct estimate_series, 1);
        *series = (struct estimate_series){.first_ns = sample->time_ns,
                                           .last_address = sample->access.address,
                                           .address = sample->access.address,
                                           .since_ns = sample->time_ns};
        g_hash_table_insert(estimates, key, series);
    }
    return series;
}

/* The first pass notes all the estimated samples, in time order. */
static void note_estimate(GHashTable *estimates, const struct mp_sample *sample)
{
    struct estimate_series *series = series_of(estimates, sample);
    series->changes += sample->access.address != series->last_address;
    series->last_address = sample->access.address;
    series->last_ns = sample->time_ns;
}

/* For the second pass: whether an estimate is as good as an exact address. It may rest on a pointer
 * that was read some milliseconds after the sample. If a thread's instruction had the same estimate
 * well before the sample too, and seldom has another, then the pointer did not change in between.
 */
static bool is_stable(GHashTable *estimates, const struct mp_sample *sample)
{
    struct estimate_series *series = series_of(estimates, sample);
    if (series->address != sample->access.address)
        series->since_ns = sample->time_ns;
    series->address = sample->access.address;
    uint64_t span_ns = series->last_ns - series->first_ns;
    return series->changes <= FREE_CHANGES + span_ns / MP_MILLISECONDS(LEAST_MS_PER_CHANGE) &&
           sample->time_ns >= series->since_ns + MP_MILLISECONDS(SETTLING_MS);
}

static bool names_line(const struct mp_sample *sample)
{
    return mp_access_has_address(&sample->access) && mp_sample_knows_page(sample) && sample->object;
}

static size_t line_slot(const struct line_indexer *indexer, struct mp_memory_position byte)
{
    /* A page's lines stay together, which spares most cache misses. */
    uint64_t page = byte.offset / MP_PAGE_BYTES ^ (byte.memory << 36 | byte.memory >> 28);
    size_t index = mp_hash_bits(page, indexer->hash_bits) + byte.offset / MP_LINE_BYTES;
    return index & (((size_t)1 << indexer->hash_bits) - 1);
}

static void replace_pending(struct line_indexer *indexer, struct pending_access next)
{
    struct pending_access *oldest = &indexer->pending[indexer->counted++ % PENDING_ACCESSES];
    struct line_count *line = oldest->line;
    if (line) {
        line->has_several_threads |= line->accesses > 0 && line->thread_id != oldest->thread_id;
        line->thread_id = oldest->thread_id;
        line->accesses += line->accesses < 2 * MP_FEWEST_LINE_ACCESSES;
    }
    *oldest = next;
}

static bool count_access(const struct mp_sample *sample, void *context)
{
    struct line_indexer *indexer = context;
    mp_line_index_ticks(indexer->index, sample->thread)->count++;
    if (sample->access.resolution == MP_RESOLUTION_ESTIMATED)
        note_estimate(indexer->estimates, sample);
    if (!names_line(sample))
        return true;
    struct line_count *line = &indexer->line_counts[line_slot(
        indexer, mp_shared_mappings_locate(indexer->mappings, sample))];
    __builtin_prefetch(line);
    replace_pending(indexer, (struct pending_access){line, sample->thread->id});
    return true;
}

static bool find_busy_lines(struct line_indexer *indexer, struct mp_query *query, uint32_t fields,
                            struct mp_error *err)
{
    size_t slots = (size_t)1 << indexer->hash_bits;
    g_autofree struct line_count *counts = indexer->line_counts = g_new0(struct line_count, slots);
    if (!mp_query_scan(query, fields, count_access, indexer, err))
        return false;
    for (size_t i = 0; i < PENDING_ACCESSES; i++)
        replace_pending(indexer, (struct pending_access){0});
    for (size_t i = 0; i < slots; i++) {
        if (counts[i].accesses == 2 * MP_FEWEST_LINE_ACCESSES && counts[i].has_several_threads)
            indexer->busy_lines[i / 8] |= 1 << i % 8;
    }
    return true;
}

/* The first pass has counted each thread's ticks. */
static void make_room_for_ticks(struct mp_line_index *index)
{
    struct mp_tick *next = index->all_ticks =
        g_new(struct mp_tick, mp_sample_store_count(index->query->store) + 1);
    for (guint slot = 0; slot <= index->query->profile->threads->len; slot++) {
        size_t count = index->ticks[slot].count;
        index->ticks[slot] = (struct mp_ticks){next, 0};
        next += count;
    }
}

static uint32_t add_tick(const struct mp_line_index *index, const struct mp_sample *sample)
{
    struct mp_ticks *ticks = mp_line_index_ticks(index, sample->thread);
    ticks->all[ticks->count] = (struct mp_tick){.time_ns = sample->time_ns};
    return ticks->count++;
}

static uint8_t *find_waiting_code(const struct mp_profile *profile,
                                  const struct mp_annotations *annotations)
{
    uint8_t *waits = g_new0(uint8_t, profile->locations->len + 1);
    for (guint i = 0; i < profile->locations->len; i++) {
        const struct mp_location *location =
            &g_array_index(profile->locations, struct mp_location, i);
        const struct mp_function *function = mp_location_outermost(location)->function;
        const struct mp_annotation *code = mp_annotations_of_location(annotations, location);
        if (is_polling_function(function->name))
            waits[mp_location_slot(profile, location)] = ALWAYS_WAITS;
        else if (code && code->spins && !is_in_vdso(function))
            waits[mp_location_slot(profile, location)] = WAITS_UNLESS_LOCKED;
    }
    return waits;
}

static bool is_waiting(const struct line_indexer *indexer, const struct mp_sample *sample)
{
    enum code_wait wait =
        indexer->waits[mp_location_slot(indexer->index->query->profile, sample->stack->location)];
    return wait == ALWAYS_WAITS || (wait == WAITS_UNLESS_LOCKED && !sample->access.locked);
}

static bool add_entry(const struct mp_sample *sample, void *context)
{
    struct line_indexer *indexer = context;
    struct mp_line_index *index = indexer->index;
    bool is_doubtful = sample->access.resolution == MP_RESOLUTION_ESTIMATED &&
                       !is_stable(indexer->estimates, sample);
    struct line_entry entry = {.thread_id = sample->thread->id,
                               .number = sample->number,
                               .tick = add_tick(index, sample),
                               .has_line = !is_doubtful && names_line(sample)};
    if (entry.has_line)
        entry.position = mp_shared_mappings_locate(indexer->mappings, sample);
    if (is_waiting(indexer, sample)) {
        entry.position.memory = mp_location_outermost(sample->stack->location)->function->id;
        entry.position.offset %= MP_LINE_BYTES;
        g_array_append_val(index->waiting, entry);
    } else if (entry.has_line) {
        size_t slot = line_slot(indexer, entry.position);
        entry.block_id = sample->block_id;
        if (indexer->busy_lines[slot / 8] >> slot % 8 & 1)
            g_array_append_val(index->on_lines, entry);
    } else {
        index->left_out += sample->access.resolution != MP_RESOLUTION_COMPUTE;
    }
    return true;
}

static int compare_groups(const struct line_entry *a, const struct line_entry *b)
{
    if (a->position.memory != b->position.memory)
        return MP_COMPARE(a->position.memory, b->position.memory);
    return MP_COMPARE(a->position.offset / MP_LINE_BYTES, b->position.offset / MP_LINE_BYTES);
}

/* The sort is stable, so equal entries stay in time order. */
static int compare_entries(const void *left, const void *right)
{
    const struct line_entry *a = left, *b = right;
    int order = compare_groups(a, b);
    if (order || a->thread_id != b->thread_id)
        return order ? order : MP_COMPARE(a->thread_id, b->thread_id);
    return MP_COMPARE(a->block_id, b->block_id);
}

/* Counts the gaps between ticks whose bits above the digit at `shift` are those of `prefix`. */
static void count_gaps(const struct mp_line_index *index, uint64_t prefix, unsigned shift,
                       uint64_t *by_digit)
{
    for (guint slot = 0; slot <= index->query->profile->threads->len; slot++) {
        const struct mp_ticks ticks = index->ticks[slot];
        for (size_t i = 1; i < ticks.count; i++) {
            uint64_t gap_ns = ticks.all[i].time_ns - ticks.all[i - 1].time_ns;
            uint64_t digit = (MIN(gap_ns, (UINT64_C(1) << GAP_BITS) - 1) ^ prefix) >> shift;
            if (digit < 1 << GAP_DIGIT_BITS)
                by_digit[digit]++;
        }
    }
}

/* Finds the percentile a digit at a time, which spares a sort. */
static uint64_t measure_period_ns(const struct mp_line_index *index)
{
    uint64_t gaps = 0, period_ns = 0;
    for (guint slot = 0; slot <= index->query->profile->threads->len; slot++)
        gaps += MAX(index->ticks[slot].count, 1) - 1;
    uint64_t shorter = gaps * SHORT_GAP_PERCENTILE / 100;
    for (int shift = GAP_BITS - GAP_DIGIT_BITS; gaps && shift >= 0; shift -= GAP_DIGIT_BITS) {
        uint64_t by_digit[1 << GAP_DIGIT_BITS] = {0}, digit = 0;
        count_gaps(index, period_ns, shift, by_digit);
        for (; shorter >= by_digit[digit]; digit++)
            shorter -= by_digit[digit];
        period_ns |= digit << shift;
    }
    return period_ns;
}

static uint64_t find_longest_gap_ns(const struct mp_line_index *index, const struct mp_query *query)
{
    if (query->kind != MP_SAMPLES_TIME)
        return HARDWARE_GAP_NS;
    int64_t hz = mp_profile_number(query->profile, "frequency_hz", 0);
    uint64_t period_ns = hz > 0 ? UINT64_C(1000000000) / hz : 0;
    /* Signals come no faster than the kernel's tick, whatever was asked. */
    if (!period_ns || g_strcmp0(query->source, "signal") == 0) {
        uint64_t measured_ns = measure_period_ns(index);
        period_ns = MAX(period_ns, measured_ns);
    }
    return period_ns * GAP_PERCENT / 100;
}

bool mp_line_index_build(struct mp_line_index *index, struct mp_query *query,
                         const struct mp_annotations *annotations, struct mp_error *err)
{
    *index =
        (struct mp_line_index){.on_lines = g_array_new(FALSE, FALSE, sizeof(struct line_entry)),
                               .waiting = g_array_new(FALSE, FALSE, sizeof(struct line_entry)),
                               .ticks = g_new0(struct mp_ticks, query->profile->threads->len + 1),
                               .query = query,
                               .annotations = annotations};
    /* A page fault happens once, so it shows no use over time. */
    if (query->kind == MP_SAMPLES_FAULTS)
        return true;
    unsigned hash_bits = g_bit_storage(query->totals.selected);
    g_autofree uint8_t *busy_lines = g_malloc0(((size_t)1 << hash_bits) / 8 + 1);
    g_autoptr(GHashTable) estimates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree uint8_t *waits = find_waiting_code(query->profile, annotations);
    struct line_indexer indexer = {index,
                                   mp_shared_mappings_of(query, err),
                                   estimates,
                                   .busy_lines = busy_lines,
                                   .hash_bits = hash_bits,
                                   .waits = waits};
    uint32_t fields = MP_SHARED_MAPPINGS_NEEDS | MP_SITE_NEEDS | MP_NEED(STACK);
    if (!indexer.mappings || !find_busy_lines(&indexer, query, fields, err))
        return false;
    make_room_for_ticks(index);
    fields |= MP_NEED(BLOCK) | MP_NEED(LOCKED);
    bool ok = mp_query_scan(query, fields, add_entry, &indexer, err);
    g_array_sort(index->on_lines, compare_entries);
    g_array_sort(index->waiting, compare_entries);
    index->longest_gap_ns = find_longest_gap_ns(index, query);
    return ok;
}

void mp_line_index_clear(struct mp_line_index *index)
{
    g_array_unref(index->on_lines);
    g_array_unref(index->waiting);
    g_free(index->ticks);
    g_free(index->all_ticks);
}

static void mark_bytes(struct mp_line_access *access, int64_t start, int64_t size_bytes,
                       unsigned direction)
{
    int64_t end = MIN(start + MAX(size_bytes, 1), MP_LINE_BYTES);
    start = MAX(start, 0);
    if (start >= end)
        return;
    uint64_t bytes = UINT64_MAX >> (MP_LINE_BYTES - (end - start)) << start;
    access->used |= bytes;
    if (direction & MP_DIRECTION_STORE)
        access->written |= bytes;
}

static struct mp_line_access read_access(const struct mp_line_index *index,
                                         const struct line_entry *entry,
                                         const struct mp_sample *sample)
{
    struct mp_line_access access = {.time_ns = sample->time_ns,
                                    .address = sample->access.address,
                                    .thread = sample->thread,
                                    .stack = sample->stack,
                                    .number = sample->number,
                                    .block_id = sample->block_id,
                                    .latency_cycles = sample->access.latency_cycles,
                                    .tick = entry->tick,
                                    .cpu = (int16_t)sample->cpu,
                                    .locked = sample->access.locked,
                                    .hitm = sample->access.snoop == MP_SNOOP_HITM};
    if (!entry->has_line)
        return access;
    access.site = mp_sites_of_object(index->query->sites, sample->object);
    int64_t start = (int64_t)(entry->position.offset % MP_LINE_BYTES);
    mark_bytes(&access, start, sample->access.size_bytes, sample->access.direction);
    const struct mp_annotation *code = mp_annotations_of_access(index->annotations, sample);
    for (size_t i = 0; code && code->neighbours && i < code->neighbours->len; i++) {
        const struct mp_adjacent_access *near =
            &g_array_index(code->neighbours, struct mp_adjacent_access, i);
        mark_bytes(&access, start + near->offset, near->size_bytes, near->direction);
    }
    return access;
}

static void read_accesses(const struct mp_line_index *index, const struct line_entry *entries,
                          size_t count, struct mp_line_access *accesses)
{
    uint32_t fields =
        MP_LINE_ACCESS_NEEDS & ~(MP_NEED(RESOLUTION) | MP_NEED(REGION) | MP_NEED(OFFSET));
    uint32_t numbers[MP_DECODED_SAMPLES] = {0};
    struct mp_sample samples[MP_DECODED_SAMPLES];
    for (size_t i = 0; i < count; i++)
        numbers[i] = entries[i].number;
    mp_sample_store_read(index->query->store, numbers, count, fields, samples);
    for (size_t i = 0; i < count; i++)
        accesses[i] = read_access(index, &entries[i], &samples[i]);
}

/* Points the ticks of the accesses at them, or at nothing again. */
static void link_ticks(const struct mp_line_index *index, const struct mp_line_access *accesses,
                       size_t count, bool linked)
{
    for (size_t i = 0; i < count; i++)
        mp_line_index_ticks(index, accesses[i].thread)->all[accesses[i].tick].access =
            linked ? &accesses[i] : NULL;
}

static bool has_two_contenders(const struct line_entry *group, size_t count)
{
    const struct line_entry *one = NULL;
    for (size_t i = MP_FEWEST_LINE_ACCESSES - 1; i < count; i++) {
        const struct line_entry *first = &group[i - (MP_FEWEST_LINE_ACCESSES - 1)];
        if (first->thread_id != group[i].thread_id || first->block_id != group[i].block_id)
            continue;
        if (one && one->thread_id != first->thread_id)
            return true;
        one = first;
    }
    return false;
}

void mp_line_index_each(const struct mp_line_index *index, const GArray *entries,
                        mp_line_visitor *visit, void *context)
{
    const struct line_entry *all = (const void *)entries->data;
    for (size_t first = 0, end = 0; first < entries->len; first = end) {
        while (end < entries->len && compare_groups(&all[first], &all[end]) == 0)
            end++;
        if (entries == index->on_lines && !has_two_contenders(&all[first], end - first))
            continue;
        size_t count = end - first;
        g_autofree struct mp_line_access *accesses = g_new(struct mp_line_access, count);
        for (size_t i = 0; i < count; i += MP_DECODED_SAMPLES)
            read_accesses(index, &all[first + i], MIN(count - i, MP_DECODED_SAMPLES), &accesses[i]);
        link_ticks(index, accesses, count, true);
        visit(accesses, count, context);
        link_ticks(index, accesses, count, false);
    }
}
