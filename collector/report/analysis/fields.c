#include "report/analysis/fields.h"

#include "report/query/group_by.h"
#include "util/search.h"

/* Of more bare offsets than this, as in an array, only those with this share are listed. */
enum { MOST_OFFSETS = 16, NOTABLE_PERCENT = 5, NOTABLE_SAMPLES = 5 };

void mp_weight_add_sample(struct mp_weight *weight, const struct mp_sample *sample)
{
    weight->samples++;
    weight->stores += (sample->access.direction & MP_DIRECTION_STORE) != 0;
    weight->latency_cycles += sample->access.latency_cycles;
}

void mp_weight_add(struct mp_weight *sum, const struct mp_weight *part)
{
    sum->samples += part->samples;
    sum->stores += part->stores;
    sum->latency_cycles += part->latency_cycles;
}

double mp_weight_percent(const struct mp_query *query, const struct mp_weight *weight)
{
    return mp_group_percent(query,
                            &(struct mp_group_totals){.samples = weight->samples,
                                                      .latency_cycles = weight->latency_cycles});
}

static int compare(uint64_t a, uint64_t b)
{
    return MP_COMPARE(a, b);
}

int mp_weight_compare(const struct mp_weight *a, const struct mp_weight *b)
{
    int order = compare(b->latency_cycles, a->latency_cycles);
    return order ? order : compare(b->samples, a->samples);
}

/* A shape while it is being counted. */
struct draft {
    struct mp_site_type shape;
    GHashTable *by_name, *by_offset; /* places in shape.fields, plus one */
};

struct counting {
    struct mp_fields *fields;
    const struct mp_query *query;
    GHashTable *drafts;
};

static guint hash_shape(const void *pointer)
{
    const struct mp_site_type *shape = pointer;
    return shape->site->id * 31 + (shape->type ? shape->type->id : 0);
}

static gboolean is_same_shape(const void *a, const void *b)
{
    const struct mp_site_type *left = a, *right = b;
    return left->site == right->site && left->type == right->type;
}

static bool has_members(const struct mp_site_type *shape)
{
    return shape->type && mp_type_has_members(shape->type);
}

static struct mp_field_weight *field_for(struct draft *draft, const struct mp_member_path *part)
{
    GArray *fields = draft->shape.fields;
    GHashTable *places = part->name ? draft->by_name : draft->by_offset;
    void *key = part->name ? (void *)part->name : GSIZE_TO_POINTER(part->offset);
    size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, key));
    if (!place) {
        place = g_array_append_vals(fields, &(struct mp_field_weight){.part = *part}, 1)->len;
        g_hash_table_insert(places, key, GSIZE_TO_POINTER(place));
    }
    return &g_array_index(fields, struct mp_field_weight, place - 1);
}

static struct draft *draft_for(struct counting *counting, const struct mp_site_type *key)
{
    struct draft *draft = g_hash_table_lookup(counting->drafts, key);
    if (draft)
        return draft;
    draft = g_new(struct draft, 1);
    *draft = (struct draft){*key, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    draft->shape.fields = g_array_new(FALSE, FALSE, sizeof(struct mp_field_weight));
    g_hash_table_add(counting->drafts, draft);
    g_ptr_array_add(counting->fields->types, draft);
    if (has_members(key)) {
        g_autoptr(GArray) parts = mp_members_list(key->type, counting->fields->strings);
        for (size_t i = 0; i < parts->len; i++)
            field_for(draft, &g_array_index(parts, struct mp_member_path, i))->is_listed = true;
    }
    return draft;
}

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct counting *counting = context;
    const struct mp_alloc_site *site = mp_sites_of_object(counting->query->sites, sample->object);
    if (!site || !mp_access_has_address(&sample->access))
        return true;
    struct mp_typed_offset spot = mp_field_resolver_find(counting->fields->resolver, sample);
    struct draft *draft =
        draft_for(counting, &(struct mp_site_type){.site = site, .type = spot.type});
    mp_weight_add_sample(&draft->shape.weight, sample);
    if (spot.offset < 0) {
        mp_weight_add_sample(&draft->shape.unplaced, sample);
        return true;
    }
    struct mp_member_path part = {.offset = spot.offset, .bytes = sample->access.size_bytes};
    if (has_members(&draft->shape))
        part = mp_members_find(spot.type, part.offset, part.bytes, counting->fields->strings);
    mp_weight_add_sample(&field_for(draft, &part)->weight, sample);
    return true;
}

static void fold_offsets(struct mp_site_type *shape)
{
    size_t kept = 0;
    for (size_t i = 0; i < shape->fields->len; i++) {
        struct mp_field_weight field = g_array_index(shape->fields, struct mp_field_weight, i);
        if (field.weight.samples >= NOTABLE_SAMPLES &&
            field.weight.samples * 100 >= shape->weight.samples * NOTABLE_PERCENT)
            g_array_index(shape->fields, struct mp_field_weight, kept++) = field;
        else
            mp_weight_add(&shape->scattered, &field.weight);
    }
    g_array_set_size(shape->fields, kept);
}

static int by_offset(const void *a, const void *b)
{
    return compare(((const struct mp_field_weight *)a)->part.offset,
                   ((const struct mp_field_weight *)b)->part.offset);
}

static int by_heat(const void *a, const void *b)
{
    return mp_weight_compare(&(*(struct mp_site_type *const *)a)->weight,
                             &(*(struct mp_site_type *const *)b)->weight);
}

static void free_draft(void *pointer)
{
    struct draft *draft = pointer;
    g_array_unref(draft->shape.fields);
    g_hash_table_unref(draft->by_name);
    g_hash_table_unref(draft->by_offset);
    g_free(draft);
}

static void free_fields(void *pointer)
{
    struct mp_fields *fields = pointer;
    g_ptr_array_unref(fields->types);
    g_string_chunk_free(fields->strings);
    g_free(fields);
}

static void *analyse(struct mp_query *query, struct mp_error *err)
{
    uint32_t needs = MP_FIELD_RESOLVER_NEEDS | MP_NEED(DIRECTION) | MP_NEED(LATENCY);
    struct mp_fields *fields = g_new(struct mp_fields, 1);
    *fields = (struct mp_fields){g_ptr_array_new_with_free_func(free_draft),
                                 mp_field_resolver_of(query, needs, err), g_string_chunk_new(4096)};
    g_autoptr(GHashTable) drafts = g_hash_table_new(hash_shape, is_same_shape);
    if (!fields->resolver || !mp_query_scan(query, needs, count_sample,
                                            &(struct counting){fields, query, drafts}, err)) {
        free_fields(fields);
        return NULL;
    }
    for (size_t i = 0; i < fields->types->len; i++) {
        struct mp_site_type *shape = fields->types->pdata[i];
        if (!has_members(shape) && shape->fields->len > MOST_OFFSETS)
            fold_offsets(shape);
        g_array_sort(shape->fields, by_offset);
    }
    g_ptr_array_sort(fields->types, by_heat);
    return fields;
}

const struct mp_fields *mp_fields_of(struct mp_query *query, struct mp_error *err)
{
    static const struct mp_analysis analysis = {analyse, free_fields};
    return mp_query_result(query, &analysis, err);
}
