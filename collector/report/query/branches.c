#include "report/query/branches.h"

#include "report/query/calltree.h"
#include "util/radix_sort.h"
#include "util/search.h"

/* The call tree's nodes in depth-first order, which makes each subtree a run of them. */
struct branch_node {
    const struct mp_function *function;
    uint32_t parent, end;
    struct mp_branch_weight before; /* the sum over all earlier nodes */
};

struct mp_branches {
    bool bottom_up, by_latency;
    struct branch_node *nodes; /* with one more at the end, for its sum */
    uint32_t node_count;
    /* Bottom-up, a branch is a run of these: the nodes whose callers are its path. */
    struct mp_keyed *members;
    uint32_t *ancestors; /* for each node, the caller that its branch has reached */
};

static void add_weight(struct mp_branch_weight *sum, const struct mp_branch_weight *part)
{
    sum->latency_cycles += part->latency_cycles;
    sum->samples += part->samples;
    sum->at_memory += part->at_memory;
    sum->computing += part->computing;
}

static void add_run(struct mp_branch_weight *sum, const struct branch_node *first,
                    const struct branch_node *end)
{
    sum->latency_cycles += end->before.latency_cycles - first->before.latency_cycles;
    sum->samples += end->before.samples - first->before.samples;
    sum->at_memory += end->before.at_memory - first->before.at_memory;
    sum->computing += end->before.computing - first->before.computing;
}

struct stack_weights {
    GArray *stacks;
    struct mp_branch_weight *weights; /* for each stack, and last for the stand-in */
};

static bool weigh_sample(const struct mp_sample *sample, void *context)
{
    struct stack_weights *by_stack = context;
    const struct mp_access *access = &sample->access;
    size_t index = sample->stack->id ? mp_id_array_index(by_stack->stacks, sample->stack)
                                     : by_stack->stacks->len;
    add_weight(&by_stack->weights[index],
               &(struct mp_branch_weight){access->latency_cycles, 1, mp_access_has_address(access),
                                          access->resolution == MP_RESOLUTION_COMPUTE});
    return true;
}

/* Puts the tree's nodes in depth-first order, and returns the new position of each. */
static uint32_t *lay_out(struct mp_branches *branches, const struct mp_calltree *tree)
{
    uint32_t count = branches->node_count = mp_calltree_size(tree);
    uint32_t *places = g_new0(uint32_t, count);
    g_autofree uint32_t *descendants = g_new0(uint32_t, count);
    for (uint32_t i = count - 1; i > MP_CALL_ROOT; i--)
        descendants[mp_calltree_call(tree, i).parent] += descendants[i] + 1;
    /* A node's end grows with each child that is placed. */
    struct branch_node *nodes = branches->nodes = g_new0(struct branch_node, count + 1);
    nodes[0].end = 1;
    for (uint32_t i = MP_CALL_ROOT + 1; i < count; i++) {
        struct mp_call call = mp_calltree_call(tree, i);
        uint32_t parent = places[call.parent], place = places[i] = nodes[parent].end;
        nodes[parent].end += descendants[i] + 1;
        nodes[place] =
            (struct branch_node){.function = call.function, .parent = parent, .end = place + 1};
    }
    return places;
}

static void build(struct mp_branches *branches, const struct mp_profile *profile,
                  const struct mp_branch_weight *weights)
{
    size_t stack_count = profile->stacks->len;
    struct mp_calltree *tree = mp_calltree_new(profile);
    g_autofree uint32_t *calls = g_new0(uint32_t, stack_count + 1);
    for (size_t i = 0; i <= stack_count; i++) {
        if (weights[i].samples > 0)
            calls[i] = mp_calltree_add(
                tree, i < stack_count ? &g_array_index(profile->stacks, struct mp_stack, i)
                                      : mp_profile_stack(profile, 0));
    }
    g_autofree uint32_t *places = lay_out(branches, tree);
    mp_calltree_free(tree);
    for (size_t i = 0; i <= stack_count; i++)
        add_weight(&branches->nodes[places[calls[i]] + 1].before, &weights[i]);
    for (size_t i = 1; i <= branches->node_count; i++)
        add_weight(&branches->nodes[i].before, &branches->nodes[i - 1].before);
}

static void init_members(struct mp_branches *branches)
{
    branches->members = g_new(struct mp_keyed, branches->node_count);
    branches->ancestors = g_new(uint32_t, branches->node_count);
    for (uint32_t i = 0; i < branches->node_count; i++)
        branches->members[i].index = branches->ancestors[i] = i;
}

