#include "report/html/overview.h"

enum { MAX_SITES = 500, MAX_BINS = 150, MIN_BIN_NS = 1000000 };

bool mp_html_scan(const struct mp_html_survey *survey, uint32_t fields, mp_sample_visitor *visit,
                  void *context, struct mp_error *err)
{
    fields |= MP_NEED(TIME) | MP_NEED(RESOLUTION) | MP_NEED(REASON) | MP_NEED(OBJECT);
    if (survey->query->kind == MP_SAMPLES_ACCESSES)
        fields |= MP_NEED(LATENCY);
    return mp_query_scan(survey->query, fields, visit, context, err);
}

size_t mp_html_bin(const struct mp_html_survey *survey, const struct mp_sample *sample)
{
    return MIN((sample->time_ns - survey->origin_ns) / survey->bin_ns, survey->bins - 1);
}

uint64_t mp_html_weight(const struct mp_html_survey *survey, const struct mp_sample *sample)
{
    return mp_query_weighs_latency(survey->query) ? sample->access.latency_cycles : 1;
}

enum mp_html_activity mp_html_activity(const struct mp_sample *sample)
{
    if (mp_access_has_address(&sample->access))
        return MP_HTML_MEMORY;
    if (sample->access.reason == MP_REASON_IN_KERNEL)
        return MP_HTML_KERNEL;
    return sample->access.resolution == MP_RESOLUTION_COMPUTE ? MP_HTML_COMPUTE : MP_HTML_UNKNOWN;
}

const struct mp_alloc_site *mp_html_site(const struct mp_html_survey *survey,
                                         const struct mp_sample *sample)
{
    if (!mp_access_has_address(&sample->access))
        return NULL;
    return mp_sites_of_object(survey->query->sites, sample->object);
}

static bool note_sample(const struct mp_sample *sample, void *context)
{
    struct mp_html_survey *survey = context;
    const struct mp_alloc_site *site = mp_html_site(survey, sample);
    uint64_t weight = mp_html_weight(survey, sample);
    survey->first_ns = MIN(survey->first_ns, sample->time_ns);
    survey->last_ns = MAX(survey->last_ns, sample->time_ns);
    if (site) {
        mp_html_podium_add(&survey->sites, site, weight);
        mp_html_podium_add(&survey->objects, sample->object, 1);
    }
    return true;
}

/* A round width, so that the ends of a selected range are round too. */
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

static void lay_out_bins(struct mp_html_survey *survey)
{
    survey->first_ns = MIN(survey->first_ns, survey->last_ns);
    survey->start_ns = MIN(mp_query_start_ns(survey->query), survey->first_ns);
    survey->bin_ns = choose_bin_ns(survey->last_ns - survey->first_ns);
    survey->origin_ns = survey->first_ns - (survey->first_ns - survey->start_ns) % survey->bin_ns;
    survey->bins = (survey->last_ns - survey->origin_ns) / survey->bin_ns + 1;
}

bool mp_html_survey_take(struct mp_html_survey *survey, struct mp_query *query,
                         struct mp_error *err)
{
    *survey = (struct mp_html_survey){.query = query, .first_ns = UINT64_MAX};
    mp_html_podium_init(&survey->sites);
    mp_html_podium_init(&survey->objects);
    /* Only the census tells whether samples are weighed by their latency. */
    if ((query->kind == MP_SAMPLES_ACCESSES && !mp_query_count(query, err)) ||
        !mp_html_scan(survey, 0, note_sample, survey, err))
        return false;
    mp_html_podium_close(&survey->sites, MAX_SITES);
    mp_html_podium_close(&survey->objects, SIZE_MAX);
    lay_out_bins(survey);
    return true;
}

void mp_html_survey_clear(struct mp_html_survey *survey)
{
    mp_html_podium_clear(&survey->sites);
    mp_html_podium_clear(&survey->objects);
}
