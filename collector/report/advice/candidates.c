/* candidates.c: finds the sites that may be waiting for main memory, and where they are accessed.
 */
#include "report/advice/advisor.h"
#include "report/query/group_by.h"

enum {
    LEAST_BUSY_PERCENT = 1,
    MOST_BARE_OFFSET = 1024,
    /* Hardware samples tell hits from misses. No hit in a core's own caches takes so long. */
    LEAST_MEAN_LATENCY_CYCLES = 50,
};

#define WATCHED_FIELDS                                                                             \
    (MP_FIELD_RESOLVER_NEEDS | MP_NEED(THREAD) | MP_NEED(DIRECTION) | MP_NEED(LATENCY))

struct dossier {
    GHashTable *hotspots, *processes; /* both are sets */
};

struct watching {
    const struct mp_advisor *inquiry;
    struct dossier *dossiers; /* one for each suspect */
};

static bool by_site(const struct mp_query *query, const struct mp_sample *sample,
                    struct mp_group *group)
{
    const struct mp_alloc_site *site = mp_sites_of_object(query->sites, sample->object);
    group->key = site ? site->id : 0;
    return site != NULL;
}

static void clear_suspect(void *suspect)
{
    g_clear_pointer(&((struct mp_candidate *)suspect)->hotspots, g_array_unref);
}

static bool list_suspects(struct mp_advisor *inquiry, struct mp_error *err)
{
    struct mp_query *query = inquiry->query;
    g_autoptr(GArray) tallies =
        mp_group_by(query, &(struct mp_grouping){MP_NEED(OBJECT), by_site}, err);
    for (guint i = 0; tallies && i < tallies->len; i++) {
        const struct mp_group_totals *tally = &g_array_index(tallies, struct mp_group_totals, i);
        struct mp_candidate suspect = {.site = mp_sites_find(query->sites, tally->key)};
        uint64_t bytes = mp_footprint_limit_bytes(suspect.site);
        double percent = mp_group_percent(query, tally);
        if (!bytes || percent < LEAST_BUSY_PERCENT)
            continue;
        inquiry->busy_percent += percent;
        if (bytes > inquiry->cache_bytes / 2 &&
            mp_advisor_matters(inquiry, tally->samples, percent))
            g_array_append_val(inquiry->suspects, suspect);
        else
            inquiry->busy_bytes += bytes;
    }
    return tallies != NULL;
}

static guint hash_hotspot(const void *pointer)
{
    const struct mp_hotspot *hotspot = pointer;
    return hotspot->stack->location->id * 1021 + (guint)hotspot->spot.offset;
}

static gboolean is_same_hotspot(const void *a, const void *b)
{
    const struct mp_hotspot *left = a, *right = b;
    return left->stack->location == right->stack->location && left->spot.type == right->spot.type &&
           left->spot.offset == right->spot.offset;
}

static struct mp_hotspot *hotspot_for(struct dossier *dossier,
                                      const struct mp_field_resolver *resolver,
                                      const struct mp_sample *sample)
{
    struct mp_hotspot key = {
        .stack = sample->stack,
        .code = mp_annotations_of_access(mp_field_resolver_annotations(resolver), sample),
        .spot = mp_field_resolver_find(resolver, sample),
        .size_bytes = sample->access.size_bytes};
    if (key.spot.offset > MOST_BARE_OFFSET &&
        !(key.spot.type && mp_type_has_members(key.spot.type)))
        key.spot.offset = -1;
    struct mp_hotspot *hotspot = g_hash_table_lookup(dossier->hotspots, &key);
    if (!hotspot) {
        hotspot = g_memdup2(&key, sizeof key);
        g_hash_table_add(dossier->hotspots, hotspot);
    }
    return hotspot;
}

static bool watch(const struct mp_sample *sample, void *context)
{
    const struct watching *watching = context;
    const struct mp_advisor *inquiry = watching->inquiry;
    const struct mp_alloc_site *site = mp_sites_of_object(inquiry->query->sites, sample->object);
    for (guint i = 0; i < inquiry->suspects->len; i++) {
        struct mp_candidate *suspect = &g_array_index(inquiry->suspects, struct mp_candidate, i);
        if (suspect->site != site)
            continue;
        mp_weight_add_sample(&suspect->weight, sample);
        mp_weight_add_sample(
            &hotspot_for(&watching->dossiers[i], inquiry->resolver, sample)->weight, sample);
        g_hash_table_add(watching->dossiers[i].processes, (void *)sample->thread->process);
    }
    return true;
}

