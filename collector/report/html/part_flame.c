/* part_flame.c: the heaviest calls of the call tree, each with its weight by activity and time. */
#include "report/html/json_strings.h"
#include "report/html/parts.h"
#include "report/query/calltree.h"
#include "util/search.h"

enum { MAX_CALLS = 2000 };

struct flame_graph {
    const struct mp_html_overview *overview;
    struct mp_calltree *tree;
    GArray *weights; /* of uint64_t, by node */
    uint32_t *rows;  /* by node: its row, or that of its nearest caller that has one */
    size_t node_count;
    struct mp_count_grid *grid;
};

static bool add_weight(const struct mp_sample *sample, void *context)
{
    struct flame_graph *flame = context;
    uint32_t node = mp_calltree_add(flame->tree, sample->stack);
    g_array_set_size(flame->weights, mp_calltree_size(flame->tree));
    g_array_index(flame->weights, uint64_t, node) +=
        mp_query_weight(flame->overview->query, sample);
    return true;
}

static int descending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return MP_COMPARE(b, a);
}

/* Adds each call's weight to its callers. Returns the weight that a call must exceed to be kept. */
static uint64_t find_threshold(struct flame_graph *flame)
{
    uint64_t *weights = &g_array_index(flame->weights, uint64_t, 0);
    for (uint32_t node = flame->node_count - 1; node > MP_CALL_ROOT; node--)
        weights[mp_calltree_call(flame->tree, node).parent] += weights[node];
    if (flame->node_count <= MAX_CALLS)
        return 0;
    g_autoptr(GArray) sorted = g_array_copy(flame->weights);
    g_array_sort(sorted, descending);
    return g_array_index(sorted, uint64_t, MAX_CALLS);
}

/* Each call is [its caller's row, name, module]. */
static json_t *choose_calls(struct flame_graph *flame, uint64_t threshold)
{
    json_t *calls = json_pack("[[isn]]", -1, "all");
    for (uint32_t node = MP_CALL_CUT; node < flame->node_count; node++) {
        struct mp_call call = mp_calltree_call(flame->tree, node);
        flame->rows[node] = flame->rows[call.parent];
        if (g_array_index(flame->weights, uint64_t, node) <= threshold)
            continue;
        const struct mp_module *module = call.function ? call.function->module : NULL;
        const char *name = call.function ? call.function->name : "(stack cut short)";
        if (module && module->is_script)
            name = mp_sites_function_label(flame->overview->query->sites, call.function);
        flame->rows[node] = json_array_size(calls);
        json_array_append_new(calls, json_pack("[ioo]", (int)flame->rows[call.parent],
                                               mp_html_symbol(name),
                                               mp_html_symbol(module ? module->name : NULL)));
    }
    return calls;
}

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct flame_graph *flame = context;
    uint32_t node = mp_calltree_add(flame->tree, sample->stack);
    size_t row = node < flame->node_count ? flame->rows[node] : 0;
    mp_html_count_activity(flame->overview, sample, flame->grid, row * MP_HTML_ACTIVITIES);
    return true;
}

static json_t *describe_flame(struct flame_graph *flame, struct mp_error *err)
{
    if (!mp_html_scan(flame->overview, MP_NEED(STACK), add_weight, flame, err))
        return NULL;
    flame->node_count = mp_calltree_size(flame->tree);
    g_array_set_size(flame->weights, flame->node_count);
    flame->rows = g_new0(uint32_t, flame->node_count);
    uint64_t threshold = find_threshold(flame);
    json_auto_t *calls = choose_calls(flame, threshold);
    flame->grid =
        mp_count_grid_new(json_array_size(calls) * MP_HTML_ACTIVITIES, flame->overview->bins);
    if (!mp_html_scan(flame->overview, MP_NEED(STACK), count_sample, flame, err))
        return NULL;
    return json_pack("{sO so sI}", "calls", calls, "weights", mp_count_grid_json(flame->grid),
                     "threshold", (json_int_t)threshold);
}

json_t *mp_html_flame(const struct mp_html_overview *overview, struct mp_error *err)
{
    struct flame_graph flame = {.overview = overview,
                                .tree = mp_calltree_new(overview->query->profile),
                                .weights = g_array_new(false, true, sizeof(uint64_t))};
    json_t *described = describe_flame(&flame, err);
    g_free(flame.grid);
    g_free(flame.rows);
    g_array_unref(flame.weights);
    mp_calltree_free(flame.tree);
    return described;
}
