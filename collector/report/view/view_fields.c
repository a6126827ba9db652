/* view_fields.c: samples by struct member. */
#include "report/analysis/fields.h"
#include "report/view/ranking.h"

enum {
    PERCENT,
    SAMPLES,
    STORES,
    TYPE,
    FIELD,
    LABEL,
    FIELD_TYPE,
    OFFSET,
    BYTES,
    LINE,
    CROSSES,
    TYPE_BYTES,
    OBJECT,
    COLUMNS
};

static const struct mp_column columns[COLUMNS] = {
    [PERCENT] = {"percent", "share", MP_CELL_PERCENT},
    [SAMPLES] = {"samples", "samples", MP_CELL_COUNT},
    [STORES] = {"stores", NULL, MP_CELL_COUNT},
    [TYPE] = {"type", "type", MP_CELL_SYMBOL},
    [FIELD] = {"field", NULL, MP_CELL_TEXT},
    [LABEL] = {NULL, "field", MP_CELL_TEXT},
    [FIELD_TYPE] = {"field_type", NULL, MP_CELL_SYMBOL},
    [OFFSET] = {"offset", "offset", MP_CELL_ID},
    [BYTES] = {"bytes", "size", MP_CELL_ID},
    [LINE] = {"cache_line", "line", MP_CELL_ID},
    [CROSSES] = {"crosses_line", NULL, MP_CELL_FLAG},
    [TYPE_BYTES] = {"type_bytes", NULL, MP_CELL_BYTES},
    [OBJECT] = {"object", "object", MP_CELL_SYMBOL},
};

struct row {
    const struct mp_site_type *shape;
    const struct mp_weight *weight;
    const struct mp_member_path *part; /* NULL for samples without a place */
};

static void add_row(GArray *rows, struct row row)
{
    if (row.weight->samples > 0)
        g_array_append_val(rows, row);
}

static int by_heat(const void *a, const void *b)
{
    return mp_weight_compare(((const struct row *)a)->weight, ((const struct row *)b)->weight);
}

static GArray *list_rows(const struct mp_fields *fields)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    for (size_t i = 0; i < fields->types->len; i++) {
        const struct mp_site_type *shape = fields->types->pdata[i];
        for (size_t j = 0; j < shape->fields->len; j++) {
            const struct mp_field_weight *field =
                &g_array_index(shape->fields, struct mp_field_weight, j);
            add_row(rows, (struct row){shape, &field->weight, &field->part});
        }
        add_row(rows, (struct row){shape, &shape->scattered, NULL});
        add_row(rows, (struct row){shape, &shape->unplaced, NULL});
    }
    g_array_sort(rows, by_heat);
    return rows;
}

static void describe_part(const struct mp_member_path *part, struct mp_cell *cells)
{
    bool crosses = part->offset % MP_LINE_BYTES + part->bytes > MP_LINE_BYTES;
    cells[FIELD] = cells[LABEL] = mp_cell_text(part->name);
    cells[LABEL].aside = crosses ? "crosses a line" : NULL;
    cells[FIELD_TYPE] = mp_cell_text(part->type ? part->type->name : NULL);
    cells[OFFSET] = mp_cell_number(part->offset);
    cells[BYTES] = mp_cell_number_if(part->bytes, part->bytes);
    cells[LINE] = mp_cell_number(part->offset / MP_LINE_BYTES);
    cells[CROSSES] = mp_cell_number(crosses);
}

static void give_row(const struct mp_query *query, const struct row *row, struct mp_sink *sink)
{
    const struct mp_type *type = row->shape->type;
    struct mp_cell cells[COLUMNS] = {
        [PERCENT] = mp_cell_real_if(true, mp_weight_percent(query, row->weight)),
        [SAMPLES] = mp_cell_number(row->weight->samples),
        [STORES] = mp_cell_number(row->weight->stores),
        [TYPE] = mp_cell_text(type ? type->name : NULL),
        [LABEL] = mp_cell_text(row->weight == &row->shape->unplaced ? "(offset unknown)"
                                                                    : "(many offsets)"),
        [TYPE_BYTES] = mp_cell_number_if(type, type ? type->bytes : 0),
        [OBJECT] = mp_cell_text(row->shape->site->name),
    };
    if (row->part)
        describe_part(row->part, cells);
    sink->row(sink, cells);
}

static const char *note_on(const struct mp_query *query, const GArray *rows)
{
    const char *why = mp_ranking_why_no_samples(query);
    if (why || rows->len == 0)
        return why ? why : "No sample has an address.";
    const struct mp_site_type *heaviest = g_array_index(rows, struct row, 0).shape;
    return heaviest->type ? NULL
                          : "Without a type, offsets are from the start of the block. Types need "
                            "debug information: build with -g, or see 'memprof symbolize'.";
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    const struct mp_fields *fields = mp_fields_of(query, err);
    if (!fields)
        return false;
    g_autoptr(GArray) rows = list_rows(fields);
    size_t shown = mp_view_limit(options, rows->len);
    struct mp_table table = {columns, COLUMNS, rows->len - shown, note_on(query, rows)};
    sink->begin(sink, &table);
    for (size_t i = 0; i < shown; i++)
        give_row(query, &g_array_index(rows, struct row, i), sink);
    sink->end(sink);
    return true;
}

const struct mp_view mp_fields_view = {
    .name = "fields",
    .summary = "struct members, with their offsets and cache lines",
    .render = render,
};
