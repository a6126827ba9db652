/* view_stacks.c: whole call stacks, as a list.  stack_tree.c has the trees. */
#include "report/query/calltree.h"
#include "report/view/ranking.h"
#include "report/view/stack_tree.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    COLUMN(MEMORY, "memory_percent", "memory", MP_CELL_PERCENT)                                    \
    COLUMN(CUT, NULL, "", MP_CELL_TEXT)                                                            \
    COLUMN(STACK, "stack", "stack", MP_CELL_SYMBOLS)                                               \
    COLUMN(TRUNCATED, "truncated", NULL, MP_CELL_FLAG)                                             \
    COLUMN(OBJECT, "object", NULL, MP_CELL_SYMBOL)                                                 \
    COLUMN(AT_MEMORY, "memory_samples", NULL, MP_CELL_COUNT)                                       \
    COLUMN(COMPUTING, "compute_samples", NULL, MP_CELL_COUNT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static uint64_t key_of(const struct mp_sample *sample)
{
    return sample->stack->id;
}

static uint64_t node_of_stack(const struct mp_query *query, const struct mp_group_totals *part,
                              void *tree)
{
    return mp_calltree_add(tree, mp_profile_stack(query->profile, (int64_t)part->key));
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    GPtrArray *names = mp_row_list(row);
    bool is_cut = mp_calltree_names(row->context, row->group->key, names);
    cells[MEMORY] = mp_memory_cell(row);
    cells[CUT] = mp_cell_text(is_cut ? "cut" : NULL);
    cells[STACK] = mp_cell_list(names);
    cells[TRUNCATED] = mp_cell_number(is_cut);
    cells[OBJECT] = mp_main_object_cell(row);
    cells[AT_MEMORY] = mp_cell_number(row->group->with_address);
    cells[COMPUTING] = mp_cell_number(row->group->computing);
}

static bool render(const struct mp_view_request *request)
{
    if (request->options->tree != MP_TREE_NONE)
        return mp_stack_tree_render(request);
    struct mp_calltree *tree = mp_calltree_new(request->query->profile);
    struct mp_ranking ranking = {
        .grouping = {MP_NEED(STACK), key_of, .rekey = node_of_stack, .context = tree},
        .listing = {columns, COLUMNS, .describe = describe},
        .hides_samples = true,
        .make_note = mp_note_cut_stacks,
    };
    bool rendered = mp_ranking_render(&ranking, request);
    mp_calltree_free(tree);
    return rendered;
}

const struct mp_view mp_stacks_view = {
    .name = "stacks",
    .summary = "whole call stacks, as a list or a --tree",
    .render = render,
};
