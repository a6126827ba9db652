#include "report/query/site_index.h"

static struct mp_site_index *new_index(struct mp_query *query, bool has_own_store)
{
    uint32_t count = mp_sites_count(query->sites);
    struct mp_site_index *index = MP_QUERY_NEW0(query, struct mp_site_index, 1);
    *index = (struct mp_site_index){mp_query_new_list(query),
                                    MP_QUERY_NEW0(query, struct mp_site_samples, count + 1),
                                    .query = query};
    if (has_own_store)
        index->own_store =
            mp_query_own(query, mp_sample_store_new(query->profile, MP_FIRST_TOUCH_FIELDS),
                         (GDestroyNotify)mp_sample_store_free);
    for (uint32_t id = 1; id <= count; id++)
        index->by_id[id] = (struct mp_site_samples){
            mp_sites_find(query->sites, id), mp_query_new_array(query, sizeof(uint32_t)),
            has_own_store ? &index->own_store : &query->store};
    return index;
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    struct mp_site_index *index = context;
    const struct mp_alloc_site *site = mp_query_site(index->query, sample);
    if (site && g_array_append_vals(index->by_id[site->id].numbers, &sample->number, 1)->len == 1)
        g_ptr_array_add(index->sampled, &index->by_id[site->id]);
    return true;
}

static void *index_samples(struct mp_query *query, struct mp_error *err)
{
    struct mp_site_index *index = new_index(query, false);
    return mp_query_scan(query, MP_SITE_NEEDS, add_sample, index, err) ? index : NULL;
}

const struct mp_site_index *mp_site_index_of(struct mp_query *query, uint32_t fields,
                                             struct mp_error *err)
{
    mp_query_keep(query, fields);
    const struct mp_site_index *index = mp_query_result(query, index_samples, err);
    return index && mp_query_load(query, fields, err) ? index : NULL;
}

void mp_site_index_start(struct mp_query *query)
{
    mp_query_start(query, index_samples, MP_SITE_NEEDS);
}

static bool are_faults_main_source(const struct mp_query *query)
{
    return query->kind == MP_SAMPLES_FAULTS && !query->first_touch;
}

uint64_t mp_first_touch_period(const struct mp_query *query)
{
    bool is_main = are_faults_main_source(query);
    int64_t period = mp_profile_number(query->profile, is_main ? "period" : "fault_period", 0);
    return period > 0 ? period : is_main;
}

struct fault_filter {
    const struct mp_query *query;
    GArray *blocks;
    uint32_t *faults_of_block; /* in the order of the blocks */
    uint64_t period;
};

/* A block has one first touch for each page. Further faults have causes such as NUMA balancing. */
static bool is_first_touch(const struct mp_sample *sample, void *context)
{
    struct fault_filter *filter = context;
    if (!mp_query_site(filter->query, sample))
        return false;
    const struct mp_block *block = mp_id_array_find(filter->blocks, sample->block_id);
    if (!block)
        return true;
    uint64_t earlier = filter->faults_of_block[mp_id_array_index(filter->blocks, block)]++;
    return earlier * filter->period <= block->bytes / MP_PAGE_BYTES;
}

static void *index_first_touches(struct mp_query *query, struct mp_error *err)
{
    GArray *blocks = mp_query_blocks(query, err);
    if (!blocks)
        return NULL;
    struct mp_site_index *index = new_index(query, true);
    g_autofree uint32_t *faults_of_block = g_new0(uint32_t, blocks->len);
    struct fault_filter filter = {query, blocks, faults_of_block, mp_first_touch_period(query)};
    struct mp_scan scan = {.fields = MP_SITE_NEEDS,
                           .first_touch = !are_faults_main_source(query),
                           .filter = {MP_NEED(BLOCK), is_first_touch, &filter},
                           .destination = index->own_store};
    return mp_scan_run(query->profile, &scan, add_sample, index, err) ? index : NULL;
}

const struct mp_site_index *mp_site_index_of_first_touches(struct mp_query *query,
                                                           struct mp_error *err)
{
    return mp_query_result(query, index_first_touches, err);
}
