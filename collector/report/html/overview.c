#include "report/html/overview.h"

enum { MAX_SITES = 500, MAX_BINS = 150, MIN_BIN_NS = 1000000 };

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

enum mp_html_activity mp_html_activity(const struct mp_sample *sample)
{
    if (mp_access_has_address(&sample->access))
        return MP_HTML_MEMORY;
    if (sample->access.reason == MP_REASON_IN_KERNEL)
        return MP_HTML_KERNEL;
    return sample->access.resolution == MP_RESOLUTION_COMPUTE ? MP_HTML_COMPUTE : MP_HTML_UNKNOWN;
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    struct mp_html_overview *overview = context;
    const struct mp_alloc_site *site = mp_query_site(overview->query, sample);
    uint64_t weight = mp_query_weight(overview->query, sample);
    overview->first_ns = MIN(overview->first_ns, sample->time_ns);
    overview->last_ns = MAX(overview->last_ns, sample->time_ns);
    if (site) {
        mp_key_ranks_add(&overview->sites, site, weight);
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

static void *survey_samples(struct mp_query *query, struct mp_error *err)
{
    struct mp_html_overview *overview = MP_QUERY_NEW0(query, struct mp_html_overview, 1);
    *overview = (struct mp_html_overview){.query = query,
                                          .sites = mp_key_ranks_new(query),
                                          .objects = mp_key_ranks_new(query),
                                          .first_ns = UINT64_MAX};
    /* Whether samples are weighed by their latency is known only once they have been counted. */
    if ((query->kind == MP_SAMPLES_ACCESSES && !mp_query_count(query, err)) ||
        !mp_html_scan(overview, 0, add_sample, overview, err))
        return NULL;
    mp_key_ranks_finish(&overview->sites, MAX_SITES);
    mp_key_ranks_finish(&overview->objects, SIZE_MAX);
    lay_out_bins(overview);
    return overview;
}

const struct mp_html_overview *mp_html_overview_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, survey_samples, err);
}
