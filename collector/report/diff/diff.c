/* diff.c: reads the captures one at a time, so that memory does not grow with their number. */
#include "report/diff/diff.h"

#include "capture/module_warnings.h"
#include "report/diff/drift.h"
#include "util/units.h"

enum {
    TOLERATED_LOSS_PERCENT = 1,
    LONGEST_TICK_NS = 10000000, /* the kernel samples system time once a tick */
};

static const struct mp_metric_info metric_infos[MP_METRICS] = {
    [MP_METRIC_TIME] = {"time", "sampled time", MP_UNIT_NS, true},
    [MP_METRIC_SYSTEM_TIME] = {"system_time", "system time", MP_UNIT_NS, true},
    [MP_METRIC_ALLOCATIONS] = {"allocations", "allocations", MP_UNIT_COUNT, false},
    [MP_METRIC_BYTES] = {"bytes", "bytes allocated", MP_UNIT_BYTES, false},
};

struct comparison {
    struct mp_diff *diff;
    struct mp_builds *builds;
    struct mp_runs runs[MP_METRICS];
    double *scales[MP_METRICS];
    struct mp_weight_sum *totals[MP_METRICS]; /* for each run */
    struct mp_matcher *matchers[MP_SECTIONS];
    /* From the first capture; the others are checked against these. */
    const char *rate; /* interned */
    int64_t exit_status;
    uint64_t selected;          /* samples, in all captures */
    GPtrArray *stored_warnings; /* of all captures */
};

struct compared_capture {
    struct comparison *comparison;
    size_t run;
    const char *path;
    struct mp_query *query;
    GHashTable *by_site, *by_function; /* -> struct mp_weight_sum */
};

static bool check_filters(const struct compared_capture *capture, struct mp_error *err)
{
    return !capture->query->selection ||
           capture->comparison->diff->request->metric == MP_METRIC_TIME ||
           mp_fail(err, "leave out the filters, or --metric",
                   "filters select samples, and allocations are not sampled");
}

static bool check_complete(const struct compared_capture *capture, struct mp_error *err)
{
    const struct mp_query *query = capture->query;
    if (!query->complete)
        return mp_fail(err, "record it again, or wait for its recording to end",
                       "%s is incomplete, so its totals would be too low", capture->path);
    if (query->totals.recorded == 0)
        return mp_fail(err, "record a longer run, or raise --frequency",
                       "%s is empty: it has no samples", capture->path);
    const struct mp_diff_request *request = capture->comparison->diff->request;
    for (enum mp_loss loss = 0; request->for_gate && loss < MP_LOSS_COUNT; loss++) {
        uint64_t count = mp_profile_loss(query->profile, loss);
        bool of_samples = loss == MP_LOSS_SAMPLES;
        if (count > (of_samples ? query->totals.recorded * TOLERATED_LOSS_PERCENT / 100 : 0))
            return mp_fail(err, "record it again, or compare without --fail-above",
                           "%s is too incomplete for a gate: %s: %s", capture->path,
                           mp_loss_effects[loss].consequence, mp_spell_count(count).text);
    }
    const char *missed = mp_profile_text(query->profile, "allocations_missed");
    if (request->for_gate && missed && request->metric != MP_METRIC_TIME)
        return mp_fail(err, "record it again, or compare without --fail-above",
                       "%s is too incomplete for a gate: allocations were missed, as %s",
                       capture->path, missed);
    return true;
}

/* What MP_METRIC_TIME means for this capture's source. */
static const struct mp_metric_info *sampled_metric(const struct mp_query *query)
{
    static const struct mp_metric_info latency = {"latency", "cycles of latency", MP_UNIT_COUNT,
                                                  true};
    static const struct mp_metric_info accesses = {"accesses", "accesses", MP_UNIT_COUNT, false};
    static const struct mp_metric_info faults = {"faults", "page faults", MP_UNIT_COUNT, false};
    if (query->kind == MP_SAMPLES_ACCESSES)
        return mp_query_weighs_latency(query) ? &latency : &accesses;
    return query->kind == MP_SAMPLES_FAULTS ? &faults : &metric_infos[MP_METRIC_TIME];
}

