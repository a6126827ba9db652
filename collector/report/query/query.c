#include "report/query/query.h"

#include "capture/module_warnings.h"
#include "report/query/merged_capture.h"
#include "util/units.h"

#include <math.h>

enum { NOISE_DEVIATIONS = 3, NOISE_TICKS = 3, NOISE_PERCENT = 2 };
enum { NOTABLE_OWN_PERCENT = 10 };
enum { FEW_SAMPLES = 100 }; /* below this, a share's standard error can pass 5 points */

const struct mp_loss_effect mp_loss_effects[MP_LOSS_COUNT] = {
    [MP_LOSS_SAMPLES] = {"samples lost because a buffer was full", true},
    [MP_LOSS_HOOK_RECORDS] =
        {"allocation records lost, which skews sizes and leaves samples unknown", false},
    [MP_LOSS_THROTTLES] = {"pauses in sampling forced by the kernel", true},
    [MP_LOSS_THREADS] = {"threads that could not be sampled", false},
    [MP_LOSS_PROCESSES] = {"processes that could not be followed", false},
    [MP_LOSS_STREAMS] = {"processes dropped for sending damaged records", false},
};

static void count_sample(struct mp_query_totals *totals, const struct mp_sample *sample)
{
    totals->samples++;
    totals->complete_stacks += sample->stack->complete;
    totals->by_resolution[sample->access.resolution]++;
    if (sample->access.resolution == MP_RESOLUTION_UNKNOWN)
        totals->by_reason[sample->access.reason]++;
    totals->latency_cycles += sample->access.latency_cycles;
}

static bool is_selected(const struct mp_sample *sample, void *selection)
{
    return mp_selection_accepts(selection, sample);
}

/* The filter of the first scan, which takes the totals on its way to spare a scan for them. */
static bool count_and_select(const struct mp_sample *sample, void *context)
{
    struct mp_query *query = context;
    struct mp_query_totals *totals = &query->totals;
    if (totals->recorded++ == 0 || sample->time_ns < totals->first_ns)
        totals->first_ns = sample->time_ns;
    mp_disorder_note(&totals->disorder, sample->time_ns);
    bool selected = !query->selection || mp_selection_accepts(query->selection, sample);
    if (selected || !mp_query_is_relative(query))
        count_sample(totals, sample);
    totals->selected += selected;
    totals->node_unknown += !selected && mp_selection_lacks_node(query->selection, sample);
    return selected;
}

