/* export.c: adds up the samples that agree in stack, thread, object and field. */
#include "report/export/export.h"
#include "report/analysis/field_resolver.h"
#include "report/analysis/members.h"

struct export_grouper {
    const struct mp_query *query;
    const struct mp_field_resolver *resolver;
    GHashTable *by_key;
    GPtrArray *groups;
};

static guint hash_group(const void *key)
{
    const struct mp_export_group *group = key;
    guint hash = group->stack->id * 8191 + group->thread->id;
    return (hash * 8191 + g_direct_hash(group->site)) * 31 + g_direct_hash(group->field);
}

static gboolean same_group(const void *left, const void *right)
{
    const struct mp_export_group *a = left, *b = right;
    return a->stack == b->stack && a->thread == b->thread && a->site == b->site &&
           a->field == b->field && a->resolution == b->resolution;
}

static const char *field_of(const struct export_grouper *grouper, const struct mp_sample *sample)
{
    struct mp_typed_offset typed = mp_field_resolver_find(grouper->resolver, sample);
    if (!typed.type || typed.offset < 0 || !mp_type_has_members(typed.type))
        return NULL;
    struct mp_member_path member = mp_members_find(
        typed.type, typed.offset, sample->access.size_bytes, grouper->query->strings);
    g_autofree char *field = g_strconcat(typed.type->name, ".", member.name, NULL);
    return g_intern_string(field);
}

static bool add_sample(const struct mp_sample *sample, void *context)
{
    struct export_grouper *grouper = context;
    struct mp_export_group key = {
        .stack = sample->stack, .thread = sample->thread, .resolution = sample->access.resolution};
    key.site = mp_query_site(grouper->query, sample);
    if (key.site)
        key.field = field_of(grouper, sample);
    struct mp_export_group *group = g_hash_table_lookup(grouper->by_key, &key);
    if (!group) {
        group = g_memdup2(&key, sizeof key);
        g_hash_table_add(grouper->by_key, group);
        g_ptr_array_add(grouper->groups, group);
    }
    group->samples++;
    group->latency_cycles += sample->access.latency_cycles;
    return true;
}

/* Adds the time that was not sampled as a stack of one frame, so that the widths in a flame graph
 * match the report's shares. */
static void add_unsampled(GPtrArray *groups, uint64_t samples)
{
    static const struct mp_function function = {.name = MP_UNSAMPLED_NAME, .named = true};
    static const struct mp_frame frame = {.function = &function};
    static const struct mp_location location = {.frame_count = 1, .frames = &frame};
    static const struct mp_stack stack = {.complete = true, .location = &location};
    static const struct mp_process process;
    static const struct mp_thread thread = {.process = &process};
    const struct mp_export_group group = {.stack = &stack,
                                          .thread = &thread,
                                          .resolution = MP_RESOLUTION_UNKNOWN,
                                          .samples = samples};
    if (samples)
        g_ptr_array_add(groups, g_memdup2(&group, sizeof group));
}

bool mp_export_group_samples(struct mp_export *export, struct mp_error *err)
{
    struct mp_query *query = export->query;
    export->groups = g_ptr_array_new_with_free_func(g_free);
    uint32_t needs = MP_NEED(THREAD) | MP_FIELD_RESOLVER_NEEDS | MP_NEED(LATENCY);
    const struct mp_field_resolver *resolver = mp_field_resolver_of(query, needs, err);
    if (!resolver)
        return false;
    g_autoptr(GHashTable) by_key = g_hash_table_new(hash_group, same_group);
    struct export_grouper grouper = {query, resolver, by_key, export->groups};
    if (!mp_query_scan(query, needs, add_sample, &grouper, err))
        return false;
    add_unsampled(export->groups, mp_query_unsampled_row(query));
    return !export->by_latency || mp_query_weighs_latency(query) ||
           mp_fail(err, "leave out --latency", "these %s samples have no latency", query->source);
}
