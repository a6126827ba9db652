#include "report/analysis/fields.h"

#include "report/analysis/waiting.h"

/* Where a type without members has more offsets than this, as an array does, only those with a
 * notable share are listed. */
enum { MOST_OFFSETS = 16, NOTABLE_PERCENT = 5, NOTABLE_SAMPLES = 5 };

/* A site's type, with the tables that are needed to count into it. */
struct type_counter {
    struct mp_site_type site_type;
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

static struct type_counter *counter_for(struct field_scan *scan, const struct mp_site_type *key)
{
    uint64_t ids = mp_pair_key(key->site->id, key->type ? key->type->id : 0);
    struct type_counter *counter = (void *)mp_number_map_get(scan->counters, ids);
    if (counter)
        return counter;
    counter = MP_QUERY_NEW0(scan->query, struct type_counter, 1);
    *counter =
        (struct type_counter){*key, mp_query_new_map(scan->query), mp_query_new_map(scan->query)};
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

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct field_scan *scan = context;
    const struct mp_alloc_site *site = mp_query_site(scan->query, sample);
    if (!site)
        return true;
    struct mp_typed_offset where = mp_field_resolver_find(scan->resolver, sample);
    struct type_counter *counter =
        counter_for(scan, &(struct mp_site_type){.site = site, .type = where.type});
    mp_weight_add_sample(&counter->site_type.weight, sample);
    if (where.offset < 0) {
        mp_weight_add_sample(&counter->site_type.unplaced, sample);
        mp_waiting_add(scan->waiting, MP_WAITING_OF_DATA, sample,
                       &counter->site_type.unplaced_waiting);
        return true;
    }
    struct mp_member_path part = {.offset = where.offset, .bytes = sample->access.size_bytes};
    if (has_members(&counter->site_type))
        part = mp_members_find(where.type, part.offset, part.bytes, scan->query->strings);
    struct mp_field_weight *field = field_for(counter, &part);
    mp_weight_add_sample(&field->weight, sample);
    mp_waiting_add(scan->waiting, MP_WAITING_OF_DATA, sample, &field->waiting);
    return true;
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
    return mp_weight_compare(&(*(struct mp_site_type *const *)a)->weight,
                             &(*(struct mp_site_type *const *)b)->weight);
}

static void *analyse(struct mp_query *query, struct mp_error *err)
{
    uint32_t needs =
        MP_FIELD_RESOLVER_NEEDS | MP_NEED(DIRECTION) | MP_NEED(LATENCY) | mp_waiting_fields(query);
    const struct mp_field_resolver *resolver = mp_field_resolver_of(query, needs, err);
    GPtrArray *types = mp_query_new_list(query);
    MP_AUTO_NUMBER_MAP struct mp_number_map *counters = mp_number_map_new();
    struct field_scan scan = {query, resolver, types, counters,
                              resolver ? mp_waiting_of(query, err) : NULL};
    if (!scan.waiting || !mp_query_scan(query, needs, count_sample, &scan, err))
        return NULL;
    for (size_t i = 0; i < types->len; i++) {
        struct mp_site_type *site_type = types->pdata[i];
        if (!has_members(site_type) && site_type->fields->len > MOST_OFFSETS)
            fold_offsets(site_type);
        g_array_sort(site_type->fields, by_offset);
    }
    g_ptr_array_sort(types, heaviest_first);
    return types;
}

const GPtrArray *mp_fields_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, analyse, err);
}
