#include "report/analysis/fields.h"

#include "report/analysis/waiting.h"
#include "report/query/site_index.h"

/* Where a type without members has more offsets than this, as an array does, only those with a
 * notable share are listed. */
enum { MOST_OFFSETS = 16, NOTABLE_PERCENT = 5, NOTABLE_SAMPLES = 5 };

/* A site's type, with the tables that are needed to count into it. */
struct type_counter {
    struct mp_site_type site_type;
    uint32_t first_sample;
    struct mp_number_map *by_name, *by_offset; /* places in site_type.fields, plus one */
};

struct field_scan {
    struct mp_query *query;
    const struct mp_field_resolver *resolver;
    GPtrArray *types;
    struct mp_number_map *counters; /* by site and type */
    const struct mp_waiting *waiting;
};

static bool has_members(const struct mp_site_type *site_type)
{
    return site_type->type && mp_type_has_members(site_type->type);
}

static struct mp_field_weight *field_for(struct type_counter *counter,
                                         const struct mp_member_path *part)
{
    GArray *fields = counter->site_type.fields;
    struct mp_number_map *places = part->name ? counter->by_name : counter->by_offset;
    uint64_t key = part->name ? (uintptr_t)part->name : part->offset;
    size_t place = mp_number_map_get(places, key);
    if (!place) {
        place = g_array_append_vals(fields, &(struct mp_field_weight){.part = *part}, 1)->len;
        mp_number_map_set(places, key, place);
    }
    return &g_array_index(fields, struct mp_field_weight, place - 1);
}

static struct type_counter *counter_for(struct field_scan *scan, const struct mp_site_type *key,
                                        const struct mp_sample *sample)
{
    uint64_t ids = mp_pair_key(key->site->id, key->type ? key->type->id : 0);
    struct type_counter *counter = (void *)mp_number_map_get(scan->counters, ids);
    if (counter)
        return counter;
    counter = MP_QUERY_NEW0(scan->query, struct type_counter, 1);
    *counter =
        (struct type_counter){*key, sample->number, mp_number_map_new(), mp_number_map_new()};
    counter->site_type.fields = mp_query_new_array(scan->query, sizeof(struct mp_field_weight));
    mp_number_map_set(scan->counters, ids, (uintptr_t)counter);
    g_ptr_array_add(scan->types, counter);
    if (has_members(key)) {
        g_autoptr(GArray) parts = mp_members_list(key->type, scan->query->strings);
        for (size_t i = 0; i < parts->len; i++)
            field_for(counter, &g_array_index(parts, struct mp_member_path, i))->is_listed = true;
    }
    return counter;
}

static void count_sample(struct field_scan *scan, const struct mp_alloc_site *site,
                         const struct mp_sample *sample)
{
    struct mp_typed_offset where = mp_field_resolver_find(scan->resolver, sample);
    struct type_counter *counter =
        counter_for(scan, &(struct mp_site_type){.site = site, .type = where.type}, sample);
    mp_weight_add_sample(&counter->site_type.weight, sample);
    if (where.offset < 0) {
        mp_weight_add_sample(&counter->site_type.unplaced, sample);
        mp_waiting_add(scan->waiting, MP_WAITING_OF_DATA, sample,
                       &counter->site_type.unplaced_waiting);
        return;
    }
    struct mp_member_path part = {.offset = where.offset, .bytes = sample->access.size_bytes};
    if (has_members(&counter->site_type))
        part = mp_members_find(where.type, part.offset, part.bytes, scan->query->strings);
    struct mp_field_weight *field = field_for(counter, &part);
    mp_weight_add_sample(&field->weight, sample);
    mp_waiting_add(scan->waiting, MP_WAITING_OF_DATA, sample, &field->waiting);
}

static void fold_offsets(struct mp_site_type *site_type)
{
    size_t kept = 0;
    for (size_t i = 0; i < site_type->fields->len; i++) {
        struct mp_field_weight field = g_array_index(site_type->fields, struct mp_field_weight, i);
        if (field.weight.samples >= NOTABLE_SAMPLES &&
            field.weight.samples * 100 >= site_type->weight.samples * NOTABLE_PERCENT) {
            g_array_index(site_type->fields, struct mp_field_weight, kept++) = field;
        } else {
            mp_weight_add(&site_type->scattered, &field.weight);
            mp_waiting_sum_add(&site_type->scattered_waiting, &field.waiting);
        }
    }
    g_array_set_size(site_type->fields, kept);
}

static int by_offset(const void *a, const void *b)
{
    return MP_COMPARE(((const struct mp_field_weight *)a)->part.offset,
                      ((const struct mp_field_weight *)b)->part.offset);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct type_counter *left = *(void *const *)a, *right = *(void *const *)b;
    int order = mp_weight_compare(&left->site_type.weight, &right->site_type.weight);
    return order ? order : MP_COMPARE(left->first_sample, right->first_sample);
}

/* One site's counters fit in the CPU's cache, as those of all do not. */
static void count_site(struct field_scan *scan, const struct mp_site_samples *samples,
                       uint32_t needs)
{
    guint first = scan->types->len;
    struct mp_site_cursor cursor = {samples, .fields = needs};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));)
        count_sample(scan, samples->site, sample);
    for (guint i = first; i < scan->types->len; i++) {
        struct type_counter *counter = scan->types->pdata[i];
        struct mp_site_type *site_type = &counter->site_type;
        g_clear_pointer(&counter->by_name, mp_number_map_free);
        g_clear_pointer(&counter->by_offset, mp_number_map_free);
        if (!has_members(site_type) && site_type->fields->len > MOST_OFFSETS)
            fold_offsets(site_type);
        g_array_sort(site_type->fields, by_offset);
    }
}

static void *analyse(struct mp_query *query, struct mp_error *err)
{
    uint32_t needs = MP_FIELDS_NEEDS | mp_waiting_fields(query);
    mp_query_keep(query, needs);
    mp_site_index_start(query);
    const struct mp_waiting *waiting = mp_waiting_of(query, err);
    const struct mp_field_resolver *resolver =
        waiting ? mp_field_resolver_of(query, needs, err) : NULL;
    const struct mp_site_index *index = resolver ? mp_site_index_of(query, needs, err) : NULL;
    if (!index)
        return NULL;
    GPtrArray *types = mp_query_new_list(query);
    MP_AUTO_NUMBER_MAP struct mp_number_map *counters = mp_number_map_new();
    struct field_scan scan = {query, resolver, types, counters, waiting};
    for (guint i = 0; i < index->sampled->len; i++)
        count_site(&scan, index->sampled->pdata[i], needs);
    g_ptr_array_sort(types, heaviest_first);
    return types;
}

const GPtrArray *mp_fields_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, analyse, err);
}
