#include "report/analysis/traffic.h"

static uint64_t key_of(const struct mp_object_sample *sighting, unsigned keys)
{
    uint64_t id = keys & MP_PER_THREAD     ? sighting->thread->id
                  : keys & MP_PER_FUNCTION ? sighting->accessor->id
                  : keys & MP_PER_REGION   ? sighting->region_id
                                           : 0;
    uint64_t cpu_node = keys & MP_PER_CPU_NODE ? (uint16_t)sighting->cpu_node : 0;
    uint64_t page_node = keys & MP_PER_MEMORY_NODE ? (uint16_t)sighting->page_node : 0;
    return cpu_node << 48 | page_node << 32 | id;
}

static bool changes_node(GHashTable *latest_of_thread, const struct mp_object_sample *sighting)
{
    if (sighting->cpu_node == MP_NO_NODE)
        return false;
    const struct mp_object_sample *earlier =
        g_hash_table_lookup(latest_of_thread, sighting->thread);
    if (earlier && earlier->cpu_node == sighting->cpu_node)
        return false;
    g_hash_table_insert(latest_of_thread, (void *)sighting->thread, (void *)sighting);
    return earlier != NULL;
}

GArray *mp_traffic_sum(const struct mp_object_samples *sightings, unsigned keys)
{
    GArray *sums = g_array_new(false, false, sizeof(struct mp_traffic));
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GHashTable) latest_of_thread = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < sightings->all->len; i++) {
        const struct mp_object_sample *sighting =
            &g_array_index(sightings->all, struct mp_object_sample, i);
        uint64_t key = key_of(sighting, keys);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, &key));
        if (!place) {
            place = g_array_append_vals(sums, &(struct mp_traffic){.example = sighting}, 1)->len;
            g_hash_table_insert(places, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(place));
        }
        struct mp_traffic *sum = &g_array_index(sums, struct mp_traffic, place - 1);
        mp_sample_sum_add(&sum->load, sightings, sighting);
        sum->node_changes += changes_node(latest_of_thread, sighting);
    }
    g_array_sort(sums, mp_sample_sum_heaviest_first);
    return sums;
}
