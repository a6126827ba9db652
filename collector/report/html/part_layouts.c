/* part_layouts.c: the types that the heaviest sites hold, with their hot and cold members. */
#include "report/analysis/fields.h"
#include "report/html/json_strings.h"
#include "report/html/parts.h"

enum { MAX_LAYOUTS = 64, MAX_PER_SITE = 3, MAX_FIELDS = 128 };

static json_t *describe_field(const struct mp_query *query, const struct mp_field_weight *field)
{
    const struct mp_member_path *part = &field->part;
    /* clang-format off */
    return json_pack("{so sI sI sI sb sI sf}",
        "name",    mp_html_symbol(part->name),
        "offset",  (json_int_t)part->offset,
        "bytes",   (json_int_t)part->bytes,
        "array",   (json_int_t)part->array_bytes,
        "member",  field->is_listed,
        "samples", (json_int_t)field->weight.samples,
        "percent", mp_weight_percent(query, &field->weight));
    /* clang-format on */
}

/* Of a type with too many members, only the most sampled are listed. */
static json_t *describe_fields(struct mp_query *query, const GArray *fields)
{
    struct mp_key_ranks ranks = mp_key_ranks_new(query);
    const struct mp_field_weight *all = (const void *)fields->data;
    for (size_t i = 0; i < fields->len; i++)
        mp_key_ranks_add(&ranks, &all[i], all[i].weight.samples);
    mp_key_ranks_finish(&ranks, MAX_FIELDS);
    json_t *list = json_array();
    for (size_t i = 0; i < fields->len; i++) {
        if (mp_key_ranks_get(&ranks, &all[i]) < ranks.keys->len)
            json_array_append_new(list, describe_field(query, &all[i]));
    }
    return list;
}

static json_t *describe_layout(const struct mp_html_overview *overview,
                               const struct mp_site_type *layout)
{
    size_t omitted = layout->fields->len - MIN(layout->fields->len, MAX_FIELDS);
    /* clang-format off */
    return json_pack("{so so sI so si sI}",
        "object",   mp_html_site_name(overview, layout->site),
        "type",     mp_html_symbol(layout->type->name),
        "bytes",    (json_int_t)layout->type->bytes,
        "fields",   describe_fields(overview->query, layout->fields),
        "omitted",  (int)omitted,
        "unplaced", (json_int_t)layout->unplaced.samples);
    /* clang-format on */
}

json_t *mp_html_layouts(const struct mp_html_overview *overview, struct mp_error *err)
{
    const GPtrArray *types = mp_fields_of(overview->query, err);
    if (!types)
        return NULL;
    size_t site_count = overview->sites.keys->len;
    g_autofree size_t *per_site = g_new0(size_t, site_count + 1);
    json_t *list = json_array();
    for (size_t i = 0; i < types->len && json_array_size(list) < MAX_LAYOUTS; i++) {
        const struct mp_site_type *layout = types->pdata[i];
        size_t rank = mp_key_ranks_get(&overview->sites, layout->site);
        if (rank < site_count && layout->type && mp_type_has_members(layout->type) &&
            per_site[rank]++ < MAX_PER_SITE)
            json_array_append_new(list, describe_layout(overview, layout));
    }
    return list;
}
