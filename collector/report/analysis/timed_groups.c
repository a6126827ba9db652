#include "report/analysis/timed_groups.h"

#include "report/analysis/waiting.h"
#include "util/search.h"

#include <math.h>

struct timed_group {
    struct mp_group_totals totals;
    double samples, most_site_samples;
    double *site_samples; /* by site id */
};

static struct timed_group *group_for(struct mp_query *query, GArray *groups, uint64_t key)
{
    for (guint i = 0; i < groups->len; i++) {
        if (g_array_index(groups, struct timed_group, i).totals.key == key)
            return &g_array_index(groups, struct timed_group, i);
    }
    struct timed_group group = {{.key = key},
                                .site_samples =
                                    MP_QUERY_NEW0(query, double, mp_sites_count(query->sites) + 1)};
    g_array_append_val(groups, group);
    return &g_array_index(groups, struct timed_group, groups->len - 1);
}

static void add_part(struct timed_group *group, const struct mp_timed_access *part, double samples,
                     bool is_new)
{
    uint32_t site_id = part->site ? part->site->id : 0;
    group->samples += samples;
    group->totals.samples = (uint32_t)lround(group->samples);
    group->totals.with_latency += is_new ? part->accesses : 0;
    group->totals.latency_cycles += is_new ? (uint64_t)part->accesses * part->latency_cycles : 0;
    group->site_samples[site_id] += samples;
    if (site_id && group->site_samples[site_id] > group->most_site_samples) {
        group->most_site_samples = group->site_samples[site_id];
        group->totals.part_id = site_id;
    }
}

static int most_time_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct timed_group *)right)->samples,
                      ((const struct timed_group *)left)->samples);
}

GArray *mp_group_timed_accesses(struct mp_query *query, const struct mp_grouping *grouping,
                                struct mp_error *err)
{
    const struct mp_timings *timings = mp_waiting_of(query, err) ? mp_timings_of(query, err) : NULL;
    if (!timings)
        return NULL;
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct timed_group));
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < timings->all->len; i++) {
        const struct mp_timing *timing = timings->all->pdata[i];
        for (guint j = 0; timing->samples && j < timing->parts->len; j++) {
            const struct mp_timed_access *part = timing->parts->pdata[j];
            const struct mp_sample like = {.access = {.level = part->level,
                                                      .latency_cycles = part->latency_cycles,
                                                      .has_latency = true}};
            add_part(group_for(query, groups, grouping->key_of(&like)), part,
                     (double)timing->samples * part->busy_ns / timing->busy_ns,
                     g_hash_table_add(counted, (void *)part));
        }
    }
    g_array_sort(groups, most_time_first);
    GArray *totals = g_array_new(false, false, sizeof(struct mp_group_totals));
    for (guint i = 0; i < groups->len; i++)
        g_array_append_val(totals, g_array_index(groups, struct timed_group, i).totals);
    return totals;
}
