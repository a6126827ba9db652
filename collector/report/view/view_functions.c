/* view_functions.c: the functions that held the sampled instructions, with what was inlined into
 * them.
 */
#include "report/view/ranking.h"

enum { MEMORY, NAME, MODULE_NAME, OBJECT, MODULE, COMPUTING, COLUMNS };

static const struct mp_column columns[COLUMNS] = {
    [MEMORY] = {"memory_percent", "memory", MP_CELL_PERCENT},
    [NAME] = {"name", "function", MP_CELL_SYMBOL},
    [MODULE_NAME] = {NULL, "module", MP_CELL_TEXT},
    [OBJECT] = {"object", "main object", MP_CELL_SYMBOL},
    [MODULE] = {"module", NULL, MP_CELL_TEXT},
    [COMPUTING] = {"compute_samples", NULL, MP_CELL_COUNT},
};

static bool classify(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group)
{
    group->key = mp_location_outermost(sample->stack->location)->function->id;
    group->detail = mp_ranking_site_id(query, sample);
    return true;
}

static bool describe(const struct mp_ranked_row *row, struct mp_cell *cells,
                     struct mp_error *err G_GNUC_UNUSED)
{
    const struct mp_function *function =
        mp_catalog_find(row->query->profile->functions, (int64_t)row->tally->key);
    cells[MEMORY] = mp_ranking_memory_cell(row);
    cells[NAME] = mp_cell_text(function ? function->name : "?");
    cells[OBJECT] = mp_ranking_main_object_cell(row);
    cells[COMPUTING] = mp_cell_number(row->tally->computing);
    if (function && function->module) {
        cells[MODULE_NAME] = mp_cell_text(function->module->name);
        cells[MODULE] = mp_cell_text(function->module->path);
    }
    return true;
}

const struct mp_view mp_functions_view = {
    .name = "functions",
    .summary = "the code that was running, and its main object",
    .ranking =
        &(const struct mp_ranking){
            .grouping = {MP_NEED(STACK) | MP_NEED(OBJECT), classify},
            .columns = columns,
            .column_count = COLUMNS,
            .describe = describe,
            .hides_samples = true,
        },
};
