#include "report/view/stack_tree.h"

#include "report/query/branches.h"
#include "report/view/ranking.h"

/* Each weight takes this run of columns. */
enum { SHARE, MEMORY, COMPUTING, SAMPLES, MEMORY_SAMPLES, COMPUTE_SAMPLES, WEIGHT_COLUMNS };
enum {
    TOTAL,
    SELF = TOTAL + WEIGHT_COLUMNS,
    DRAWING = SELF + WEIGHT_COLUMNS,
    NAME,
    DEPTH,
    TRUNCATED,
    COLUMNS
};

static const struct mp_column columns[COLUMNS] = {
    [TOTAL + SHARE] = {"percent", "total", MP_CELL_PERCENT},
    [TOTAL + MEMORY] = {NULL, "memory", MP_CELL_PERCENT},
    [TOTAL + COMPUTING] = {NULL, "compute", MP_CELL_PERCENT},
    [TOTAL + SAMPLES] = {"samples", NULL, MP_CELL_COUNT},
    [TOTAL + MEMORY_SAMPLES] = {"memory_samples", NULL, MP_CELL_COUNT},
    [TOTAL + COMPUTE_SAMPLES] = {"compute_samples", NULL, MP_CELL_COUNT},
    [SELF + SHARE] = {"self_percent", "self", MP_CELL_PERCENT},
    [SELF + MEMORY] = {NULL, "memory", MP_CELL_PERCENT},
    [SELF + COMPUTING] = {NULL, "compute", MP_CELL_PERCENT},
    [SELF + SAMPLES] = {"self_samples", NULL, MP_CELL_COUNT},
    [SELF + MEMORY_SAMPLES] = {"self_memory_samples", NULL, MP_CELL_COUNT},
    [SELF + COMPUTE_SAMPLES] = {"self_compute_samples", NULL, MP_CELL_COUNT},
    [DRAWING] = {NULL, "function", MP_CELL_SYMBOL},
    [NAME] = {"name", NULL, MP_CELL_SYMBOL},
    [DEPTH] = {"depth", NULL, MP_CELL_COUNT},
    [TRUNCATED] = {"truncated", NULL, MP_CELL_FLAG},
};

/* A branch that has been opened. */
struct fork {
    GArray *children;
    GPtrArray *chosen; /* under --top, the forks of the first children: those that are given */
    size_t next;       /* child to give */
    size_t margin;     /* the length of the drawing to the left of the children */
};

struct tree {
    const struct mp_query *query;
    const struct mp_view_options *options;
    struct mp_branches *branches;
};

static struct fork *open_fork(struct tree *tree, const struct mp_branch *branch)
{
    struct fork *fork = g_new0(struct fork, 1);
    fork->children = mp_branches_open(tree->branches, branch);
    fork->chosen = tree->options->top ? g_ptr_array_new() : NULL;
    return fork;
}

static void free_fork(struct fork *fork)
{
    g_array_unref(fork->children);
    g_clear_pointer(&fork->chosen, g_ptr_array_unref);
    g_free(fork);
}

static const struct mp_branch *next_candidate(const struct fork *fork)
{
    return &g_array_index(fork->children, struct mp_branch, fork->chosen->len);
}

/* Bottom-up, distant callers count for less, or one function's would take all the rows. */
static double claim_of(const struct tree *tree, const struct fork *fork)
{
    const struct mp_branch *branch = next_candidate(fork);
    double rank = (double)mp_branches_rank(tree->branches, branch);
    return tree->options->tree == MP_TREE_BOTTOM_UP ? rank / branch->depth / branch->depth : rank;
}

static int strongest_first(const void *left, const void *right, void *tree)
{
    double a = claim_of(tree, left), b = claim_of(tree, right);
    return (a < b) - (a > b);
}

static void offer(struct tree *tree, GSequence *queue, struct fork *fork)
{
    if (fork->chosen->len < fork->children->len)
        g_sequence_insert_sorted(queue, fork, strongest_first, tree);
}

/* Picks the heaviest rows. Returns how many branches are left out. */
static uint64_t choose_rows(struct tree *tree, struct fork *root)
{
    g_autoptr(GSequence) queue = g_sequence_new(NULL);
    uint64_t passed_over = root->children->len;
    offer(tree, queue, root);
    for (uint64_t rows = 0; rows < tree->options->top && passed_over > 0; rows++) {
        GSequenceIter *first = g_sequence_get_begin_iter(queue);
        struct fork *parent = g_sequence_get(first);
        struct fork *child = open_fork(tree, next_candidate(parent));
        g_sequence_remove(first);
        g_ptr_array_add(parent->chosen, child);
        passed_over = passed_over - 1 + child->children->len;
        offer(tree, queue, parent);
        offer(tree, queue, child);
    }
    return passed_over;
}

