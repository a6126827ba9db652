/* view_fields.c: samples by struct member. */
#include "capture/module_warnings.h"
#include "report/analysis/fields.h"
#include "report/view/waiting_cells.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_WEIGHT_COLUMNS(COLUMN, "samples")                                                           \
    MP_WAITING_COLUMNS(COLUMN)                                                                     \
    COLUMN(STORES, "stores", NULL, MP_CELL_COUNT)                                                  \
    COLUMN(TYPE, "type", "type", MP_CELL_SYMBOL)                                                   \
    COLUMN(FIELD, "field", NULL, MP_CELL_TEXT)                                                     \
    COLUMN(LABEL, NULL, "field", MP_CELL_TEXT)                                                     \
    COLUMN(FIELD_TYPE, "field_type", NULL, MP_CELL_SYMBOL)                                         \
    COLUMN(OFFSET, "offset", "offset", MP_CELL_ID)                                                 \
    COLUMN(BYTES, "bytes", "size", MP_CELL_ID)                                                     \
    COLUMN(LINE, "cache_line", "line", MP_CELL_ID)                                                 \
    COLUMN(CROSSES, "crosses_line", NULL, MP_CELL_FLAG)                                            \
    COLUMN(TYPE_BYTES, "type_bytes", NULL, MP_CELL_BYTES)                                          \
    COLUMN(OBJECT, "object", "object", MP_CELL_SYMBOL)
MP_DEFINE_COLUMNS(COLUMN_LIST);

struct field_item {
    const struct mp_site_type *site_type;
    const struct mp_weight *weight;
    const struct mp_waiting_sum *waiting;
    const struct mp_member_path *part; /* NULL for samples without a place */
};

static void add_item(GArray *items, struct field_item item)
{
    if (item.weight->samples > 0)
        g_array_append_val(items, item);
}

static int heaviest_first(const void *a, const void *b)
{
    return mp_weight_compare(((const struct field_item *)a)->weight,
                             ((const struct field_item *)b)->weight);
}

static int most_waiting_first(const void *a, const void *b)
{
    return MP_COMPARE(mp_waiting_sum_rank(((const struct field_item *)b)->waiting),
                      mp_waiting_sum_rank(((const struct field_item *)a)->waiting));
}

static GArray *list_items(const GPtrArray *types)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(struct field_item));
    for (size_t i = 0; i < types->len; i++) {
        const struct mp_site_type *site_type = types->pdata[i];
        for (size_t j = 0; j < site_type->fields->len; j++) {
            const struct mp_field_weight *field =
                &g_array_index(site_type->fields, struct mp_field_weight, j);
            add_item(items,
                     (struct field_item){site_type, &field->weight, &field->waiting, &field->part});
        }
        add_item(items, (struct field_item){site_type, &site_type->scattered,
                                            &site_type->scattered_waiting, NULL});
        add_item(items, (struct field_item){site_type, &site_type->unplaced,
                                            &site_type->unplaced_waiting, NULL});
    }
    g_array_sort(items, heaviest_first);
    return items;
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

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct field_item *item = row->item;
    const struct mp_type *type = item->site_type->type;
    bool is_unplaced = item->weight == &item->site_type->unplaced;
    mp_row_set_weight(row, item->weight);
    mp_set_waiting_cells(row, cells + WAITING, item->waiting);
    cells[STORES] = mp_cell_number(item->weight->stores);
    cells[TYPE] = mp_cell_text(type ? type->name : NULL);
    cells[LABEL] = mp_cell_text(is_unplaced ? "(offset unknown)" : "(many offsets)");
    cells[TYPE_BYTES] = mp_cell_number_if(type, type ? type->bytes : 0);
    cells[OBJECT] = mp_cell_text(item->site_type->site->name);
    if (item->part)
        describe_part(item->part, cells);
}

#define WITHOUT_TYPE "Without a type, offsets are from the start of the block. "

static const char *note_on_types(const GPtrArray *warnings, const GPtrArray *types)
{
    for (size_t i = 0; i < warnings->len; i++) {
        if (mp_is_debug_warning(warnings->pdata[i]))
            return WITHOUT_TYPE "Types need the debug information that the warning names.";
    }
    for (size_t i = 0; i < types->len; i++) {
        if (((const struct mp_site_type *)types->pdata[i])->type)
            return WITHOUT_TYPE "The code that accesses it has no debug information, or none for "
                                "that pointer.";
    }
    return WITHOUT_TYPE "Types need debug information: build with -g, or see 'memprof symbolize'.";
}

static bool render(const struct mp_view_request *request)
{
    const GPtrArray *types = mp_fields_of(request->query, request->err);
    if (!types)
        return false;
    g_autoptr(GArray) items = list_items(types);
    if (mp_sorts_by_waiting(mp_time_first, request->options))
        g_array_sort(items, most_waiting_first);
    struct mp_listing listing = {columns, COLUMNS, items, describe,
                                 .if_empty = "No sample has an address."};
    if (items->len > 0 && !g_array_index(items, struct field_item, 0).site_type->type)
        listing.note = note_on_types(request->query->warnings, types);
    return mp_listing_render(&listing, request);
}

const struct mp_view mp_fields_view = {
    .name = "fields",
    .summary = "struct members, with their offsets and cache lines",
    .render = render,
    .further_fields = MP_FIELDS_NEEDS,
    .orders = mp_time_first,
};
