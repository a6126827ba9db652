/* view_functions.c: the functions of the sampled instructions, with what was inlined into them. */
#include "report/view/ranking.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    MP_WAITING_COLUMNS(COLUMN)                                                                     \
    COLUMN(MEMORY, "memory_percent", "memory", MP_CELL_PERCENT)                                    \
    COLUMN(NAME, "name", "function", MP_CELL_SYMBOL)                                               \
    COLUMN(MODULE_NAME, NULL, "module", MP_CELL_TEXT)                                              \
    COLUMN(OBJECT, "object", "main object", MP_CELL_SYMBOL)                                        \
    COLUMN(MODULE, "module", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(COMPUTING, "compute_samples", NULL, MP_CELL_COUNT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static uint64_t join_function(const struct mp_query *query, const struct mp_group_totals *part,
                              void *context G_GNUC_UNUSED)
{
    struct mp_stack stack = mp_code_key_stack(query, part->key);
    return mp_sites_running_function(query->sites, &stack)->id;
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_function *function =
        mp_id_array_find(row->query->profile->functions, (int64_t)row->group->key);
    cells[MEMORY] = mp_memory_cell(row);
    cells[NAME] = mp_cell_text(function ? function->name : "?");
    cells[OBJECT] = mp_main_object_cell(row);
    cells[COMPUTING] = mp_cell_number(row->group->computing);
    if (function && function->module) {
        cells[MODULE_NAME] = mp_cell_text(function->module->name);
        cells[MODULE] = mp_cell_text(function->module->path);
    }
}

static const struct mp_ranking ranking = {
    .grouping = {.fields = MP_NEED(STACK), .key_of = mp_code_key, .rekey = join_function},
    .listing = {columns, COLUMNS, .describe = describe},
    .orders = mp_time_first,
    .hides_samples = true,
};

const struct mp_view mp_functions_view = {
    .name = "functions",
    .summary = "the code that was running, and its main object",
    .ranking = &ranking,
    .orders = mp_time_first,
};
