/* view_levels.c: which cache or memory served the accesses, and how often the TLB missed. */
#include "report/view/ranking.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    COLUMN(ACCESSES, "timed_accesses", "accesses", MP_CELL_COUNT)                                  \
    COLUMN(NAME, "name", "level", MP_CELL_TEXT)                                                    \
    COLUMN(TLB_MISSES, "tlb_misses", "TLB misses", MP_CELL_COUNT)                                  \
    COLUMN(OBJECT, "object", "main object", MP_CELL_SYMBOL)
MP_DEFINE_COLUMNS(COLUMN_LIST);

/* Keys put the levels in order of distance, with the unknown one last. */
static uint64_t key_of(const struct mp_sample *sample)
{
    return sample->access.level ? sample->access.level : MP_LEVEL_COUNT;
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    uint8_t level = row->group->key % MP_LEVEL_COUNT;
    const char *name = mp_profile_term(row->query->profile, MP_TERM_LEVEL, level);
    cells[NAME] = mp_cell_text(name ? name : "unknown");
    cells[TLB_MISSES] = mp_cell_number_if(row->group->with_tlb > 0, row->group->tlb_misses);
    cells[ACCESSES] =
        mp_cell_number_if(row->query->kind == MP_SAMPLES_TIME, row->group->with_latency);
    cells[OBJECT] = mp_main_object_cell(row);
}

static const struct mp_ranking ranking = {
    .grouping = {.fields = MP_NEED(LEVEL) | MP_NEED(TLB), .key_of = key_of},
    .listing = {columns, COLUMNS, .describe = describe,
                .if_empty = "These samples have no cache level: no load was timed, as with "
                            "--no-timed-loads, in an attached program or in a short run, and they "
                            "are not from ibs or pebs."},
    .in_key_order = true,
    .needs_latency = true,
};

const struct mp_view mp_levels_view = {
    .name = "levels",
    .summary = "where accesses were served, from L1 to remote DRAM",
    .ranking = &ranking,
};
