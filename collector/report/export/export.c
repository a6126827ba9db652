/* bundle.c: adds up the samples that agree in stack, thread, object and field. */
#include "report/export/export.h"
#include "report/analysis/field_resolver.h"
#include "report/analysis/members.h"

struct bundling {
    const struct mp_query *query;
    const struct mp_field_resolver *placer;
    GStringChunk *names;
    GHashTable *known;
    GPtrArray *bundles;
};

static guint hash_bundle(const void *key)
{
    const struct mp_bundle *bundle = key;
    guint hash = bundle->stack->id * 8191 + bundle->thread->id;
    return (hash * 8191 + g_direct_hash(bundle->site)) * 31 + g_direct_hash(bundle->field);
}

static gboolean same_bundle(const void *left, const void *right)
{
    const struct mp_bundle *a = left, *b = right;
    return a->stack == b->stack && a->thread == b->thread && a->site == b->site &&
           a->field == b->field && a->resolution == b->resolution;
}

static const char *field_of(const struct bundling *bundling, const struct mp_sample *sample)
{
    struct mp_spot spot = mp_field_resolver_place(bundling->placer, sample);
    if (!spot.type || spot.offset < 0 || !mp_type_has_members(spot.type))
        return NULL;
    struct mp_part part =
        mp_members_find(spot.type, spot.offset, sample->access.size_bytes, bundling->names);
    g_autofree char *field = part.name ? g_strconcat(spot.type->name, ".", part.name, NULL) : NULL;
    return g_intern_string(field);
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    struct bundling *bundling = context;
    struct mp_bundle key = {
        .stack = sample->stack, .thread = sample->thread, .resolution = sample->access.resolution};
    if (mp_access_has_address(&sample->access))
        key.site = mp_sites_of_object(bundling->query->sites, sample->object);
    if (key.site)
        key.field = field_of(bundling, sample);
    struct mp_bundle *bundle = g_hash_table_lookup(bundling->known, &key);
    if (!bundle) {
        bundle = g_memdup2(&key, sizeof key);
        g_hash_table_add(bundling->known, bundle);
        g_ptr_array_add(bundling->bundles, bundle);
    }
    bundle->samples++;
    bundle->latency_cycles += sample->access.latency_cycles;
    return true;
}

/* As a stack of one frame, so that the widths in a flame graph are the report's shares. */
static void add_unsampled(GPtrArray *bundles, uint64_t samples)
{
    static const struct mp_function function = {.name = MP_UNSAMPLED_NAME, .named = true};
    static const struct mp_frame frame = {.function = &function};
    static const struct mp_location location = {.frame_count = 1, .frames = &frame};
    static const struct mp_stack stack = {.complete = true, .location = &location};
    static const struct mp_process process;
    static const struct mp_thread thread = {.process = &process};
    const struct mp_bundle bundle = {.stack = &stack,
                                     .thread = &thread,
                                     .resolution = MP_RESOLUTION_UNKNOWN,
                                     .samples = samples};
    if (samples)
        g_ptr_array_add(bundles, g_memdup2(&bundle, sizeof bundle));
}

GPtrArray *mp_export_bundle(struct mp_query *query, struct mp_error *err)
{
    uint32_t needs = MP_NEED(THREAD) | MP_PLACER_NEEDS | MP_NEED(LATENCY);
    const struct mp_field_resolver *placer = mp_field_resolver_of(query, needs, err);
    if (!placer)
        return NULL;
    g_autoptr(GStringChunk) names = g_string_chunk_new(BUFSIZ);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_bundle, same_bundle);
    g_autoptr(GPtrArray) bundles = g_ptr_array_new_with_free_func(g_free);
    struct bundling bundling = {query, placer, names, known, bundles};
    if (!mp_query_scan(query, needs, add_sample, &bundling, err))
        return NULL;
    add_unsampled(bundles, mp_query_unsampled_row(query));
    return g_steal_pointer(&bundles);
}
