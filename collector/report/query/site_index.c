#include "report/query/site_index.h"

#include "report/analysis/arenas.h"
#include "report/query/group_by.h"
#include "util/search.h"

struct loading {
    struct mp_object_samples *sightings;
    uint32_t *faults_of_block; /* runs beside the blocks */
};

static const uint32_t fields = MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(CPU) | MP_NEED(STACK) |
                               MP_NEED(RESOLUTION) | MP_NEED(ADDRESS) | MP_NEED(REGION) |
                               MP_NEED(OBJECT) | MP_NEED(BLOCK) | MP_NEED(DIRECTION) |
                               MP_NEED(PAGE_NODE);
static const uint32_t hardware_fields = MP_NEED(LATENCY) | MP_NEED(LEVEL) | MP_NEED(REMOTE);

/* A time sample seldom lands on a store, but often on the load that goes with it. */
static bool stores_nearby(const struct mp_annotation *code)
{
    for (guint i = 0; code && code->neighbours && i < code->neighbours->len; i++) {
        if (g_array_index(code->neighbours, struct mp_neighbour, i).direction & MP_DIRECTION_STORE)
            return true;
    }
    return false;
}

static void append(struct loading *loading, GArray *array, const struct mp_sample *sample)
{
    const struct mp_object_samples *sightings = loading->sightings;
    const struct mp_profile *profile = sightings->query->profile;
    const struct mp_sites *sites = sightings->query->sites;
    const struct mp_annotation *code =
        mp_annotations_of_location(sightings->annotations, sample->stack->location);
    struct mp_sample checked = *sample;
    checked.page_node = mp_node_if_valid(sample->page_node);
    struct mp_object_sample sighting = {
        .time_ns = sample->time_ns,
        .address = sample->access.address,
        .thread = sample->thread,
        .accessor = mp_sites_accessor(sites, sample->stack),
        .site_id = mp_sites_of_object(sites, sample->object)->id,
        .block_id = sample->block_id,
        .region_id = sample->region ? sample->region->id : 0,
        .latency_cycles = sample->access.latency_cycles,
        .type = mp_arenas_struct(code),
        .cpu_node = (int16_t)mp_node_if_valid(mp_profile_cpu_node(profile, sample->cpu)),
        .page_node = (int16_t)checked.page_node,
        .locality = mp_sample_locality(profile, &checked),
        .stores = sample->access.direction & MP_DIRECTION_STORE || stores_nearby(code),
        .knows_page = sample->access.resolution != MP_RESOLUTION_OBJECT,
    };
    g_array_append_val(array, sighting);
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    struct loading *loading = context;
    if (sample->object && mp_access_has_address(&sample->access))
        append(loading, loading->sightings->all, sample);
    return true;
}

/* Faults beyond one for each page are no first touches, but such as NUMA balancing causes. */
static bool add_fault(const struct mp_sample *sample, void *context)
{
    struct loading *loading = context;
    struct mp_object_samples *sightings = loading->sightings;
    const struct mp_alloc_site *site = mp_sites_of_object(sightings->query->sites, sample->object);
    if (!site || !mp_access_has_address(&sample->access) ||
        !mp_object_samples_of_site(sightings, site->id))
        return true;
    const struct mp_block *block = mp_catalog_find(sightings->blocks, sample->block_id);
    uint64_t earlier =
        block ? loading->faults_of_block[mp_catalog_index(sightings->blocks, block)]++ : 0;
    if (!block || earlier * sightings->fault_period <= block->bytes / MP_PAGE_BYTES)
        append(loading, sightings->faults, sample);
    return true;
}

static void free_history(void *data)
{
    struct mp_site_samples *history = data;
    g_ptr_array_unref(history->sightings);
    g_ptr_array_unref(history->first_touches);
    g_free(history);
}

static struct mp_site_samples *history_for(struct mp_object_samples *sightings, uint32_t site_id)
{
    struct mp_site_samples *history = sightings->history_of_site[site_id];
    if (history)
        return history;
    history = g_new(struct mp_site_samples, 1);
    *history = (struct mp_site_samples){
        {0}, mp_sites_find(sightings->query->sites, site_id), g_ptr_array_new(), g_ptr_array_new()};
    g_ptr_array_add(sightings->histories, history);
    sightings->history_of_site[site_id] = history;
    return history;
}

static uint64_t fact_or(const struct mp_profile *profile, const char *key, uint64_t fallback)
{
    const struct mp_fact *fact = mp_profile_fact(profile, key);
    return fact && fact->is_number && fact->number > 0 ? (uint64_t)fact->number : fallback;
}

static bool load_samples(struct loading *loading, struct mp_query *query, struct mp_error *err)
{
    struct mp_object_samples *sightings = loading->sightings;
    uint32_t needed = fields | (query->kind == MP_SAMPLES_ACCESSES ? hardware_fields : 0);
    if (!mp_query_scan(query, needed, add_sample, loading, err))
        return false;
    for (guint i = 0; i < sightings->all->len; i++) {
        struct mp_object_sample *sighting =
            &g_array_index(sightings->all, struct mp_object_sample, i);
        struct mp_site_samples *history = history_for(sightings, sighting->site_id);
        g_ptr_array_add(history->sightings, sighting);
        mp_sample_sum_add(&history->load, sightings, sighting);
    }
    return true;
}