static bool check_comparable(const struct compared_capture *capture, struct mp_error *err)
{
    struct comparison *comparison = capture->comparison;
    struct mp_diff *diff = comparison->diff;
    const struct mp_query *query = capture->query;
    const char *rate = mp_profile_text(query->profile, "rate"), *first = diff->request->paths[0];
    int64_t exit_status = mp_profile_number(query->profile, "exit_status", 0);
    if (capture->run == 0) {
        diff->source = g_intern_string(query->source);
        diff->totals[MP_METRIC_TIME].info = sampled_metric(query);
        comparison->rate = g_intern_string(rate);
        comparison->exit_status = exit_status;
    }
    if (strcmp(diff->source, query->source) != 0)
        return mp_fail(err, "record both with the same --source",
                       "the sources differ: %s is from %s, and %s from %s", first, diff->source,
                       capture->path, query->source);
    if (query->kind == MP_SAMPLES_ACCESSES &&
        (g_strcmp0(comparison->rate, rate) != 0 ||
         sampled_metric(query) != diff->totals[MP_METRIC_TIME].info))
        return mp_fail(err, "record both with the same source options",
                       "%s and %s sampled different accesses", first, capture->path);
    if (exit_status != comparison->exit_status)
        g_ptr_array_add(
            diff->warnings,
            g_strdup_printf("the program exited with %jd in %s but %jd in %s, so it may "
                            "not have done the same work",
                            (intmax_t)comparison->exit_status, first, (intmax_t)exit_status,
                            capture->path));
    return true;
}

/* Finds the time, or the number of events, that one sample stands for. */
static bool find_scale(const struct compared_capture *capture, struct mp_error *err)
{
    const struct mp_query *query = capture->query;
    bool timed = query->kind == MP_SAMPLES_TIME;
    int64_t rate = mp_profile_number(query->profile, timed ? "frequency_hz" : "period", 0);
    if (rate <= 0)
        return mp_fail(err, "record at a fixed period, as with perf record -c",
                       "%s does not say how much a sample stands for", capture->path);
    capture->comparison->scales[MP_METRIC_TIME][capture->run] = timed ? 1e9 / rate : rate;
    return true;
}

static void add_weight(struct mp_weight_sum *sum, double weight)
{
    sum->weight += weight;
    sum->squares += weight * weight;
}

static struct mp_weight_sum *sum_for(GHashTable *table, const void *key)
{
    struct mp_weight_sum *sum = g_hash_table_lookup(table, key);
    if (!sum) {
        sum = g_new0(struct mp_weight_sum, 1);
        g_hash_table_insert(table, (void *)key, sum);
    }
    return sum;
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    const struct compared_capture *capture = context;
    const struct mp_query *query = capture->query;
    double weight = mp_query_weight(query, sample);
    add_weight(&capture->comparison->totals[MP_METRIC_TIME][capture->run], weight);
    const struct mp_function *function = mp_sites_running_function(query->sites, sample->stack);
    add_weight(sum_for(capture->by_function, function), weight);
    const struct mp_alloc_site *site = mp_query_site(query, sample);
    if (site)
        add_weight(sum_for(capture->by_site, site), weight);
    return true;
}

static void match_function(void *function, void *sum, void *context)
{
    const struct compared_capture *capture = context;
    const struct comparison *comparison = capture->comparison;
    mp_matcher_add(comparison->matchers[MP_SECTION_FUNCTIONS], capture->run,
                   mp_stable_key_of_function(comparison->builds, function), 0,
                   *(const struct mp_weight_sum *)sum);
}

static void match_site(void *key, void *sampled, void *context)
{
    const struct mp_alloc_site *site = key;
    const struct compared_capture *capture = context;
    struct comparison *comparison = capture->comparison;
    /* A named range lies within a block that was counted already. */
    struct mp_allocations allocated =
        site->kind == MP_MEMORY_NAMED ? (struct mp_allocations){0} : site->allocations;
    const struct mp_weight_sum sums[MP_METRICS] = {
        [MP_METRIC_TIME] = *(const struct mp_weight_sum *)sampled,
        [MP_METRIC_ALLOCATIONS] = {.weight = allocated.calls},
        [MP_METRIC_BYTES] = {.weight = allocated.bytes},
    };
    comparison->totals[MP_METRIC_ALLOCATIONS][capture->run].weight += allocated.calls;
    comparison->totals[MP_METRIC_BYTES][capture->run].weight += allocated.bytes;
    mp_matcher_add(comparison->matchers[MP_SECTION_OBJECTS], capture->run,
                   mp_stable_key_of_site(comparison->builds, site),
                   allocated.calls ? allocated.bytes / allocated.calls : 0,
                   sums[comparison->diff->request->metric]);
}

