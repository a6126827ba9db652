/* overview.h: the first scan of the samples, which judges how much each waits, and chooses the time
 * bins and the sites to follow. The query owns its memory. It never changes, so any thread may read
 * it. */
#pragma once

#include "report/advice/advice.h"
#include "report/html/count_grid.h"
#include "report/html/key_ranks.h"

enum mp_html_activity {
    MP_HTML_WAITING,
    MP_HTML_MEMORY, /* the rest of the time at accesses */
    MP_HTML_COMPUTE,
    MP_HTML_UNKNOWN,
    MP_HTML_KERNEL,
    MP_HTML_ACTIVITIES
};

/* Only a part of a sample waits, so weights are in hundredths. */
enum { MP_HTML_WEIGHT_SCALE = 100 };

struct mp_html_overview {
    struct mp_query *query;
    const struct mp_advice *advice;
    struct mp_key_ranks sites;   /* those of findings, then those that wait or weigh most */
    struct mp_key_ranks objects; /* all the sampled ones, by samples */
    GHashTable *site_names;      /* as the page shows them, by their whole names */
    GArray *waiting;             /* for overview.c alone */
    uint64_t first_ns, last_ns;
    uint64_t start_ns;  /* shown as time 0 */
    uint64_t origin_ns; /* where the first bin begins */
    uint64_t bin_ns;
    size_t bins;
};

/* Call it first on the query's thread. NULL on failure. */
const struct mp_html_overview *mp_html_overview_of(struct mp_query *query, struct mp_error *err);

/* A scan that also reads what mp_query_site, mp_query_weight and the functions below need. */
bool mp_html_scan(const struct mp_html_overview *overview, uint32_t fields,
                  mp_sample_visitor *visit, void *context, struct mp_error *err);
size_t mp_html_bin(const struct mp_html_overview *overview, const struct mp_sample *sample);
/* The part of the sample's weight that waits, for its code or for its data. */
uint64_t mp_html_waiting(const struct mp_html_overview *overview, const struct mp_sample *sample,
                         enum mp_waiting_subject subject);
/* Shares out its weight in its bin, over MP_HTML_ACTIVITIES rows. */
void mp_html_count_activity(const struct mp_html_overview *overview, const struct mp_sample *sample,
                            struct mp_count_grid *grid, size_t first_row);

/* No two sites get the same, so the page joins its parts and makes its links by this name. The
 * caller owns the result. NULL gives null. */
json_t *mp_html_site_name(const struct mp_html_overview *overview,
                          const struct mp_alloc_site *site);
