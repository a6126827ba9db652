/* candidates.c: finds the sites that may be waiting for main memory, and who accesses them. */
#include "report/advice/advisor.h"
#include "report/analysis/waiting.h"

enum {
    MOST_BARE_OFFSET = 1024,
    LEAST_BYTES = 4 << 20, /* more than any L2 holds */
    LEAST_WAITING_PERCENT = 50,
};

#define HOTSPOT_NEEDS                                                                              \
    (MP_FIELD_RESOLVER_NEEDS | MP_NEED(THREAD) | MP_NEED(DIRECTION) | MP_NEED(LATENCY))

static bool list_candidates(struct mp_advisor *advisor, struct mp_error *err)
{
    struct mp_query *query = advisor->query;
    g_autoptr(GArray) groups = mp_group_by_site(query, false, err);
    for (guint i = 0; groups && i < groups->len; i++) {
        const struct mp_group_totals *group = &g_array_index(groups, struct mp_group_totals, i);
        struct mp_candidate candidate = {.site = mp_sites_find(query->sites, group->key)};
        if (mp_footprint_limit_bytes(candidate.site) > LEAST_BYTES &&
            mp_advisor_matters(advisor, group->samples, mp_group_percent(query, group)))
            g_array_append_val(advisor->candidates, candidate);
    }
    return groups != NULL;
}

static guint hash_hotspot(const void *pointer)
{
    const struct mp_hotspot *hotspot = pointer;
    return hotspot->stack->location->id * 1021 + (guint)hotspot->where.offset;
}

static gboolean is_same_hotspot(const void *a, const void *b)
{
    const struct mp_hotspot *left = a, *right = b;
    return left->stack->location == right->stack->location &&
           left->where.type == right->where.type && left->where.offset == right->where.offset;
}

static struct mp_hotspot *hotspot_for(GHashTable *hotspots,
                                      const struct mp_field_resolver *resolver,
                                      const struct mp_sample *sample)
{
    struct mp_hotspot key = {.stack = sample->stack,
                             .code = mp_annotations_of_access(resolver->annotations, sample),
                             .where = mp_field_resolver_find(resolver, sample),
                             .size_bytes = sample->access.size_bytes};
    if (key.where.offset > MOST_BARE_OFFSET &&
        !(key.where.type && mp_type_has_members(key.where.type)))
        key.where.offset = -1;
    struct mp_hotspot *hotspot = g_hash_table_lookup(hotspots, &key);
    if (!hotspot) {
        hotspot = g_memdup2(&key, sizeof key);
        g_hash_table_add(hotspots, hotspot);
    }
    return hotspot;
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    const struct mp_advisor *advisor = context;
    const struct mp_alloc_site *site = mp_sites_of_object(advisor->query->sites, sample->object);
    for (guint i = 0; i < advisor->candidates->len; i++) {
        struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        if (candidate->site != site)
            continue;
        mp_weight_add_sample(&candidate->weight, sample);
        mp_waiting_add(advisor->waiting, MP_WAITING_OF_DATA, sample, &candidate->waiting);
        struct mp_hotspot *hotspot = hotspot_for(candidate->hotspot_set, advisor->resolver, sample);
        mp_weight_add_sample(&hotspot->weight, sample);
        g_hash_table_add(candidate->processes, (void *)sample->thread->process);
    }
    return true;
}

static int heaviest_first(const void *a, const void *b)
{
    const struct mp_hotspot *left = a, *right = b;
    int order = mp_weight_compare(&left->weight, &right->weight);
    return order ? order : (int)(left->stack->location->id - right->stack->location->id);
}

static void finish_candidate(struct mp_advisor *advisor, struct mp_candidate *candidate,
                             const GArray *footprints)
{
    candidate->hotspots = mp_query_new_array(advisor->query, sizeof(struct mp_hotspot));
    GHashTableIter each;
    g_hash_table_iter_init(&each, candidate->hotspot_set);
    for (void *hotspot; g_hash_table_iter_next(&each, &hotspot, NULL);)
        g_array_append_vals(candidate->hotspots, hotspot, 1);
    g_array_sort(candidate->hotspots, heaviest_first);
    g_clear_pointer(&candidate->hotspot_set, g_hash_table_unref);

    /* Many small processes, one after the other, add up to a size that none of them had. */
    candidate->footprint = g_array_index(footprints, struct mp_footprint, candidate->site->id);
    struct mp_coverage *touched = &candidate->footprint.touched;
    touched->bytes /= MAX(g_hash_table_size(candidate->processes), 1);
    double percent = mp_weight_percent(advisor->query, &candidate->weight);
    candidate->waits_for_memory =
        touched->bytes > LEAST_BYTES &&
        100 * mp_waiting_figure(advisor->query, &candidate->waiting, percent).percent >=
            LEAST_WAITING_PERCENT * percent;
}

static bool examine_candidates(struct mp_advisor *advisor, const GArray *footprints,
                               struct mp_error *err)
{
    guint count = advisor->candidates->len;
    for (guint i = 0; i < count; i++) {
        struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        candidate->hotspot_set = g_hash_table_new_full(hash_hotspot, is_same_hotspot, g_free, NULL);
        candidate->processes = mp_query_new_table(advisor->query);
    }
    bool scanned = mp_query_scan(advisor->query, HOTSPOT_NEEDS | mp_waiting_fields(advisor->query),
                                 add_sample, advisor, err);
    for (guint i = 0; i < count; i++)
        finish_candidate(advisor, mp_advisor_candidate(advisor, i), footprints);
    return scanned;
}

bool mp_candidates_find(struct mp_advisor *advisor, struct mp_error *err)
{
    advisor->candidates = mp_query_new_array(advisor->query, sizeof(struct mp_candidate));
    advisor->waiting = mp_waiting_of(advisor->query, err);
    if (!advisor->waiting || !list_candidates(advisor, err))
        return false;
    if (advisor->candidates->len == 0)
        return true;
    /* The rules for large objects need to know where in them the samples fell. */
    advisor->left_out += advisor->query->totals.by_resolution[MP_RESOLUTION_OBJECT];
    advisor->resolver = mp_field_resolver_of(advisor->query, HOTSPOT_NEEDS, err);
    const GArray *footprints = advisor->resolver ? mp_footprints_of(advisor->query, err) : NULL;
    return footprints && examine_candidates(advisor, footprints, err);
}
