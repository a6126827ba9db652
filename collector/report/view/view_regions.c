/* view_regions.c: the mappings that samples fell in. */
#include "report/view/ranking.h"

enum { BYTES, KIND, NAME, OBJECT, COLUMNS };

static const struct mp_column columns[COLUMNS] = {
    [BYTES] = {"bytes", "size", MP_CELL_BYTES},
    [KIND] = {"kind", "kind", MP_CELL_TEXT},
    [NAME] = {"name", "region", MP_CELL_TEXT},
    [OBJECT] = {"object", "main object", MP_CELL_SYMBOL},
};

static bool classify(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group)
{
    if (!sample->region || !mp_access_has_address(&sample->access))
        return false;
    *group = (struct mp_group){sample->region->id, mp_ranking_site_id(query, sample)};
    return true;
}

static bool describe(const struct mp_ranked_row *row, struct mp_cell *cells,
                     struct mp_error *err G_GNUC_UNUSED)
{
    const struct mp_region *region =
        mp_catalog_find(row->query->profile->regions, (int64_t)row->tally->key);
    cells[BYTES] = mp_cell_number_if(region->bytes > 0, region->bytes);
    cells[KIND] = mp_cell_text(mp_memory_kind_name(region->kind));
    cells[NAME] = mp_cell_text(region->name);
    cells[OBJECT] = mp_ranking_main_object_cell(row);
    return true;
}

const struct mp_view mp_regions_view = {
    .name = "regions",
    .summary = "memory mappings: [heap], [stack], files",
    .ranking =
        &(const struct mp_ranking){
            .grouping = {MP_NEED(REGION) | MP_NEED(OBJECT), classify},
            .columns = columns,
            .column_count = COLUMNS,
            .describe = describe,
            .if_empty = "No sample has an address; --view functions shows where the time went.",
        },
};
