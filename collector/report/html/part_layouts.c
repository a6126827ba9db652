/* layouts.c: the types that the heaviest sites hold, member by member, the cold ones included. */
#include "report/analysis/fields.h"
#include "report/html/json_strings.h"
#include "report/html/parts.h"

enum { MAX_LAYOUTS = 64, MAX_PER_SITE = 3, MAX_FIELDS = 128 };

static json_t *describe_field(const struct mp_query *query, const struct mp_field_heat *field)
{
    const struct mp_part *part = &field->part;
    /* clang-format off */
    return json_pack("{so sI sI sI sb sI sf}",
        "name",    mp_html_symbol(part->name),
        "offset",  (json_int_t)part->offset,
        "bytes",   (json_int_t)part->bytes,
        "array",   (json_int_t)part->array_bytes,
        "member",  field->is_listed,
        "samples", (json_int_t)field->heat.samples,
        "percent", mp_heat_percent(query, &field->heat));
    /* clang-format on */
}

/* A type with too many members keeps its hottest. */
static json_t *describe_fields(const struct mp_query *query, const GArray *fields)
{
    struct mp_html_podium podium;
    mp_html_podium_init(&podium);
    const struct mp_field_heat *all = (const void *)fields->data;
    for (size_t i = 0; i < fields->len; i++)
        mp_html_podium_add(&podium, &all[i], all[i].heat.samples);
    mp_html_podium_close(&podium, MAX_FIELDS);
    json_t *list = json_array();
    for (size_t i = 0; i < fields->len; i++) {
        if (mp_html_podium_rank(&podium, &all[i]) < podium.keys->len)
            json_array_append_new(list, describe_field(query, &all[i]));
    }
    mp_html_podium_clear(&podium);
    return list;
}

static json_t *describe_shape(const struct mp_query *query, const struct mp_shape *shape,
                              size_t rank)
{
    size_t omitted = shape->fields->len - MIN(shape->fields->len, MAX_FIELDS);
    /* clang-format off */
    return json_pack("{si so sI so si sI}",
        "site",     (int)rank,
        "type",     mp_html_symbol(shape->type->name),
        "bytes",    (json_int_t)shape->type->bytes,
        "fields",   describe_fields(query, shape->fields),
        "omitted",  (int)omitted,
        "unplaced", (json_int_t)shape->unplaced.samples);
    /* clang-format on */
}

json_t *mp_html_layouts(const struct mp_html_survey *survey, struct mp_error *err)
{
    const struct mp_fields *fields = mp_fields_of(survey->query, err);
    if (!fields)
        return NULL;
    size_t site_count = survey->sites.keys->len;
    g_autofree size_t *given = g_new0(size_t, site_count + 1);
    json_t *list = json_array();
    for (size_t i = 0; i < fields->shapes->len && json_array_size(list) < MAX_LAYOUTS; i++) {
        const struct mp_shape *shape = fields->shapes->pdata[i];
        size_t rank = mp_html_podium_rank(&survey->sites, shape->site);
        if (rank < site_count && shape->type && mp_type_has_members(shape->type) &&
            given[rank]++ < MAX_PER_SITE)
            json_array_append_new(list, describe_shape(survey->query, shape, rank));
    }
    return list;
}
