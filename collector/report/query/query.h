/* query.h: a capture, opened for one report. Views read everything through this. */
#ifndef MP_QUERY_H
#define MP_QUERY_H

#include "report/query/reorder.h"
#include "report/query/sample_store.h"
#include "report/query/selection.h"
#include "report/query/unsampled.h"

/* What the pointers lead to is borrowed until the query is closed. */
struct mp_query_options {
    bool faults; /* look at first touches of pages instead of the main source */
    struct mp_naming naming;
    const struct mp_filter *filter;     /* may be NULL */
    const struct mp_criteria *criteria; /* the user's filters, on top of that; may be NULL */
    struct mp_progress_hook progress;
};

/* Of the samples that shares are of: all of them, unless the criteria are relative. */
struct mp_query_totals {
    uint64_t samples, complete_stacks;
    uint64_t unsampled; /* the user time or faults that were missed, in samples */
    uint64_t selected;  /* those that pass the filter */
    uint64_t recorded;  /* all, in any case */
    uint64_t doubtful;  /* left out because their node is not known */
    uint64_t by_resolution[MP_RESOLUTION_COUNT];
    uint64_t by_reason[MP_REASON_COUNT];
    uint64_t latency_cycles; /* the sum */
    uint64_t first_ns;
    struct mp_disorder disorder;
};

struct mp_loss_effect {
    const char *consequence;
    bool follows_rate; /* fewer samples would lessen it */
};
extern const struct mp_loss_effect mp_loss_effects[MP_LOSS_COUNT];

struct mp_query {
    struct mp_query_options options;
    struct mp_profile *profile;
    struct mp_sites *sites;
    const char *source;
    enum mp_sample_kind kind;
    struct mp_query_totals totals;
    bool counted;
    bool complete; /* recording was not cut off */
    uint64_t lost_samples, lost_records;
    GPtrArray *warnings; /* the capture's own, and those that follow from its counts */
    bool first_touch;    /* which table is read */
    /* These two are NULL if the user gave no filters. */
    struct mp_selection *selection;
    char *filters; /* as on a command line */

    /* For query.c alone. */
    struct mp_column_cache shelf;
    GArray *results;
};

struct mp_query *mp_query_open(const char *path, const struct mp_query_options *options,
                               struct mp_error *err);
/* One or more captures, merged by site. The list is NULL-terminated. */
struct mp_query *mp_query_open_all(const char *const *paths, const struct mp_query_options *options,
                                   struct mp_error *err);
void mp_query_close(struct mp_query *query); /* accepts NULL */

/* Visits the samples that pass the filter. fields is a set of MP_NEED(). */
bool mp_query_scan(struct mp_query *query, uint32_t fields, mp_sample_visitor *visit, void *context,
                   struct mp_error *err);
/* The same, for the earliest samples up to a limit; 0 for all. */
bool mp_query_scan_by_time(struct mp_query *query, uint32_t fields, uint64_t limit,
                           mp_sample_visitor *visit, void *context, struct mp_error *err);
/* The totals and the warnings are whole once a scan has ended. Formats print them, so a view that
 * begins its table before any scan calls this first. */
bool mp_query_count(struct mp_query *query, struct mp_error *err);

/* Says that several scans will follow, which read these fields, so that the first keeps them. */
void mp_query_keep(struct mp_query *query, uint32_t fields);

struct mp_analysis {
    void *(*run)(struct mp_query *query, struct mp_error *err); /* NULL on failure */
    GDestroyNotify free;
};
/* Runs the analysis on first use. The query owns the result, so that its views share it. */
const void *mp_query_result(struct mp_query *query, const struct mp_analysis *analysis,
                            struct mp_error *err);

/* The moment from which people are told times. */
uint64_t mp_query_start_ns(const struct mp_query *query);

static inline bool mp_query_is_relative(const struct mp_query *query)
{
    return query->selection && query->options.criteria->relative;
}

/* What a share of samples is out of. */
static inline uint64_t mp_query_whole(const struct mp_query *query)
{
    return MAX(query->totals.samples + query->totals.unsampled, 1);
}

static inline double mp_query_unsampled_percent(const struct mp_query *query)
{
    return 100.0 * (double)query->totals.unsampled / (double)mp_query_whole(query);
}

/* The missed time that belongs among the rows. No filter selects it. */
static inline uint64_t mp_query_unsampled_row(const struct mp_query *query)
{
    return query->selection || query->options.filter ? 0 : query->totals.unsampled;
}

/* Hardware samples count cache hits too, so they are weighed by their latency. */
static inline bool mp_query_weighs_latency(const struct mp_query *query)
{
    return query->kind == MP_SAMPLES_ACCESSES && query->totals.latency_cycles > 0;
}

#endif
