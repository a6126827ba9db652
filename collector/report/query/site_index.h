/* site_index.h: the samples that fell on objects, in memory, each with its nodes. The analyses
 * of placement, flow, pages and arenas all start from these, so one load serves them all. Sightings
 * are in time order only within each process. */
#ifndef MP_SITE_INDEX_H
#define MP_SITE_INDEX_H

#include "binary/symbol/type_layout.h"
#include "report/query/query.h"
#include "report/query/topology.h"

enum { MP_PAGE_BYTES = 4096 };

struct mp_object_sample {
    uint64_t time_ns, address;
    const struct mp_thread *thread;
    const struct mp_function *accessor; /* see mp_sites_accessor */
    const struct mp_type *type;         /* the struct that its instruction accesses; may be NULL */
    uint32_t site_id, block_id, region_id;
    uint32_t latency_cycles;
    int16_t cpu_node, page_node; /* may be MP_NO_NODE */
    uint8_t locality;            /* enum mp_locality */
    bool stores;                 /* or the code around the access does */
    bool knows_page;             /* false where the address tells only the block */
};

/* A sum of sightings. Starts zeroed. */
struct mp_sample_sum {
    uint64_t samples, stores, latency_cycles;
    uint64_t placed_samples; /* those known to be local or remote */
    uint64_t local, remote;  /* their weights: latency where the query weighs that, else counts */
};

/* The sightings of one site. Both arrays point to struct mp_object_sample. */
struct mp_site_samples {
    struct mp_sample_sum load;
    const struct mp_alloc_site *site;
    GPtrArray *sightings;
    GPtrArray *first_touches; /* page faults, whatever the filter */
};

struct mp_object_samples {
    const struct mp_query *query;
    struct mp_topology topology;
    GArray *all;           /* of struct mp_object_sample: those that pass the filter */
    GPtrArray *histories;  /* of struct mp_site_samples: one for each site among them */
    uint64_t fault_period; /* how many faults one first touch stands for; 0 if none were sampled */

    /* For sightings.c alone. */
    struct mp_annotations *annotations;
    GArray *faults, *blocks;
    struct mp_site_samples **history_of_site;
};

/* The query owns them. NULL on failure. */
const struct mp_object_samples *mp_object_samples_of(struct mp_query *query, struct mp_error *err);

/* Both return NULL for none. */
const struct mp_site_samples *mp_object_samples_of_site(const struct mp_object_samples *sightings,
                                                        uint32_t site_id);
const struct mp_block *mp_object_samples_block(const struct mp_object_samples *sightings,
                                               uint32_t block_id);

/* For a GHashTable of sightings that stand for their pages. */
guint mp_object_sample_hash_page(const void *sighting);
gboolean mp_object_sample_is_on_same_page(const void *left, const void *right);

void mp_sample_sum_add(struct mp_sample_sum *load, const struct mp_object_samples *sightings,
                       const struct mp_object_sample *sighting);
/* The share of the whole capture, as in every other view. */
double mp_sample_sum_percent(const struct mp_sample_sum *load, const struct mp_query *query);
/* Of the placed weight; 0 where there is none. */
double mp_sample_sum_remote_percent(const struct mp_sample_sum *load);
/* For sorting structs that begin with a struct mp_sample_sum. */
int mp_sample_sum_heaviest_first(const void *left, const void *right);

#endif