static void *copy_text(const void *text, void *context G_GNUC_UNUSED)
{
    return g_strdup(text);
}

static void add_to_matchers(struct compared_capture *capture)
{
    struct comparison *comparison = capture->comparison;
    struct mp_diff *diff = comparison->diff;
    const struct mp_query *query = capture->query;
    const GArray *objects = query->profile->objects;
    /* Sites without samples take part too. */
    for (size_t i = 0; i < objects->len; i++)
        sum_for(capture->by_site,
                mp_sites_of_object(query->sites, &g_array_index(objects, struct mp_object, i)));
    g_hash_table_foreach(capture->by_site, match_site, capture);
    if (diff->request->metric == MP_METRIC_TIME)
        g_hash_table_foreach(capture->by_function, match_function, capture);

    double system_ns = mp_profile_number(query->profile, "system_ns", -1);
    comparison->totals[MP_METRIC_SYSTEM_TIME][capture->run] =
        (struct mp_weight_sum){system_ns, system_ns * LONGEST_TICK_NS};
    /* Filters apply only to samples, so the other totals would not match the sampled one. */
    bool unfiltered = !query->selection;
    diff->totals[MP_METRIC_SYSTEM_TIME].known &= unfiltered && system_ns >= 0;
    /* A capture made without the allocation hooks records none, so zero means "unknown". */
    bool hooked = comparison->totals[MP_METRIC_ALLOCATIONS][capture->run].weight > 0;
    diff->totals[MP_METRIC_ALLOCATIONS].known &= unfiltered && hooked;
    diff->totals[MP_METRIC_BYTES].known &= unfiltered && hooked;
    comparison->selected += query->totals.selected;
    g_ptr_array_extend(comparison->stored_warnings, query->profile->warnings, copy_text, NULL);
    for (size_t i = 0; i < query->warnings->len; i++)
        g_ptr_array_add(diff->warnings, g_strdup_printf("%s: %s", capture->path,
                                                        (const char *)query->warnings->pdata[i]));
}

/* Every capture was opened once already, so a failure here is most likely due to a filter. The
 * message must then say which capture it is about. */
static struct mp_query *open_capture(const struct mp_diff_request *request, size_t run,
                                     struct mp_error *err)
{
    struct mp_error cause;
    struct mp_query_options options = request->query;
    options.omits_module_warnings = true;
    struct mp_query *query = mp_query_open(request->paths[run], &options, &cause);
    if (!query)
        mp_fail(err, cause.remedy, "%s: %s", request->paths[run], cause.message);
    return query;
}

static bool read_capture(struct comparison *comparison, size_t run, struct mp_error *err)
{
    const struct mp_diff_request *request = comparison->diff->request;
    g_autoptr(GHashTable) by_site = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_function = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct mp_query *query = open_capture(request, run, err);
    struct compared_capture capture = {comparison, run,     request->paths[run],
                                       query,      by_site, by_function};
    uint32_t needs = MP_NEED(STACK) | MP_NEED(OBJECT) | MP_NEED(RESOLUTION) | MP_NEED(LATENCY);
    bool read = query && check_filters(&capture, err) && mp_query_count(query, err) &&
                check_complete(&capture, err) && check_comparable(&capture, err) &&
                find_scale(&capture, err) && mp_query_scan(query, needs, add_sample, &capture, err);
    if (read)
        add_to_matchers(&capture);
    if (read && !comparison->diff->total->known)
        read = mp_fail(err, "record it with memprof-run", "%s has no record of %s", capture.path,
                       metric_infos[request->metric].title);
    mp_query_close(query);
    return read;
}

