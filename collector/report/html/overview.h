/* overview.h: the first scan of the samples, which chooses the time bins and the sites to list. The
 * query owns its memory. It never changes, so any thread may read it. */
#pragma once

#include "report/html/count_grid.h"
#include "report/html/key_ranks.h"
#include "report/query/query.h"

enum mp_html_activity {
    MP_HTML_MEMORY,
    MP_HTML_COMPUTE,
    MP_HTML_UNKNOWN,
    MP_HTML_KERNEL,
    MP_HTML_ACTIVITIES
};

struct mp_html_overview {
    struct mp_query *query;
    struct mp_key_ranks sites;
    struct mp_key_ranks objects; /* all the sampled ones, by samples */
    uint64_t first_ns, last_ns;
    uint64_t start_ns;  /* shown as time 0 */
    uint64_t origin_ns; /* where the first bin begins */
    uint64_t bin_ns;
    size_t bins;
};

/* NULL on failure. */
const struct mp_html_overview *mp_html_overview_of(struct mp_query *query, struct mp_error *err);

/* A scan that also reads what mp_query_site, mp_query_weight and the functions below need. */
bool mp_html_scan(const struct mp_html_overview *overview, uint32_t fields,
                  mp_sample_visitor *visit, void *context, struct mp_error *err);
size_t mp_html_bin(const struct mp_html_overview *overview, const struct mp_sample *sample);
enum mp_html_activity mp_html_activity(const struct mp_sample *sample);
