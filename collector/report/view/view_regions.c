/* view_regions.c: the mappings that samples fell in. */
#include "report/view/ranking.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    COLUMN(BYTES, "bytes", "size", MP_CELL_BYTES)                                                  \
    COLUMN(KIND, "kind", "kind", MP_CELL_TEXT)                                                     \
    COLUMN(NAME, "name", "region", MP_CELL_TEXT)                                                   \
    COLUMN(OBJECT, "object", "main object", MP_CELL_SYMBOL)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static uint64_t key_of(const struct mp_sample *sample)
{
    return sample->region && mp_access_has_address(&sample->access) ? sample->region->id
                                                                    : MP_NO_GROUP;
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_region *region =
        mp_id_array_find(row->query->profile->regions, (int64_t)row->group->key);
    cells[BYTES] = mp_cell_number_if(region->bytes > 0, region->bytes);
    cells[KIND] = mp_cell_text(mp_memory_kind_name(region->kind));
    cells[NAME] = mp_cell_text(region->name);
    cells[OBJECT] = mp_main_object_cell(row);
}

static const struct mp_ranking ranking = {
    .grouping = {.fields = MP_NEED(REGION), .key_of = key_of},
    .listing = {columns, COLUMNS, .describe = describe,
                .if_empty =
                    "No sample has an address; --view functions shows where the time went."},
};

const struct mp_view mp_regions_view = {
    .name = "regions",
    .summary = "memory mappings: [heap], [stack], files",
    .ranking = &ranking,
};
