#include "report/analysis/traffic.h"

void mp_numa_weight_add_sample(struct mp_numa_weight *weight, const struct mp_query *query,
                               const struct mp_sample *sample)
{
    enum mp_locality locality = mp_sample_locality(query->profile, sample);
    uint64_t amount = mp_query_weight(query, sample);
    mp_weight_add_sample(&weight->all, sample);
    weight->placed_samples += locality != MP_LOCALITY_UNKNOWN;
    weight->local += locality == MP_LOCALITY_LOCAL ? amount : 0;
    weight->remote += locality == MP_LOCALITY_REMOTE ? amount : 0;
}

void mp_numa_weight_add(struct mp_numa_weight *sum, const struct mp_numa_weight *part)
{
    mp_weight_add(&sum->all, &part->all);
    sum->placed_samples += part->placed_samples;
    sum->local += part->local;
    sum->remote += part->remote;
}

double mp_numa_weight_remote_percent(const struct mp_numa_weight *weight)
{
    return 100.0 * (double)weight->remote / (double)MAX(weight->local + weight->remote, 1);
}

/* Finds the sum that agrees with the part in the keys, or starts one. */
static struct mp_traffic *sum_for(GArray *sums, struct mp_number_map *indexes,
                                  const struct mp_traffic *part, unsigned keys)
{
    uint64_t owner = keys & MP_PER_OWNER ? part->owner_id : 0;
    uint64_t cpu = keys & MP_PER_CPU_NODE ? part->cpu_node + 1 : 0;
    uint64_t memory = keys & MP_PER_MEMORY_NODE ? part->memory_node + 1 : 0;
    uint64_t key = (owner * (MP_MOST_NODES + 1) + cpu) * (MP_MOST_NODES + 1) + memory;
    guint position = mp_number_map_get(indexes, key);
    if (!position) {
        struct mp_traffic empty = *part;
        empty.weight = (struct mp_numa_weight){0};
        empty.node_changes = 0;
        position = g_array_append_val(sums, empty)->len;
        mp_number_map_set(indexes, key, position);
    }
    return &g_array_index(sums, struct mp_traffic, position - 1);
}

struct traffic_scan {
    const struct mp_query *query;
    enum mp_traffic_owner owner;
    GArray *parts;
    struct mp_number_map *indexes, *node_of_thread; /* the values in both are plus one */
};

static bool changes_node(struct mp_number_map *node_of_thread, const struct mp_thread *thread,
                         int node)
{
    int earlier = (int)mp_number_map_get(node_of_thread, thread->id) - 1;
    if (node == MP_NO_NODE || node == earlier)
        return false;
    return mp_number_map_set(node_of_thread, thread->id, node + 1) != 0;
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    struct traffic_scan *scan = context;
    if (!mp_query_site(scan->query, sample))
        return true;
    struct mp_traffic part = {.cpu_node = mp_sample_cpu_node(scan->query->profile, sample),
                              .memory_node = sample->page_node,
                              .thread = sample->thread};
    if (scan->owner == MP_OWNER_THREAD) {
        part.owner_id = sample->thread->id;
    } else if (scan->owner == MP_OWNER_FUNCTION) {
        const struct mp_function *accessor = mp_sites_accessor(scan->query->sites, sample->stack);
        part.owner_id = accessor->id;
        part.name = accessor->name;
    } else if (scan->owner == MP_OWNER_REGION && sample->region) {
        part.owner_id = sample->region->id;
        part.name = sample->region->name;
    }
    struct mp_traffic *sum = sum_for(scan->parts, scan->indexes, &part,
                                     MP_PER_OWNER | MP_PER_CPU_NODE | MP_PER_MEMORY_NODE);
    mp_numa_weight_add_sample(&sum->weight, scan->query, sample);
    sum->node_changes += changes_node(scan->node_of_thread, sample->thread, part.cpu_node);
    return true;
}

GArray *mp_traffic_find(struct mp_query *query, enum mp_traffic_owner owner, struct mp_error *err)
{
    uint32_t fields = mp_query_available(query, MP_SITE_NEEDS | MP_NUMA_WEIGHT_NEEDS) |
                      MP_NEED(THREAD) | (owner == MP_OWNER_FUNCTION ? MP_NEED(STACK) : 0) |
                      (owner == MP_OWNER_REGION ? MP_NEED(REGION) : 0);
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct mp_traffic));
    MP_AUTO_NUMBER_MAP struct mp_number_map *indexes = mp_number_map_new();
    MP_AUTO_NUMBER_MAP struct mp_number_map *node_of_thread = mp_number_map_new();
    struct traffic_scan scan = {query, owner, parts, indexes, node_of_thread};
    /* The load comes first, since only the totals tell whether samples are weighed by latency. */
    bool scanned =
        mp_query_load(query, fields, err) && mp_query_scan(query, fields, add_sample, &scan, err);
    return scanned ? g_steal_pointer(&parts) : NULL;
}

GArray *mp_traffic_sum(const GArray *parts, unsigned keys)
{
    GArray *sums = g_array_new(false, false, sizeof(struct mp_traffic));
    MP_AUTO_NUMBER_MAP struct mp_number_map *indexes = mp_number_map_new();
    for (guint i = 0; i < parts->len; i++) {
        const struct mp_traffic *part = &g_array_index(parts, struct mp_traffic, i);
        struct mp_traffic *sum = sum_for(sums, indexes, part, keys);
        mp_numa_weight_add(&sum->weight, &part->weight);
        sum->node_changes += part->node_changes;
    }
    g_array_sort(sums, mp_weight_compare);
    return sums;
}