static void describe_weight(const struct mp_query *query, const struct mp_branch_weight *weight,
                            bool for_people, struct mp_cell *cells)
{
    struct mp_group_totals tally = {.samples = weight->samples,
                                    .latency_cycles = weight->latency_cycles};
    bool shown = weight->samples > 0 || !for_people;
    bool split = shown && query->kind == MP_SAMPLES_TIME;
    double scale = 100.0 / (double)mp_query_whole(query);
    cells[SHARE] = mp_cell_real_if(shown, mp_group_percent(query, &tally));
    cells[MEMORY] = mp_cell_real_if(split, scale * weight->at_memory);
    cells[COMPUTING] = mp_cell_real_if(split, scale * weight->computing);
    cells[SAMPLES] = mp_cell_number(weight->samples);
    cells[MEMORY_SAMPLES] = mp_cell_number(weight->at_memory);
    cells[COMPUTE_SAMPLES] = mp_cell_number(weight->computing);
}

static void give_row(const struct tree *tree, const struct mp_branch *branch, GString *drawing,
                     struct mp_sink *sink)
{
    const char *name = branch->function ? branch->function->name : "(cut)";
    struct mp_cell cells[COLUMNS];
    describe_weight(tree->query, &branch->total, sink->for_people, cells + TOTAL);
    describe_weight(tree->query, &branch->self, sink->for_people, cells + SELF);
    cells[DRAWING] = mp_cell_text(g_string_append(drawing, name)->str);
    cells[NAME] = mp_cell_text(name);
    cells[DEPTH] = mp_cell_number(branch->depth - 1);
    cells[TRUNCATED] = mp_cell_number(!branch->function);
    sink->row(sink, cells);
}

/* Only a choice of paths moves the names to the right, so that deep stacks stay on the screen. */
static void give_rows(struct tree *tree, struct fork *root, struct mp_sink *sink)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GString) drawing = g_string_new(NULL);
    g_ptr_array_add(path, root);
    while (path->len > 0) {
        struct fork *fork = path->pdata[path->len - 1];
        size_t given = fork->chosen ? fork->chosen->len : fork->children->len, index = fork->next++;
        if (index == given) {
            free_fork(g_ptr_array_steal_index(path, path->len - 1));
            continue;
        }
        const struct mp_branch *branch = &g_array_index(fork->children, struct mp_branch, index);
        const char *joint = "", *below = "";
        if (path->len == 1) {
            below = "  ";
        } else if (given > 1) {
            joint = index + 1 < given ? "|- " : "`- ";
            below = index + 1 < given ? "|  " : "   ";
        }
        give_row(tree, branch, g_string_append(g_string_truncate(drawing, fork->margin), joint),
                 sink);
        struct fork *child = fork->chosen ? fork->chosen->pdata[index] : open_fork(tree, branch);
        child->margin = g_string_append(g_string_truncate(drawing, fork->margin), below)->len;
        g_ptr_array_add(path, child);
    }
}

static void give_unsampled_row(const struct mp_query *query, struct mp_sink *sink)
{
    struct mp_cell cells[COLUMNS] = {0};
    cells[TOTAL + SHARE] = cells[SELF + SHARE] =
        mp_cell_real_if(true, mp_query_unsampled_percent(query));
    cells[TOTAL + SAMPLES] = cells[SELF + SAMPLES] = cells[DEPTH] = cells[TRUNCATED] =
        mp_cell_number(0);
    cells[DRAWING] = cells[NAME] = mp_cell_text(MP_UNSAMPLED_NAME);
    sink->row(sink, cells);
}

bool mp_tree_render(struct mp_query *query, const struct mp_view_options *options,
                    struct mp_sink *sink, struct mp_error *err)
{
    struct tree tree = {query, options,
                        mp_branches_new(query, options->tree == MP_TREE_BOTTOM_UP, err)};
    if (!tree.branches)
        return false;
    struct mp_branch trunk = mp_branches_root(tree.branches);
    struct fork *root = open_fork(&tree, &trunk);
    g_autofree char *cuts = mp_ranking_count_cut_stacks(query);
    struct mp_table table = {
        .columns = columns,
        .column_count = COLUMNS,
        .omitted_rows = options->top ? choose_rows(&tree, root) : 0,
        .note = query->totals.selected > 0 ? cuts : mp_ranking_why_no_samples(query),
    };
    sink->begin(sink, &table);
    give_rows(&tree, root, sink);
    if (mp_query_unsampled_row(query))
        give_unsampled_row(query, sink);
    sink->end(sink);
    mp_branches_free(tree.branches);
    return true;
}
