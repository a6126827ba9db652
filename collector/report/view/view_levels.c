/* view_levels.c: which cache or memory served the accesses, and how often the TLB missed. */
#include "report/view/ranking.h"

enum { NAME, TLB_MISSES, OBJECT, COLUMNS };

static const struct mp_column columns[COLUMNS] = {
    [NAME] = {"name", "level", MP_CELL_TEXT},
    [TLB_MISSES] = {"tlb_misses", "TLB misses", MP_CELL_COUNT},
    [OBJECT] = {"object", "main object", MP_CELL_SYMBOL},
};

/* Keys put the levels in order of distance, with the unknown one last. */
static bool classify(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group)
{
    group->key = sample->access.level ? sample->access.level : MP_LEVEL_COUNT;
    group->detail = mp_ranking_site_id(query, sample);
    return query->kind == MP_SAMPLES_ACCESSES;
}

static bool describe(const struct mp_ranked_row *row, struct mp_cell *cells,
                     struct mp_error *err G_GNUC_UNUSED)
{
    uint8_t level = row->tally->key % MP_LEVEL_COUNT;
    const char *name = mp_profile_term(row->query->profile, MP_TERM_LEVEL, level);
    cells[NAME] = mp_cell_text(name ? name : "unknown");
    cells[TLB_MISSES] = mp_cell_number_if(row->tally->with_tlb > 0, row->tally->tlb_misses);
    cells[OBJECT] = mp_ranking_main_object_cell(row);
    return true;
}

const struct mp_view mp_levels_view = {
    .name = "levels",
    .summary = "where accesses were served, from L1 to remote DRAM (IBS, PEBS)",
    .ranking =
        &(const struct mp_ranking){
            .grouping = {MP_NEED(LEVEL) | MP_NEED(TLB) | MP_NEED(OBJECT), classify},
            .columns = columns,
            .column_count = COLUMNS,
            .describe = describe,
            .in_key_order = true,
            .needs_hardware = true,
            .if_empty = "These samples have no cache level: only the hardware sources, ibs and "
                        "pebs, measure it. 'memprof doctor' shows whether they work here.",
        },
};