static int by_heat(const void *a, const void *b)
{
    const struct mp_hotspot *left = a, *right = b;
    int order = mp_weight_compare(&left->weight, &right->weight);
    return order ? order : (int)(left->stack->location->id - right->stack->location->id);
}

static void conclude(struct mp_advisor *inquiry, struct mp_candidate *suspect,
                     const struct dossier *dossier, const GArray *footprints)
{
    suspect->hotspots = g_array_new(FALSE, FALSE, sizeof(struct mp_hotspot));
    GHashTableIter each;
    g_hash_table_iter_init(&each, dossier->hotspots);
    for (void *hotspot; g_hash_table_iter_next(&each, &hotspot, NULL);)
        g_array_append_vals(suspect->hotspots, hotspot, 1);
    g_array_sort(suspect->hotspots, by_heat);

    /* Many small processes, one after the other, add up to a size that none of them had. */
    suspect->footprint = g_array_index(footprints, struct mp_footprint, suspect->site->id);
    struct mp_coverage *touched = &suspect->footprint.touched;
    touched->bytes /= MAX(g_hash_table_size(dossier->processes), 1);
    bool is_estimated = touched->bytes && !touched->lower_bound;
    inquiry->busy_bytes += is_estimated ? touched->bytes : mp_footprint_limit_bytes(suspect->site);
}

/* Among other data that overflows the cache, a site cannot count on more than half of it. */
static bool exceeds_cache(const struct mp_advisor *inquiry, const struct mp_candidate *suspect)
{
    const struct mp_weight *weight = &suspect->weight;
    bool hits =
        mp_query_weighs_latency(inquiry->query) &&
        weight->latency_cycles < LEAST_MEAN_LATENCY_CYCLES * (weight->samples - weight->stores);
    return !hits && inquiry->busy_bytes > inquiry->cache_bytes &&
           suspect->footprint.touched.bytes > inquiry->cache_bytes / 2;
}

static bool examine_suspects(struct mp_advisor *inquiry, const GArray *footprints,
                             struct mp_error *err)
{
    guint count = inquiry->suspects->len;
    g_autofree struct dossier *dossiers = g_new(struct dossier, count);
    for (guint i = 0; i < count; i++)
        dossiers[i] =
            (struct dossier){g_hash_table_new_full(hash_hotspot, is_same_hotspot, g_free, NULL),
                             g_hash_table_new(NULL, NULL)};
    bool scanned = mp_query_scan(inquiry->query, WATCHED_FIELDS, watch,
                                 &(struct watching){inquiry, dossiers}, err);
    for (guint i = 0; i < count; i++) {
        conclude(inquiry, &g_array_index(inquiry->suspects, struct mp_candidate, i), &dossiers[i],
                 footprints);
        g_hash_table_unref(dossiers[i].hotspots);
        g_hash_table_unref(dossiers[i].processes);
    }
    for (guint i = 0; i < count; i++) {
        struct mp_candidate *suspect = &g_array_index(inquiry->suspects, struct mp_candidate, i);
        suspect->exceeds_cache = exceeds_cache(inquiry, suspect);
    }
    return scanned;
}

bool mp_candidates_find(struct mp_advisor *inquiry, struct mp_error *err)
{
    inquiry->suspects = g_array_new(FALSE, FALSE, sizeof(struct mp_candidate));
    g_array_set_clear_func(inquiry->suspects, clear_suspect);
    if (!list_suspects(inquiry, err))
        return false;
    if (inquiry->suspects->len == 0)
        return true;
    /* The rules for large objects need to know where in them the samples fell. */
    inquiry->left_out += inquiry->query->totals.by_resolution[MP_RESOLUTION_OBJECT];
    inquiry->resolver = mp_field_resolver_of(inquiry->query, WATCHED_FIELDS, err);
    const GArray *footprints = inquiry->resolver ? mp_footprints_of(inquiry->query, err) : NULL;
    return footprints && examine_suspects(inquiry, footprints, err);
}