static void start_comparison(struct comparison *comparison, const struct mp_diff_request *request)
{
    size_t run_count = request->count[MP_BEFORE] + request->count[MP_AFTER];
    struct mp_diff *diff = comparison->diff = g_new0(struct mp_diff, 1);
    diff->request = request;
    diff->total = &diff->totals[request->metric];
    diff->warnings = g_ptr_array_new_with_free_func(g_free);
    comparison->stored_warnings = g_ptr_array_new_with_free_func(g_free);
    for (int metric = 0; metric < MP_METRICS; metric++) {
        diff->totals[metric] = (struct mp_diff_total){&metric_infos[metric], .known = true};
        comparison->totals[metric] = g_new0(struct mp_weight_sum, run_count);
        comparison->scales[metric] = g_new(double, run_count);
        for (size_t run = 0; run < run_count; run++)
            comparison->scales[metric][run] = 1;
        comparison->runs[metric] = (struct mp_runs){
            {request->count[MP_BEFORE], request->count[MP_AFTER]}, comparison->scales[metric]};
    }
    for (int section = 0; section < MP_SECTIONS; section++)
        comparison->matchers[section] = mp_matcher_new(&comparison->runs[request->metric]);
}

static void allow_for_drift(struct mp_diff *diff)
{
    for (struct mp_diff_total *total = diff->totals; total < diff->totals + MP_METRICS; total++) {
        if (total != diff->total && total->info->depends_on_speed)
            mp_drift_allow(&total->change);
    }
    diff->allows_for_drift = diff->total->info->depends_on_speed;
    if (diff->allows_for_drift)
        diff->significant_change =
            mp_drift_allow_in_tables(&diff->total->change, diff->rows, MP_SECTIONS);
}

static void finish_comparison(struct comparison *comparison)
{
    struct mp_diff *diff = comparison->diff;
    for (int section = 0; section < MP_SECTIONS; section++)
        diff->rows[section] = mp_matcher_finish(comparison->matchers[section]);
    for (int metric = 0; metric < MP_METRICS; metric++) {
        if (diff->totals[metric].known)
            diff->totals[metric].change =
                mp_change_estimate(&comparison->runs[metric], comparison->totals[metric], 1);
        g_free(comparison->totals[metric]);
        g_free(comparison->scales[metric]);
    }
    const struct mp_change *total = &diff->total->change;
    diff->significant_change = mp_change_is_significant(total) ? mp_change_amount(total) : 0;
    if (!mp_diff_knows_spread(diff))
        allow_for_drift(diff);
    mp_module_warnings_join(comparison->stored_warnings, diff->warnings);
    g_ptr_array_unref(comparison->stored_warnings);
    mp_builds_free(comparison->builds);
}

struct mp_diff *mp_diff_compare(const struct mp_diff_request *request, struct mp_error *err)
{
    struct comparison comparison = {.builds = mp_builds_read(request->paths, err)};
    if (!comparison.builds)
        return NULL;
    start_comparison(&comparison, request);
    bool read = true;
    for (size_t run = 0; read && request->paths[run]; run++)
        read = read_capture(&comparison, run, err);
    if (read && comparison.selected == 0)
        read = mp_fail(err, "check the filters with 'memprof report'",
                       "no sample of any capture passes the filters");
    finish_comparison(&comparison);
    if (!read)
        g_clear_pointer(&comparison.diff, mp_diff_free);
    return comparison.diff;
}

void mp_diff_free(struct mp_diff *diff)
{
    for (int section = 0; section < MP_SECTIONS; section++)
        g_array_unref(diff->rows[section]);
    g_ptr_array_unref(diff->warnings);
    g_free(diff);
}

enum mp_gate_verdict mp_diff_gate(const struct mp_diff *diff, double limit_percent,
                                  double *significant_percent)
{
    const struct mp_change *change = &diff->total->change;
    *significant_percent = 100 * diff->significant_change / change->mean[MP_BEFORE];
    if (mp_change_percent(change) <= limit_percent)
        return MP_GATE_PASSED;
    return diff->significant_change > 0 && *significant_percent > limit_percent ? MP_GATE_FAILED
                                                                                : MP_GATE_UNSURE;
}
