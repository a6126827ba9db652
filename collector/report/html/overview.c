#include "report/html/overview.h"

#include "report/html/json_strings.h"
#include "report/output/capture_header.h"

#include <math.h>

enum {
    MAX_BINS = 150,
    MIN_BIN_NS = 1000000,
    /* Sites are followed over time until they may fill this many cells. */
    MAX_SITE_CELLS = 100000,
    MAX_SITES = 10000,
    MAX_FAVOURED_FINDINGS = 16,
    WAITING_FACTOR = 4, /* in a site's rank, against its weight */
};
static const uint64_t finding_weight = UINT64_C(1) << 56;

/* Of one sample, out of MP_HTML_WEIGHT_SCALE. mp_waiting_add is not for other threads. */
struct waiting_parts {
    uint8_t of_code, of_data;
};

struct sample_survey {
    struct mp_html_overview *overview;
    const struct mp_waiting *waiting; /* NULL if nothing is known of it */
    uint32_t *site_samples;           /* by id */
};

bool mp_html_scan(const struct mp_html_overview *overview, uint32_t fields,
                  mp_sample_visitor *visit, void *context, struct mp_error *err)
{
    fields |= MP_NEED(TIME) | MP_NEED(RESOLUTION) | MP_NEED(REASON) | MP_NEED(OBJECT);
    if (overview->query->kind == MP_SAMPLES_ACCESSES)
        fields |= MP_NEED(LATENCY);
    return mp_query_scan(overview->query, fields, visit, context, err);
}

size_t mp_html_bin(const struct mp_html_overview *overview, const struct mp_sample *sample)
{
    return MIN((sample->time_ns - overview->origin_ns) / overview->bin_ns, overview->bins - 1);
}

uint64_t mp_html_waiting(const struct mp_html_overview *overview, const struct mp_sample *sample,
                         enum mp_waiting_subject subject)
{
    struct waiting_parts parts =
        g_array_index(overview->waiting, struct waiting_parts, sample->number);
    return mp_query_weight(overview->query, sample) *
           (subject == MP_WAITING_OF_CODE ? parts.of_code : parts.of_data);
}

static enum mp_html_activity activity_of(const struct mp_sample *sample)
{
    if (mp_access_has_address(&sample->access))
        return MP_HTML_MEMORY;
    if (sample->access.reason == MP_REASON_IN_KERNEL)
        return MP_HTML_KERNEL;
    return sample->access.resolution == MP_RESOLUTION_COMPUTE ? MP_HTML_COMPUTE : MP_HTML_UNKNOWN;
}

void mp_html_count_activity(const struct mp_html_overview *overview, const struct mp_sample *sample,
                            struct mp_count_grid *grid, size_t first_row)
{
    size_t bin = mp_html_bin(overview, sample);
    uint64_t waiting = mp_html_waiting(overview, sample, MP_WAITING_OF_CODE);
    *mp_count_grid_at(grid, first_row + MP_HTML_WAITING, bin) += waiting;
    *mp_count_grid_at(grid, first_row + activity_of(sample), bin) +=
        MP_HTML_WEIGHT_SCALE * mp_query_weight(overview->query, sample) - waiting;
}

json_t *mp_html_site_name(const struct mp_html_overview *overview, const struct mp_alloc_site *site)
{
    return site ? json_copy(g_hash_table_lookup(overview->site_names, site->name)) : json_null();
}

static uint8_t judge(const struct sample_survey *survey, const struct mp_sample *sample,
                     enum mp_waiting_subject subject)
{
    struct mp_waiting_sum sum = {0};
    double weight = (double)mp_query_weight(survey->overview->query, sample);
    if (!survey->waiting || weight == 0)
        return 0;
    mp_waiting_add(survey->waiting, subject, sample, &sum);
    return (uint8_t)lround(MP_HTML_WEIGHT_SCALE * CLAMP(sum.saved / weight, 0, 1));
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    const struct sample_survey *survey = context;
    struct mp_html_overview *overview = survey->overview;
    const struct mp_alloc_site *site = mp_query_site(overview->query, sample);
    struct waiting_parts parts = {judge(survey, sample, MP_WAITING_OF_CODE),
                                  site ? judge(survey, sample, MP_WAITING_OF_DATA) : 0};
    g_array_append_val(overview->waiting, parts);
    overview->first_ns = MIN(overview->first_ns, sample->time_ns);
    overview->last_ns = MAX(overview->last_ns, sample->time_ns);
    if (site) {
        survey->site_samples[site->id]++;
        mp_key_ranks_add(&overview->sites, site,
                         mp_query_weight(overview->query, sample) *
                             (MP_HTML_WEIGHT_SCALE + WAITING_FACTOR * parts.of_data));
        mp_key_ranks_add(&overview->objects, sample->object, 1);
    }
    return true;
}