static bool load_faults(struct loading *loading, const struct mp_query *query, struct mp_error *err)
{
    struct mp_object_samples *sightings = loading->sightings;
    bool are_main_source = query->kind == MP_SAMPLES_FAULTS && !query->first_touch;
    sightings->fault_period =
        fact_or(query->profile, are_main_source ? "period" : "fault_period", are_main_source);
    struct mp_scan scan = {.fields = fields, .first_touch = !are_main_source};
    g_autofree uint32_t *faults_of_block = g_new0(uint32_t, sightings->blocks->len);
    loading->faults_of_block = faults_of_block;
    if (!mp_scan_run(query->profile, &scan, add_fault, loading, err))
        return false;
    for (guint i = 0; i < sightings->faults->len; i++) {
        struct mp_object_sample *sighting =
            &g_array_index(sightings->faults, struct mp_object_sample, i);
        g_ptr_array_add(history_for(sightings, sighting->site_id)->first_touches, sighting);
    }
    return true;
}

static void free_sightings(void *pointer)
{
    struct mp_object_samples *sightings = pointer;
    mp_annotations_free(sightings->annotations);
    g_array_unref(sightings->all);
    g_ptr_array_unref(sightings->histories);
    g_array_unref(sightings->faults);
    g_clear_pointer(&sightings->blocks, g_array_unref);
    g_free(sightings->history_of_site);
    g_free(sightings);
}

static void *load_sightings(struct mp_query *query, struct mp_error *err)
{
    struct mp_object_samples *sightings = g_new(struct mp_object_samples, 1);
    *sightings = (struct mp_object_samples){
        .query = query,
        .annotations = mp_annotations_load(query->profile, err),
        .all = g_array_new(false, false, sizeof(struct mp_object_sample)),
        .histories = g_ptr_array_new_with_free_func(free_history),
        .faults = g_array_new(false, false, sizeof(struct mp_object_sample)),
        .history_of_site = g_new0(struct mp_site_samples *, mp_sites_count(query->sites) + 1),
    };
    sightings->blocks = sightings->annotations ? mp_profile_load_blocks(query->profile, err) : NULL;
    struct loading loading = {.sightings = sightings};
    if (!sightings->blocks || !mp_topology_load(&sightings->topology, query->profile, err) ||
        !load_samples(&loading, query, err) || !load_faults(&loading, query, err))
        g_clear_pointer(&sightings, free_sightings);
    return sightings;
}

const struct mp_object_samples *mp_object_samples_of(struct mp_query *query, struct mp_error *err)
{
    static const struct mp_analysis analysis = {load_sightings, free_sightings};
    return mp_query_result(query, &analysis, err);
}

const struct mp_site_samples *mp_object_samples_of_site(const struct mp_object_samples *sightings,
                                                        uint32_t site_id)
{
    return sightings->history_of_site[site_id];
}

const struct mp_block *mp_object_samples_block(const struct mp_object_samples *sightings,
                                               uint32_t block_id)
{
    const struct mp_block *block = mp_catalog_find(sightings->blocks, block_id);
    return block && block->object ? block : NULL;
}

guint mp_object_sample_hash_page(const void *sighting)
{
    const struct mp_object_sample *self = sighting;
    return (guint)(self->address / MP_PAGE_BYTES) + self->thread->process->id * 1000003;
}

gboolean mp_object_sample_is_on_same_page(const void *left, const void *right)
{
    const struct mp_object_sample *a = left, *b = right;
    return a->address / MP_PAGE_BYTES == b->address / MP_PAGE_BYTES &&
           a->thread->process == b->thread->process;
}

void mp_sample_sum_add(struct mp_sample_sum *load, const struct mp_object_samples *sightings,
                       const struct mp_object_sample *sighting)
{
    uint64_t weight = mp_query_weighs_latency(sightings->query) ? sighting->latency_cycles : 1;
    load->samples++;
    load->stores += sighting->stores;
    load->latency_cycles += sighting->latency_cycles;
    load->placed_samples += sighting->locality != MP_LOCALITY_UNKNOWN;
    load->local += sighting->locality == MP_LOCALITY_LOCAL ? weight : 0;
    load->remote += sighting->locality == MP_LOCALITY_REMOTE ? weight : 0;
}

double mp_sample_sum_percent(const struct mp_sample_sum *load, const struct mp_query *query)
{
    return mp_group_percent(query,
                            &(struct mp_group_totals){.samples = (uint32_t)load->samples,
                                                      .latency_cycles = load->latency_cycles});
}

double mp_sample_sum_remote_percent(const struct mp_sample_sum *load)
{
    return 100.0 * (double)load->remote / (double)MAX(load->local + load->remote, 1);
}

int mp_sample_sum_heaviest_first(const void *left, const void *right)
{
    const struct mp_sample_sum *a = left, *b = right;
    return a->latency_cycles != b->latency_cycles ? MP_COMPARE(b->latency_cycles, a->latency_cycles)
                                                  : MP_COMPARE(b->samples, a->samples);
}
