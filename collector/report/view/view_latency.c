/* view_latency.c: a histogram of the measured latencies, in powers of two. */
#include "report/view/ranking.h"

#include <inttypes.h>

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    COLUMN(ACCESSES, "timed_accesses", "accesses", MP_CELL_COUNT)                                  \
    COLUMN(NAME, "name", "cycles", MP_CELL_TEXT)                                                   \
    COLUMN(BAR, NULL, "", MP_CELL_BAR)                                                             \
    COLUMN(OBJECT, "object", "main object", MP_CELL_SYMBOL)                                        \
    COLUMN(MIN_CYCLES, "min_cycles", NULL, MP_CELL_COUNT)                                          \
    COLUMN(MAX_CYCLES, "max_cycles", NULL, MP_CELL_COUNT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

/* The key is the number of bits in the latency. */
static uint64_t key_of(const struct mp_sample *sample)
{
    uint32_t cycles = sample->access.latency_cycles;
    return !sample->access.has_latency ? MP_NO_GROUP : cycles ? g_bit_storage(cycles) : 0;
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    uint64_t limit = UINT64_C(1) << row->group->key, low = limit / 2, high = limit - 1;
    cells[NAME] = high > low ? mp_row_text(row, "%" PRIu64 "-%" PRIu64, low, high)
                             : mp_row_text(row, "%" PRIu64, low);
    cells[BAR] = mp_cell_real_if(true, mp_group_percent(row->query, row->group));
    cells[ACCESSES] =
        mp_cell_number_if(row->query->kind == MP_SAMPLES_TIME, row->group->with_latency);
    cells[OBJECT] = mp_main_object_cell(row);
    cells[MIN_CYCLES] = mp_cell_number(low);
    cells[MAX_CYCLES] = mp_cell_number(high);
}

static const struct mp_ranking ranking = {
    .grouping = {.key_of = key_of},
    .listing = {columns, COLUMNS, .describe = describe,
                .if_empty = "These samples have no latency: no load was timed, as with "
                            "--no-timed-loads, in an attached program or in a short run, and they "
                            "are not from ibs or pebs."},
    .in_key_order = true,
    .needs_latency = true,
};

const struct mp_view mp_latency_view = {
    .name = "latency",
    .summary = "a histogram of load latency",
    .ranking = &ranking,
};
