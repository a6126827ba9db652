/* view_stacks.c: whole call stacks, as a list. tree.c has the trees. */
#include "report/query/calltree.h"
#include "report/view/ranking.h"
#include "report/view/stack_tree.h"

enum { MEMORY, CUT, STACK, TRUNCATED, OBJECT, AT_MEMORY, COMPUTING, COLUMNS };

static const struct mp_column columns[COLUMNS] = {
    [MEMORY] = {"memory_percent", "memory", MP_CELL_PERCENT},
    [CUT] = {NULL, "", MP_CELL_TEXT},
    [STACK] = {"stack", "stack", MP_CELL_SYMBOLS},
    [TRUNCATED] = {"truncated", NULL, MP_CELL_FLAG},
    [OBJECT] = {"object", NULL, MP_CELL_SYMBOL},
    [AT_MEMORY] = {"memory_samples", NULL, MP_CELL_COUNT},
    [COMPUTING] = {"compute_samples", NULL, MP_CELL_COUNT},
};

struct listing {
    const struct mp_profile *profile;
    struct mp_calltree *tree;
    GPtrArray *names;
};

static bool classify(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group)
{
    *group = (struct mp_group){sample->stack->id, mp_ranking_site_id(query, sample)};
    return true;
}

static uint64_t node_of_stack(const struct mp_group_totals *part, void *context)
{
    struct listing *listing = context;
    return mp_calltree_add(listing->tree, mp_profile_stack(listing->profile, (int64_t)part->key));
}

static bool describe(const struct mp_ranked_row *row, struct mp_cell *cells,
                     struct mp_error *err G_GNUC_UNUSED)
{
    struct listing *listing = row->context;
    uint32_t node = row->tally->key;
    g_ptr_array_set_size(listing->names, 0);
    while (node > MP_CALL_CUT) {
        struct mp_call call = mp_calltree_call(listing->tree, node);
        g_ptr_array_add(listing->names, (char *)call.function->name);
        node = call.parent;
    }
    cells[MEMORY] = mp_ranking_memory_cell(row);
    cells[CUT] = mp_cell_text(node == MP_CALL_CUT ? "cut" : NULL);
    cells[STACK] = mp_cell_list(listing->names);
    cells[TRUNCATED] = mp_cell_number(node == MP_CALL_CUT);
    cells[OBJECT] = mp_ranking_main_object_cell(row);
    cells[AT_MEMORY] = mp_cell_number(row->tally->with_address);
    cells[COMPUTING] = mp_cell_number(row->tally->computing);
    return true;
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    if (options->tree != MP_TREE_NONE)
        return mp_tree_render(query, options, sink, err);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct listing listing = {query->profile, mp_calltree_new(query->profile), names};
    struct mp_ranking ranking = {
        .grouping = {MP_NEED(STACK) | MP_NEED(OBJECT), classify},
        .regrouping = {node_of_stack, &listing},
        .columns = columns,
        .column_count = COLUMNS,
        .describe = describe,
        .hides_samples = true,
        .make_note = mp_ranking_count_cut_stacks,
    };
    bool rendered = mp_ranking_render(&ranking, query, options, sink, err);
    mp_calltree_free(listing.tree);
    return rendered;
}

const struct mp_view mp_stacks_view = {
    .name = "stacks",
    .summary = "whole call stacks, as a list or a --tree",
    .render = render,
};
