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

/* How many of the sampled functions have each name, at each length. */
struct function_namesakes {
    GHashTable *seen, *counts[MP_NAME_LENGTHS];
};

static uint64_t join_function(const struct mp_query *query, const struct mp_group_totals *part,
                              void *context)
{
    struct function_namesakes *namesakes = context;
    struct mp_stack stack = mp_code_key_stack(query, part->key);
    const struct mp_function *function = mp_sites_running_function(query->sites, &stack);
    if (!g_hash_table_add(namesakes->seen, (void *)function))
        return function->id;
    for (enum mp_name_length length = 0; length < MP_NAME_LENGTHS; length++) {
        char *name = mp_function_long_name(function, length);
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(namesakes->counts[length], name));
        g_hash_table_insert(namesakes->counts[length], name, GSIZE_TO_POINTER(count + 1));
    }
    return function->id;
}

static struct mp_cell name_cell(struct mp_row *row, const struct mp_function *function)
{
    const struct function_namesakes *namesakes = row->context;
    for (enum mp_name_length length = 0; length < MP_NAME_LENGTHS; length++) {
        g_autofree char *name = mp_function_long_name(function, length);
        if (GPOINTER_TO_SIZE(g_hash_table_lookup(namesakes->counts[length], name)) > 1)
            continue;
        struct mp_cell cell =
            length ? mp_row_text(row, "%s", name) : mp_function_cell(row, function);
        /* People see the module's name in a column of its own. */
        cell.brief = length == MP_WITH_MODULE_NAME ? function->name : NULL;
        return cell;
    }
    return mp_row_text(row, "%s #%u", function->name, function->id);
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_function *function =
        mp_id_array_find(row->query->profile->functions, (int64_t)row->group->key);
    cells[MEMORY] = mp_memory_cell(row);
    cells[NAME] = function ? name_cell(row, function) : mp_cell_text("?");
    cells[OBJECT] = mp_main_object_cell(row);
    cells[COMPUTING] = mp_cell_number(row->group->computing);
    if (function && function->module) {
        cells[MODULE_NAME] = mp_cell_text(function->module->name);
        cells[MODULE] = mp_cell_text(function->module->path);
    }
}

static bool render(const struct mp_view_request *request)
{
    struct function_namesakes namesakes = {.seen = mp_query_new_table(request->query)};
    for (enum mp_name_length length = 0; length < MP_NAME_LENGTHS; length++)
        namesakes.counts[length] = mp_query_own(
            request->query, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
            (GDestroyNotify)g_hash_table_unref);
    struct mp_ranking ranking = {
        .grouping = {MP_NEED(STACK), mp_code_key, .rekey = join_function, .context = &namesakes},
        .listing = {columns, COLUMNS, .describe = describe},
        .orders = mp_time_first,
        .hides_samples = true,
    };
    return mp_ranking_render(&ranking, request);
}

const struct mp_view mp_functions_view = {
    .name = "functions",
    .summary = "the code that was running, and its main object",
    .render = render,
    .orders = mp_time_first,
};