G_GNUC_PRINTF(2, 3) static void warn(struct mp_query *query, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(query->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void warn_of_recording(struct mp_query *query)
{
    const struct mp_profile *profile = query->profile;
    if (!query->complete)
        warn(query, "the capture is incomplete: recording was cut off, or is still going on");
    for (size_t i = 0; i < profile->warnings->len; i++) {
        if (!mp_is_module_warning(profile->warnings->pdata[i]))
            warn(query, "%s", (const char *)profile->warnings->pdata[i]);
    }
    if (!query->options.omits_module_warnings)
        mp_module_warnings_join(profile->warnings, query->warnings);
    /* A source takes either --frequency or --period, and an import was recorded with neither. */
    const char *remedy = !mp_profile_fact(profile, "started") ? ""
                         : mp_profile_fact(profile, "frequency_hz")
                             ? "; a lower --frequency may help"
                             : "; a larger --period may help";
    for (enum mp_loss loss = 0; loss < MP_LOSS_COUNT; loss++) {
        uint64_t count = mp_profile_loss(profile, loss);
        if (count > 0)
            warn(query, "%s: %s%s", mp_loss_effects[loss].consequence, mp_spell_count(count).text,
                 mp_loss_effects[loss].follows_rate ? remedy : "");
    }
}

static double fact(const struct mp_profile *profile, const char *key)
{
    return (double)mp_profile_number(profile, key, 0);
}

/* In samples, for a capture that holds this many slices of time. 0 where the gap between them and
 * the kernel's count of user time could be noise, or the capture does not tell. */
static uint64_t count_missed_slices(const struct mp_profile *profile, uint64_t samples)
{
    double due_ns = fact(profile, "sampling_user_ns"), frequency_hz = fact(profile, "frequency_hz");
    if (due_ns <= 0 || frequency_hz <= 0)
        return 0;
    double interval_ns = 1e9 / frequency_hz, tick_ns = fact(profile, "tick_ns");
    double gap_ns = due_ns - ((double)samples + fact(profile, "own_samples")) * interval_ns;
    /* The kernel divides CPU time into user and system time by where its ticks fall, and so do the
     * samples. Each is a binomial draw. */
    double system_ns = fact(profile, "system_ns");
    double system_share = system_ns / MAX(system_ns + fact(profile, "user_ns"), 1);
    double deviation_ns = sqrt(MAX((tick_ns + interval_ns) * due_ns * system_share, 0));
    double noise_ns = MAX(NOISE_DEVIATIONS * deviation_ns, due_ns * NOISE_PERCENT / 100) +
                      NOISE_TICKS * MAX(tick_ns, interval_ns);
    return gap_ns > MAX(noise_ns, 0) ? (uint64_t)MIN(gap_ns / interval_ns, UINT32_MAX) : 0;
}

static uint64_t count_unsampled(const struct mp_query *query)
{
    if (query->kind == MP_SAMPLES_TIME)
        return count_missed_slices(query->profile, query->totals.recorded);
    /* Faults are lost where they come fastest, so the remaining ones cannot stand for them. */
    return query->kind == MP_SAMPLES_FAULTS && !query->first_touch ? query->lost_samples : 0;
}

static void warn_of_own_time(struct mp_query *query)
{
    int64_t own = mp_profile_number(query->profile, "own_samples", 0);
    uint64_t recorded = query->totals.recorded;
    if (query->kind != MP_SAMPLES_TIME || own < FEW_SAMPLES / 4)
        return;
    uint64_t whole = own + recorded + count_unsampled(query);
    double percent = 100.0 * (double)own / (double)whole;
    if (percent >= NOTABLE_OWN_PERCENT)
        warn(query,
             "memprof's own code took %.0f%% of the user time, which the shares leave out; the "
             "program is faster without it",
             percent);
}

static void warn_of_samples(struct mp_query *query)
{
    warn_of_own_time(query);
    uint64_t samples = query->totals.samples;
    if (samples > 0 && samples < FEW_SAMPLES && query->kind != MP_SAMPLES_FAULTS)
        warn(query, "with so few samples the shares are rough; a longer run gives better ones");
    if (query->totals.node_unknown > 0)
        warn(query, "accesses left out by the filter because their node is not known: %s",
             mp_spell_count(query->totals.node_unknown).text);
}

static bool is_stored(const struct mp_query *query, uint32_t fields)
{
    return query->store && !(fields & ~mp_sample_store_fields(query->store));
}

static struct mp_scan plan_scan(const struct mp_query *query, uint32_t fields)
{
    struct mp_scan scan = {.fields = fields,
                           .absent = ~mp_query_available(query, MP_EVERY_FIELD),
                           .first_touch = query->first_touch,
                           .object_sites = query->object_sites};
    if (g_thread_self() == query->thread)
        scan.progress = query->options.progress;
    if (query->selection)
        scan.filter = (struct mp_filter){mp_selection_fields(query->selection), is_selected,
                                         query->selection};
    if (is_stored(query, fields))
        scan.source = query->store;
    return scan;
}

struct optional_visitor {
    mp_sample_visitor *visit; /* NULL once it has seen enough */
    void *context;
};

/* The totals and the store need every sample, so their scan goes on when the visitor stops. */
static bool visit_to_end(const struct mp_sample *sample, void *context)
{
    struct optional_visitor *visitor = context;
    if (visitor->visit && !visitor->visit(sample, visitor->context))
        visitor->visit = NULL;
    return true;
}

bool mp_query_scan(struct mp_query *query, uint32_t fields, mp_sample_visitor *visit, void *context,
                   struct mp_error *err)
{
    struct mp_scan scan = plan_scan(query, fields);
    if (!scan.source && query->kept_fields) {
        query->kept_fields |= fields;
        scan.destination = mp_sample_store_new(query->profile, query->kept_fields);
    } else if (query->counted) {
        return !visit || mp_scan_run(query->profile, &scan, visit, context, err);
    }
    if (!query->counted) {
        uint32_t counted_fields = MP_NEED(TIME) | MP_NEED(STACK) | MP_NEED(RESOLUTION) |
                                  MP_NEED(REASON) | mp_query_available(query, MP_NEED(LATENCY));
        scan.filter =
            (struct mp_filter){scan.filter.fields | counted_fields, count_and_select, query};
        query->totals = (struct mp_query_totals){0};
    }
    if (!mp_scan_run(query->profile, &scan, visit_to_end,
                     &(struct optional_visitor){visit, context}, err)) {
        mp_sample_store_free(scan.destination);
        return false;
    }
    /* The new store has all that the old one had, under the same numbers. */
    mp_results_pause(query->results);
    mp_sample_store_free(query->store);
    query->store = scan.destination;
    if (!query->counted) {
        query->counted = true;
        query->totals.unsampled = mp_query_is_relative(query) ? 0 : count_unsampled(query);
        warn_of_samples(query);
    }
    mp_results_resume(query->results);
    return true;
}

bool mp_query_count(struct mp_query *query, struct mp_error *err)
{
    return query->counted || mp_query_scan(query, 0, NULL, NULL, err);
}

bool mp_query_scan_by_time(struct mp_query *query, uint32_t fields, uint64_t limit,
                           mp_sample_visitor *visit, void *context, struct mp_error *err)
{
    if (!mp_query_count(query, err))
        return false;
    struct mp_scan scan = plan_scan(query, fields | MP_NEED(TIME));
    scan.limit = limit;
    return mp_reorder_scan(query->profile, scan, &query->totals.disorder, visit, context, err);
}

void mp_query_keep(struct mp_query *query, uint32_t fields)
{
    if (!is_stored(query, fields))
        query->kept_fields |= fields;
}

bool mp_query_load(struct mp_query *query, uint32_t fields, struct mp_error *err)
{
    mp_query_keep(query, fields);
    return mp_query_scan(query, fields, NULL, NULL, err);
}

double mp_query_percent(const struct mp_query *query, uint64_t samples, uint64_t latency_cycles)
{
    if (mp_query_weighs_latency(query))
        return 100.0 * (double)latency_cycles / (double)query->totals.latency_cycles;
    return 100.0 * (double)samples / (double)mp_query_whole(query);
}

const void *mp_query_result(struct mp_query *query, mp_analysis *analysis, struct mp_error *err)
{
    return mp_results_get(query->results, analysis, err);
}

void mp_query_start(struct mp_query *query, mp_analysis *analysis, uint32_t fields)
{
    mp_query_keep(query, fields);
    if (!is_stored(query, fields))
        mp_results_pause(query->results);
    mp_results_queue(query->results, analysis);
}

void *mp_query_own(struct mp_query *query, void *value, GDestroyNotify free_value)
{
    if (value)
        mp_results_own(query->results, value, free_value);
    return value;
}

GArray *mp_query_new_array(struct mp_query *query, size_t item_bytes)
{
    return mp_query_own(query, g_array_new(false, true, item_bytes), (GDestroyNotify)g_array_unref);
}

GPtrArray *mp_query_new_list(struct mp_query *query)
{
    return mp_query_own(query, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

GHashTable *mp_query_new_table(struct mp_query *query)
{
    return mp_query_own(query, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

struct mp_number_map *mp_query_new_map(struct mp_query *query)
{
    return mp_query_own(query, mp_number_map_new(), (GDestroyNotify)mp_number_map_free);
}

static void *load_blocks(struct mp_query *query, struct mp_error *err)
{
    GArray *blocks = mp_profile_load_blocks(query->profile, err);
    return mp_query_own(query, blocks, (GDestroyNotify)g_array_unref);
}

GArray *mp_query_blocks(struct mp_query *query, struct mp_error *err)
{
    return (GArray *)mp_query_result(query, load_blocks, err);
}

uint64_t mp_query_start_ns(const struct mp_query *query)
{
    return mp_profile_number(query->profile, "start_ns", (int64_t)query->totals.first_ns);
}

static bool apply_criteria(struct mp_query *query, struct mp_error *err)
{
    const struct mp_criteria *criteria = query->options.criteria;
    query->filters = criteria ? mp_criteria_spell(criteria) : NULL;
    if (!query->filters)
        return true;
    query->selection =
        mp_selection_new(criteria, query->profile, query->sites, query->first_touch, err);
    return query->selection != NULL;
}

static void describe_recording(struct mp_query *query)
{
    const struct mp_profile *profile = query->profile;
    enum mp_sample_kind kind = mp_sample_kind_parse(mp_profile_text(profile, "sample_kind"));
    const char *source = mp_profile_text(profile, "source");
    query->complete = mp_profile_number(profile, "complete", 0);
    query->lost_samples = mp_profile_loss(profile, MP_LOSS_SAMPLES);
    query->lost_records = mp_profile_loss(profile, MP_LOSS_HOOK_RECORDS);

    /* Where faults were the main source, they are in the main table. */
    query->first_touch = query->options.faults && kind != MP_SAMPLES_FAULTS;
    query->source = query->first_touch ? "faults" : source ? source : "unknown";
    query->kind = query->first_touch ? MP_SAMPLES_FAULTS : kind;
}

static void index_objects(struct mp_query *query)
{
    const GArray *objects = query->profile->objects;
    query->first_object = (const void *)objects->data;
    query->object_sites = MP_QUERY_NEW0(query, const struct mp_alloc_site *, objects->len);
    for (guint i = 0; i < objects->len; i++)
        query->object_sites[i] = mp_sites_of_object(query->sites, &query->first_object[i]);
}

struct mp_query *mp_query_open(const char *path, const struct mp_query_options *options,
                               struct mp_error *err)
{
    return mp_query_open_all((const char *const[]){path, NULL}, options, err);
}

struct mp_query *mp_query_open_all(const char *const *paths, const struct mp_query_options *options,
                                   struct mp_error *err)
{
    struct mp_profile *profile =
        paths[1] ? mp_profile_read(mp_merged_capture_open(paths, err), true, err)
                 : mp_profile_open(paths[0], err);
    if (!profile)
        return NULL;
    struct mp_query *query = g_new(struct mp_query, 1);
    *query = (struct mp_query){
        .options = *options,
        .profile = profile,
        .sites = mp_sites_new(profile, &options->naming),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(4096),
        .results = mp_results_new(query),
        .thread = g_thread_self(),
    };
    index_objects(query);
    describe_recording(query);
    warn_of_recording(query);
    if (apply_criteria(query, err))
        return query;
    mp_query_close(query);
    return NULL;
}

void mp_query_close(struct mp_query *query)
{
    if (!query)
        return;
    mp_results_free(query->results);
    g_string_chunk_free(query->strings);
    mp_sample_store_free(query->store);
    g_ptr_array_unref(query->warnings);
    mp_selection_free(query->selection);
    g_free(query->filters);
    mp_sites_free(query->sites);
    mp_profile_close(query->profile);
    g_free(query);
}
