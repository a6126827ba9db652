/* query.h: a capture, opened for one report, with the user's filters applied. Views read everything
 * through this. The query owns all that it hands out. Use from one thread, but see
 * mp_query_start. */
#pragma once

#include "report/query/results.h"
#include "report/query/selection.h"
#include "report/query/waiting_sum.h"
#include "util/number_map.h"

#define MP_UNSAMPLED_NAME "[not sampled]" /* of the user time that no sample stands for */

/* What the pointers lead to is borrowed until the query is closed. */
struct mp_query_options {
    bool faults;                /* look at first touches of pages instead of the main source */
    bool omits_module_warnings; /* the caller joins those of several captures */
    struct mp_naming naming;
    const struct mp_criteria *criteria; /* the user's filters; may be NULL */
    struct mp_progress_hook progress;
};

/* Sums over all the samples, or over the selected ones if the criteria are relative. */
struct mp_query_totals {
    uint64_t samples, complete_stacks;
    uint64_t unsampled;    /* the user time or faults that were missed, in samples */
    uint64_t selected;     /* those that pass the filter */
    uint64_t recorded;     /* all, even if the criteria are relative */
    uint64_t node_unknown; /* those that fail the filter only because their node is not known */
    uint64_t by_resolution[MP_RESOLUTION_COUNT];
    uint64_t by_reason[MP_REASON_COUNT];
    uint64_t latency_cycles; /* the sum */
    uint64_t first_ns;
    struct mp_disorder disorder;
    /* Of the selected samples. These are 0 until analysis/waiting.h and fault_time.h set them. */
    struct mp_waiting_sum waiting;
    uint64_t selected_weight;
    double fault_percent;
    const struct mp_alloc_site *most_faulted;
};

struct mp_loss_effect {
    const char *consequence;
    bool follows_rate; /* a lower sampling rate would reduce the loss */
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
    GPtrArray *warnings;   /* the capture's own, and those that follow from its counts */
    GStringChunk *strings; /* for the results of analyses */
    bool first_touch;      /* which table is read */
    /* These two are NULL if the user gave no filters. */
    struct mp_selection *selection;
    char *filters; /* as on a command line */

    /* For query.c alone. */
    uint32_t kept_fields;
    struct mp_sample_store *store; /* the selected samples; NULL until a scan has kept them */
    struct mp_results *results;
    GThread *thread;
    const struct mp_object *first_object;
    const struct mp_alloc_site **object_sites; /* for mp_query_site, which every scan calls */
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

/* Says that these fields will be read more than once, so that the next scan stores them. */
void mp_query_keep(struct mp_query *query, uint32_t fields);
/* The same, but makes that scan now, unless the fields are stored already. */
bool mp_query_load(struct mp_query *query, uint32_t fields, struct mp_error *err);
/* Reads stored fields of the sample to which a scan gave that number. */
static inline struct mp_sample mp_query_sample(const struct mp_query *query, uint32_t number,
                                               uint32_t fields)
{
    struct mp_sample sample;
    mp_sample_store_read(query->store, &number, 1, fields, &sample);
    return sample;
}

/* Runs the analysis on first use, so that the query's views share its result. NULL on failure. */
const void *mp_query_result(struct mp_query *query, mp_analysis *analysis, struct mp_error *err);
/* Says that the result will be needed, so that another thread can work on it as soon as the fields
 * are stored. Such an analysis may scan those fields, get memory from the query, and use results
 * that are ready or obey this rule too. It must not read the capture, use the query's strings, or
 * change anything else. */
void mp_query_start(struct mp_query *query, mp_analysis *analysis, uint32_t fields);

/* Memory for such results, which is freed when the query is closed. Returns value, even NULL. */
void *mp_query_own(struct mp_query *query, void *value, GDestroyNotify free_value);
#define MP_QUERY_NEW0(query, type, count) ((type *)mp_query_own(query, g_new0(type, count), g_free))
GArray *mp_query_new_array(struct mp_query *query, size_t item_bytes); /* new items are zeroed */
GPtrArray *mp_query_new_list(struct mp_query *query);
GHashTable *mp_query_new_table(struct mp_query *query); /* its keys are compared as pointers */
struct mp_number_map *mp_query_new_map(struct mp_query *query);

/* An id array of all the blocks, loaded on first use. NULL on failure. */
GArray *mp_query_blocks(struct mp_query *query, struct mp_error *err);

/* The sample's block among those, or NULL. */
static inline const struct mp_block *mp_sample_block(GArray *blocks, const struct mp_sample *sample)
{
    const struct mp_block *block = mp_id_array_find(blocks, sample->block_id);
    return block && block->object ? block : NULL;
}

/* Times for people count from this moment. */
uint64_t mp_query_start_ns(const struct mp_query *query);

static inline bool mp_query_is_relative(const struct mp_query *query)
{
    return query->selection && query->options.criteria->relative;
}

/* Drops the fields that only hardware samples have, unless these are such samples. */
static inline uint32_t mp_query_available(const struct mp_query *query, uint32_t fields)
{
    uint32_t hardware =
        MP_NEED(LATENCY) | MP_NEED(LEVEL) | MP_NEED(TLB) | MP_NEED(SNOOP) | MP_NEED(REMOTE);
    return query->kind == MP_SAMPLES_ACCESSES ? fields : fields & ~hardware;
}

/* The site that the sample accessed. NULL if it has no address, or no object. */
static inline const struct mp_alloc_site *mp_query_site(const struct mp_query *query,
                                                        const struct mp_sample *sample)
{
    return mp_access_has_address(&sample->access) && sample->object
               ? query->object_sites[sample->object - query->first_object]
               : NULL;
}

/* The samples that may have been at an access, but have no address. */
static inline uint64_t mp_query_unknown_samples(const struct mp_query *query)
{
    return query->totals.by_resolution[MP_RESOLUTION_UNKNOWN];
}

/* The number of samples that makes 100%. */
static inline uint64_t mp_query_whole(const struct mp_query *query)
{
    return MAX(query->totals.samples + query->totals.unsampled, 1);
}

static inline double mp_query_unsampled_percent(const struct mp_query *query)
{
    return 100.0 * (double)query->totals.unsampled / (double)mp_query_whole(query);
}

/* The missed time that a table shows as a row, in samples. No filter selects it. */
static inline uint64_t mp_query_unsampled_row(const struct mp_query *query)
{
    return query->selection ? 0 : query->totals.unsampled;
}

/* Hardware samples count cache hits too, so they are weighed by their latency. */
static inline bool mp_query_weighs_latency(const struct mp_query *query)
{
    return query->kind == MP_SAMPLES_ACCESSES && query->totals.latency_cycles > 0;
}

static inline uint64_t mp_query_weight(const struct mp_query *query, const struct mp_sample *sample)
{
    return mp_query_weighs_latency(query) ? sample->access.latency_cycles : 1;
}

/* A share of all the samples, or of all the latency where the query weighs that. */
double mp_query_percent(const struct mp_query *query, uint64_t samples, uint64_t latency_cycles);
