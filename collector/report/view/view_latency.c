/* view_latency.c: a histogram of the measured latencies, in powers of two. */
#include "report/view/ranking.h"

#include <inttypes.h>

enum { NAME, BAR, OBJECT, MIN_CYCLES, MAX_CYCLES, COLUMNS };

static const struct mp_column columns[COLUMNS] = {
    [NAME] = {"name", "cycles", MP_CELL_TEXT},
    [BAR] = {NULL, "", MP_CELL_BAR},
    [OBJECT] = {"object", "main object", MP_CELL_SYMBOL},
    [MIN_CYCLES] = {"min_cycles", NULL, MP_CELL_COUNT},
    [MAX_CYCLES] = {"max_cycles", NULL, MP_CELL_COUNT},
};

/* The key is the number of bits in the latency. */
static bool classify(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group)
{
    uint32_t cycles = sample->access.latency_cycles;
    *group =
        (struct mp_group){cycles ? g_bit_storage(cycles) : 0, mp_ranking_site_id(query, sample)};
    return sample->access.has_latency;
}

static bool describe(const struct mp_ranked_row *row, struct mp_cell *cells,
                     struct mp_error *err G_GNUC_UNUSED)
{
    uint64_t limit = UINT64_C(1) << row->tally->key, low = limit / 2, high = limit - 1;
    g_string_printf(row->scratch, "%" PRIu64, low);
    if (high > low)
        g_string_append_printf(row->scratch, "-%" PRIu64, high);
    cells[NAME] = mp_cell_text(row->scratch->str);
    cells[BAR] = mp_cell_real_if(true, mp_group_percent(row->query, row->tally));
    cells[OBJECT] = mp_ranking_main_object_cell(row);
    cells[MIN_CYCLES] = mp_cell_number(low);
    cells[MAX_CYCLES] = mp_cell_number(high);
    return true;
}

const struct mp_view mp_latency_view = {
    .name = "latency",
    .summary = "a histogram of load latency (IBS, PEBS)",
    .ranking =
        &(const struct mp_ranking){
            .grouping = {MP_NEED(OBJECT), classify},
            .columns = columns,
            .column_count = COLUMNS,
            .describe = describe,
            .in_key_order = true,
            .needs_hardware = true,
            .if_empty = "These samples have no latency: only the hardware sources, ibs and pebs, "
                        "measure it, for loads. 'memprof doctor' shows whether they work here.",
        },
};
