#include "report/view/stack_tree.h"

#include "report/query/branches.h"
#include "report/view/listing.h"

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
struct open_branch {
    GArray *children;
    GPtrArray *chosen; /* under --top, the nodes of the first children: those that are given */
    size_t next;       /* child to give */
    size_t margin;     /* the length of the drawing to the left of the children */
};

struct tree_writer {
    const struct mp_query *query;
    const struct mp_view_options *options;
    struct mp_branches *branches;
};

static struct open_branch *open_node(struct tree_writer *tree, const struct mp_branch *branch)
{
    struct open_branch *node = g_new0(struct open_branch, 1);
    node->children = mp_branches_open(tree->branches, branch);
    node->chosen = tree->options->top ? g_ptr_array_new() : NULL;
    return node;
}

static void free_node(struct open_branch *node)
{
    g_array_unref(node->children);
    g_clear_pointer(&node->chosen, g_ptr_array_unref);
    g_free(node);
}

static const struct mp_branch *next_candidate(const struct open_branch *node)
{
    return &g_array_index(node->children, struct mp_branch, node->chosen->len);
}

/* Bottom-up, distant callers count for less, or one function's would take all the rows. */
static double priority_of(const struct tree_writer *tree, const struct open_branch *node)
{
    const struct mp_branch *branch = next_candidate(node);
    double rank = (double)mp_branches_rank(tree->branches, branch);
    return tree->options->tree == MP_TREE_BOTTOM_UP ? rank / branch->depth / branch->depth : rank;
}

static int by_priority(const void *left, const void *right, void *tree)
{
    double a = priority_of(tree, left), b = priority_of(tree, right);
    return MP_COMPARE(b, a);
}

static void offer(struct tree_writer *tree, GSequence *queue, struct open_branch *node)
{
    if (node->chosen->len < node->children->len)
        g_sequence_insert_sorted(queue, node, by_priority, tree);
}

/* Picks the heaviest rows. Returns how many branches are left out. */
static uint64_t choose_rows(struct tree_writer *tree, struct open_branch *root)
{
    g_autoptr(GSequence) queue = g_sequence_new(NULL);
    uint64_t left_out = root->children->len;
    offer(tree, queue, root);
    for (uint64_t rows = 0; rows < tree->options->top && left_out > 0; rows++) {
        GSequenceIter *first = g_sequence_get_begin_iter(queue);
        struct open_branch *parent = g_sequence_get(first);
        struct open_branch *child = open_node(tree, next_candidate(parent));
        g_sequence_remove(first);
        g_ptr_array_add(parent->chosen, child);
        left_out = left_out - 1 + child->children->len;
        offer(tree, queue, parent);
        offer(tree, queue, child);
    }
    return left_out;
}

static void describe_weight(const struct mp_query *query, const struct mp_branch_weight *weight,
                            bool for_people, struct mp_cell *cells)
{
    bool shown = weight->samples > 0 || !for_people;
    bool split = shown && query->kind == MP_SAMPLES_TIME;
    double scale = 100.0 / (double)mp_query_whole(query);
    cells[SHARE] =
        mp_cell_real_if(shown, mp_query_percent(query, weight->samples, weight->latency_cycles));
    cells[MEMORY] = mp_cell_real_if(split, scale * weight->at_memory);
    cells[COMPUTING] = mp_cell_real_if(split, scale * weight->computing);
    cells[SAMPLES] = mp_cell_number(weight->samples);
    cells[MEMORY_SAMPLES] = mp_cell_number(weight->at_memory);
    cells[COMPUTE_SAMPLES] = mp_cell_number(weight->computing);
}

static void write_row(const struct tree_writer *tree, const struct mp_branch *branch,
                      GString *drawing, struct mp_sink *sink)
{
    const char *name = branch->function ? branch->function->name : "(cut)";
    if (branch->function && mp_function_is_script(branch->function))
        name = mp_sites_function_label(tree->query->sites, branch->function);
    struct mp_cell cells[COLUMNS];
    describe_weight(tree->query, &branch->total, sink->for_people, cells + TOTAL);
    describe_weight(tree->query, &branch->self, sink->for_people, cells + SELF);
    cells[DRAWING] = mp_cell_text(g_string_append(drawing, name)->str);
    cells[NAME] = mp_cell_text(name);
    cells[DEPTH] = mp_cell_number(branch->depth - 1);
    cells[TRUNCATED] = mp_cell_number(!branch->function);
    sink->row(sink, cells);
}

/* Names are indented only where the tree branches, so that deep stacks stay on the screen. */
static void write_rows(struct tree_writer *tree, struct open_branch *root, struct mp_sink *sink)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GString) drawing = g_string_new(NULL);
    g_ptr_array_add(path, root);
    while (path->len > 0) {
        struct open_branch *node = path->pdata[path->len - 1];
        size_t given = node->chosen ? node->chosen->len : node->children->len, index = node->next++;
        if (index == given) {
            free_node(g_ptr_array_steal_index(path, path->len - 1));
            continue;
        }
        const struct mp_branch *branch = &g_array_index(node->children, struct mp_branch, index);
        const char *joint = "", *below = "";
        if (path->len == 1) {
            below = "  ";
        } else if (given > 1) {
            joint = index + 1 < given ? "|- " : "`- ";
            below = index + 1 < given ? "|  " : "   ";
        }
        write_row(tree, branch, g_string_append(g_string_truncate(drawing, node->margin), joint),
                  sink);
        struct open_branch *child =
            node->chosen ? node->chosen->pdata[index] : open_node(tree, branch);
        child->margin = g_string_append(g_string_truncate(drawing, node->margin), below)->len;
        g_ptr_array_add(path, child);
    }
}

static void write_unsampled_row(const struct mp_query *query, struct mp_sink *sink)
{
    struct mp_cell cells[COLUMNS] = {0};
    cells[TOTAL + SHARE] = cells[SELF + SHARE] =
        mp_cell_real_if(true, mp_query_unsampled_percent(query));
    cells[TOTAL + SAMPLES] = cells[SELF + SAMPLES] = cells[DEPTH] = cells[TRUNCATED] =
        mp_cell_number(0);
    cells[DRAWING] = cells[NAME] = mp_cell_text(MP_UNSAMPLED_NAME);
    sink->row(sink, cells);
}

bool mp_stack_tree_render(const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    const struct mp_view_options *options = request->options;
    struct mp_sink *sink = request->sink;
    struct tree_writer tree = {
        query, options, mp_branches_new(query, options->tree == MP_TREE_BOTTOM_UP, request->err)};
    if (!tree.branches)
        return false;
    struct mp_branch root_branch = mp_branches_root(tree.branches);
    struct open_branch *root = open_node(&tree, &root_branch);
    g_autofree char *cuts = mp_note_cut_stacks(query);
    struct mp_table table = {
        .columns = columns,
        .column_count = COLUMNS,
        .omitted_rows = options->top ? choose_rows(&tree, root) : 0,
        .note = query->totals.selected > 0 ? cuts : mp_why_no_samples(query),
    };
    sink->begin(sink, &table);
    write_rows(&tree, root, sink);
    if (mp_query_unsampled_row(query))
        write_unsampled_row(query, sink);
    sink->end(sink);
    mp_branches_free(tree.branches);
    return true;
}