/* Chooses a round width, so that the ends of a selected range are round numbers too. */
static uint64_t choose_bin_ns(uint64_t span_ns)
{
    static const unsigned tenths[] = {10, 20, 25, 40, 50};
    for (uint64_t tenth_ns = MIN_BIN_NS / 10;; tenth_ns *= 10) {
        for (size_t i = 0; i < G_N_ELEMENTS(tenths); i++) {
            if (span_ns / (tenths[i] * tenth_ns) + 2 <= MAX_BINS)
                return tenths[i] * tenth_ns;
        }
    }
}

static void lay_out_bins(struct mp_html_overview *overview)
{
    overview->first_ns = MIN(overview->first_ns, overview->last_ns);
    overview->start_ns = MIN(mp_query_start_ns(overview->query), overview->first_ns);
    overview->bin_ns = choose_bin_ns(overview->last_ns - overview->first_ns);
    overview->origin_ns =
        overview->first_ns - (overview->first_ns - overview->start_ns) % overview->bin_ns;
    overview->bins = (overview->last_ns - overview->origin_ns) / overview->bin_ns + 1;
}

static void rank_sites(struct mp_html_overview *overview, const uint32_t *site_samples)
{
    const GArray *findings = overview->advice->findings;
    for (size_t i = 0; i < MIN(findings->len, MAX_FAVOURED_FINDINGS); i++)
        mp_key_ranks_add(&overview->sites, g_array_index(findings, struct mp_finding, i).site,
                         finding_weight);
    mp_key_ranks_finish(&overview->sites, SIZE_MAX);
    const GPtrArray *sites = overview->sites.keys;
    size_t count = 0;
    for (size_t cells = 0; count < MIN(sites->len, MAX_SITES) && cells < MAX_SITE_CELLS; count++) {
        const struct mp_alloc_site *site = sites->pdata[count];
        cells += MIN(site_samples[site->id], overview->bins);
    }
    mp_key_ranks_finish(&overview->sites, count);
}

static void name_site(GHashTable *names, GHashTable *taken, const struct mp_alloc_site *site)
{
    if (g_hash_table_contains(names, site->name))
        return;
    json_t *name = mp_html_symbol(site->name);
    if (g_hash_table_contains(taken, json_string_value(name))) {
        json_decref(name);
        name = mp_html_text(site->name);
    }
    g_hash_table_add(taken, (void *)json_string_value(name));
    g_hash_table_insert(names, (void *)site->name, name);
}

/* Of those that shortening would make alike, only the one that matters most is shortened. */
static void name_sites(struct mp_html_overview *overview)
{
    const struct mp_sites *sites = overview->query->sites;
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    overview->site_names = mp_query_own(
        overview->query, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, mp_html_free_json),
        (GDestroyNotify)g_hash_table_unref);
    for (size_t i = 0; i < overview->sites.keys->len; i++)
        name_site(overview->site_names, taken, overview->sites.keys->pdata[i]);
    for (uint32_t id = 1; id <= mp_sites_count(sites); id++)
        name_site(overview->site_names, taken, mp_sites_find(sites, id));
}

static void *survey_samples(struct mp_query *query, struct mp_error *err)
{
    const struct mp_waiting *waiting =
        mp_advice_start(query, err) ? mp_waiting_of(query, err) : NULL;
    const struct mp_advice *advice = waiting ? mp_advice_of(query, err) : NULL;
    if (!advice)
        return NULL;
    struct mp_html_overview *overview = MP_QUERY_NEW0(query, struct mp_html_overview, 1);
    *overview = (struct mp_html_overview){
        .query = query,
        .advice = advice,
        .waiting = mp_query_new_array(query, sizeof(struct waiting_parts)),
        .sites = mp_key_ranks_new(query),
        .objects = mp_key_ranks_new(query),
        .first_ns = UINT64_MAX};
    g_autofree uint32_t *site_samples = g_new0(uint32_t, mp_sites_count(query->sites) + 1);
    struct sample_survey survey = {overview, mp_headline_of(query).waiting.method ? waiting : NULL,
                                   site_samples};
    if (!mp_html_scan(overview, mp_waiting_fields(query), add_sample, &survey, err))
        return NULL;
    mp_key_ranks_finish(&overview->objects, SIZE_MAX);
    lay_out_bins(overview);
    rank_sites(overview, site_samples);
    name_sites(overview);
    return overview;
}

const struct mp_html_overview *mp_html_overview_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, survey_samples, err);
}