struct mp_branches *mp_branches_new(struct mp_query *query, bool bottom_up, struct mp_error *err)
{
    GArray *stacks = query->profile->stacks;
    g_autofree struct mp_branch_weight *weights = g_new0(struct mp_branch_weight, stacks->len + 1);
    uint32_t fields =
        MP_NEED(STACK) | MP_NEED(RESOLUTION) | mp_query_available(query, MP_NEED(LATENCY));
    if (!mp_query_scan(query, fields, weigh_sample, &(struct stack_weights){stacks, weights}, err))
        return NULL;
    struct mp_branches *branches = g_new(struct mp_branches, 1);
    *branches =
        (struct mp_branches){.bottom_up = bottom_up, .by_latency = mp_query_weighs_latency(query)};
    build(branches, query->profile, weights);
    if (bottom_up)
        init_members(branches);
    return branches;
}

void mp_branches_free(struct mp_branches *branches)
{
    g_free(branches->nodes);
    g_free(branches->members);
    g_free(branches->ancestors);
    g_free(branches);
}

struct mp_branch mp_branches_root(const struct mp_branches *branches)
{
    /* Members are functions, which the root and the node for missing frames are not. */
    uint32_t first = branches->bottom_up ? MP_CALL_CUT + 1 : MP_CALL_ROOT;
    return (struct mp_branch){.first = first, .count = branches->node_count - first};
}

static void find_callees(const struct mp_branches *branches, const struct mp_branch *branch,
                         GArray *children)
{
    const struct branch_node *nodes = branches->nodes;
    for (uint32_t i = branch->first + 1; i < nodes[branch->first].end; i = nodes[i].end) {
        struct mp_branch child = {
            .function = nodes[i].function, .depth = branch->depth + 1, .first = i};
        add_run(&child.self, &nodes[i], &nodes[i + 1]);
        add_run(&child.total, &nodes[i], &nodes[nodes[i].end]);
        if (child.total.samples > 0)
            g_array_append_val(children, child);
    }
}

/* Members stay in depth-first order, so a recursive one follows the member that it lies under. */
static void weigh_members(const struct mp_branches *branches, struct mp_branch *branch)
{
    const struct branch_node *nodes = branches->nodes;
    uint32_t counted_to = 0;
    for (uint32_t m = branch->first; m < branch->first + branch->count; m++) {
        uint32_t i = branches->members[m].index;
        add_run(&branch->self, &nodes[i], &nodes[i + 1]);
        if (i >= counted_to) {
            counted_to = nodes[i].end;
            add_run(&branch->total, &nodes[i], &nodes[counted_to]);
        }
    }
}

enum { KEY_NO_CALLER, KEY_CUT, KEY_FIRST_FUNCTION };

static void find_callers(struct mp_branches *branches, const struct mp_branch *branch,
                         GArray *children)
{
    struct mp_keyed *members = branches->members + branch->first;
    for (uint32_t m = 0; m < branch->count; m++) {
        uint32_t *ancestor = &branches->ancestors[members[m].index];
        if (branch->depth > 0)
            *ancestor = branches->nodes[*ancestor].parent;
        const struct mp_function *function = branches->nodes[*ancestor].function;
        members[m].key = function ? KEY_FIRST_FUNCTION + (uint64_t)function->id
                                  : (*ancestor == MP_CALL_ROOT ? KEY_NO_CALLER : KEY_CUT);
    }
    mp_sort_keyed(members, branch->count);
    for (uint32_t m = 0, end = 0; m < branch->count; m = end) {
        while (end < branch->count && members[end].key == members[m].key)
            end++;
        struct mp_branch child = {
            .function = branches->nodes[branches->ancestors[members[m].index]].function,
            .depth = branch->depth + 1,
            .first = branch->first + m,
            .count = end - m};
        if (members[m].key != KEY_NO_CALLER) {
            weigh_members(branches, &child);
            g_array_append_val(children, child);
        }
    }
}

uint64_t mp_branches_rank(const struct mp_branches *branches, const struct mp_branch *branch)
{
    const struct mp_branch_weight *weight = branches->bottom_up ? &branch->self : &branch->total;
    return branches->by_latency ? weight->latency_cycles : weight->samples;
}

static int heaviest_first(const void *left, const void *right, void *branches)
{
    const struct mp_branch *a = left, *b = right;
    uint64_t rank_a = mp_branches_rank(branches, a), rank_b = mp_branches_rank(branches, b);
    return rank_a != rank_b ? MP_COMPARE(rank_b, rank_a)
                            : MP_COMPARE(b->total.samples, a->total.samples);
}

GArray *mp_branches_open(struct mp_branches *branches, const struct mp_branch *branch)
{
    GArray *children = g_array_new(false, false, sizeof(struct mp_branch));
    if (branches->bottom_up)
        find_callers(branches, branch, children);
    else
        find_callees(branches, branch, children);
    g_array_sort_with_data(children, heaviest_first, branches);
    return children;
}
