/* view_numa.c: local and remote accesses, and why those to each object are remote. */
#include "report/analysis/placement.h"
#include "report/query/topology.h"
#include "report/view/numa_traffic.h"
#include "util/units.h"

enum { BY_OBJECT, BY_MATRIX, BY_THREAD, BY_FUNCTION, BY_REGION };
static const char *const units[] = {
    [BY_OBJECT] = "object",     [BY_MATRIX] = "matrix", [BY_THREAD] = "thread",
    [BY_FUNCTION] = "function", [BY_REGION] = "region", NULL};

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_WEIGHT_COLUMNS(COLUMN, NULL)                                                                \
    COLUMN(REMOTE, "remote_percent", "remote", MP_CELL_PERCENT)                                    \
    COLUMN(LOCAL, "local_percent", NULL, MP_CELL_PERCENT)                                          \
    COLUMN(PLACED_SAMPLES, "placed_samples", NULL, MP_CELL_COUNT)                                  \
    COLUMN(PATTERN, "pattern", "pattern", MP_CELL_TEXT)                                            \
    COLUMN(PREDICTED, "predicted", NULL, MP_CELL_FLAG)                                             \
    COLUMN(ALLOCATOR_TEXT, NULL, "allocator", MP_CELL_TEXT)                                        \
    COLUMN(TOUCHER_TEXT, NULL, "toucher", MP_CELL_TEXT)                                            \
    COLUMN(USER_TEXT, NULL, "user", MP_CELL_TEXT)                                                  \
    COLUMN(NAME, "name", "object", MP_CELL_SYMBOL)                                                 \
    COLUMN(KIND, "kind", NULL, MP_CELL_TEXT)                                                       \
    COLUMN(ALLOCATOR, "allocated_by", NULL, MP_CELL_ID)                                            \
    COLUMN(TOUCHER, "first_touched_by", NULL, MP_CELL_ID)                                          \
    COLUMN(TOUCHER_FUNCTION, "first_touched_in", NULL, MP_CELL_SYMBOL)                             \
    COLUMN(TOUCHER_NODE, "first_touch_node", NULL, MP_CELL_ID)                                     \
    COLUMN(USER, "used_by", NULL, MP_CELL_ID)                                                      \
    COLUMN(USER_COUNT, "threads", NULL, MP_CELL_COUNT)                                             \
    COLUMN(MEMORY_NODE, "memory_node", NULL, MP_CELL_ID)                                           \
    COLUMN(MEMORY_NODE_SHARE, "memory_node_percent", NULL, MP_CELL_PERCENT)                        \
    COLUMN(STORES, "store_percent", NULL, MP_CELL_PERCENT)                                         \
    COLUMN(PAGE_MOVES, "page_moves", NULL, MP_CELL_COUNT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static struct mp_cell main_thread_cell(struct mp_row *row, const struct mp_main_thread *who)
{
    if (who->thread_count > 1)
        return mp_row_text(row, "%d +%u", who->thread->tid, who->thread_count - 1);
    return who->thread ? mp_row_text(row, "%d", who->thread->tid) : (struct mp_cell){0};
}

static void describe_object(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_object_placement *object = row->item;
    const struct mp_function *toucher = object->first_touched_in;
    mp_row_set_weight(row, &object->weight.all);
    cells[REMOTE] = mp_remote_cell(&object->weight);
    cells[LOCAL] = mp_cell_real_if(cells[REMOTE].known, 100 - cells[REMOTE].real);
    cells[PLACED_SAMPLES] = mp_cell_number(object->weight.placed_samples);
    cells[PATTERN] = mp_cell_text(mp_pattern_names[object->pattern]);
    cells[PREDICTED] = mp_cell_number(object->predicted);
    cells[ALLOCATOR_TEXT] = main_thread_cell(row, &object->allocator);
    cells[TOUCHER_TEXT] = main_thread_cell(row, &object->first_toucher);
    cells[USER_TEXT] = main_thread_cell(row, &object->user);
    cells[NAME] = mp_site_cell(object->site);
    cells[KIND] = mp_cell_text(mp_memory_kind_name(object->site->kind));
    cells[ALLOCATOR] = mp_tid_cell(object->allocator.thread);
    cells[TOUCHER] = mp_tid_cell(object->first_toucher.thread);
    cells[TOUCHER_FUNCTION] = mp_cell_text(toucher ? toucher->name : NULL);
    cells[TOUCHER_NODE] = mp_node_cell(object->first_touch_node);
    cells[USER] = mp_tid_cell(object->user.thread);
    cells[USER_COUNT] = mp_cell_number(object->user.thread_count);
    cells[MEMORY_NODE] = mp_node_cell(object->memory_node);
    cells[MEMORY_NODE_SHARE] =
        mp_cell_real_if(cells[MEMORY_NODE].known, object->memory_node_percent);
    cells[STORES] = mp_cell_real_if(row->query->kind != MP_SAMPLES_FAULTS, object->store_percent);
    cells[PAGE_MOVES] = mp_cell_number(object->page_moves);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void append_totals(GString *note, const struct mp_query *query, unsigned node_count,
                          const GArray *parts, const GArray *objects)
{
    g_autoptr(GArray) sums = mp_traffic_sum(parts, 0);
    const struct mp_traffic *total = &g_array_index(sums, struct mp_traffic, 0);
    const struct mp_numa_weight *weight = &total->weight;
    if (weight->local + weight->remote == 0) {
        g_string_append(note, "The nodes are unknown: neither physical addresses nor move_pages "
                              "told where the sampled pages were, or the CPUs' nodes are missing.");
        return;
    }
    uint64_t moves = 0, unplaced = weight->all.samples - weight->placed_samples;
    for (guint i = 0; i < objects->len; i++)
        moves += g_array_index(objects, struct mp_object_placement, i).page_moves;
    static const char *const measures[] = {[MP_SAMPLES_TIME] = "time at memory accesses",
                                           [MP_SAMPLES_ACCESSES] = "accesses",
                                           [MP_SAMPLES_FAULTS] = "faults"};
    g_string_append_printf(note, "Remote: %.1f%% of the %s.", mp_numa_weight_remote_percent(weight),
                           mp_query_weighs_latency(query) ? "latency" : measures[query->kind]);
    if (unplaced)
        g_string_append_printf(note, " Node unknown: %s of %s samples.",
                               mp_spell_count(unplaced).text,
                               mp_spell_count(weight->all.samples).text);
    if (node_count > 1)
        g_string_append_printf(note, " Seen: %s change%s of a thread's node, %s page move%s.",
                               mp_spell_count(total->node_changes).text,
                               plural(total->node_changes), mp_spell_count(moves).text,
                               plural(moves));
}

static bool list_objects(const GArray *objects, bool has_one_node, GString *note,
                         const struct mp_view_request *request)
{
    struct mp_column shown[COLUMNS];
    memcpy(shown, columns, sizeof shown);
    if (has_one_node) {
        shown[REMOTE].title = NULL;
        shown[PATTERN].title = "prediction";
        g_string_append(note, " The patterns are a prediction: what would happen if each thread "
                              "ran on a node of its own.");
    }
    if (request->sink->for_people)
        g_string_append(note, " The thread ids are of who mostly allocated, first touched and used "
                              "each object; +N counts the others.");
    struct mp_listing listing = {
        shown,           COLUMNS,           objects,
        describe_object, .note = note->str, .if_empty = MP_NO_OBJECTS_NOTE};
    return mp_listing_render(&listing, request);
}

static bool render(const struct mp_view_request *request)
{
    static const enum mp_traffic_owner owners[] = {[BY_THREAD] = MP_OWNER_THREAD,
                                                   [BY_FUNCTION] = MP_OWNER_FUNCTION,
                                                   [BY_REGION] = MP_OWNER_REGION};
    struct mp_query *query = request->query;
    const struct mp_topology *topology = mp_topology_of(query, request->err);
    if (!topology)
        return false;
    /* With several nodes, the note needs both the objects and the traffic. */
    bool has_one_node = topology->node_count == 1, by_object = request->options->unit == BY_OBJECT;
    enum mp_traffic_owner owner = owners[request->options->unit];
    const GArray *objects = NULL;
    g_autoptr(GArray) traffic = NULL;
    if ((!has_one_node || by_object) && !(objects = mp_placements_of(query, request->err)))
        return false;
    if ((!has_one_node || !by_object) && !(traffic = mp_traffic_find(query, owner, request->err)))
        return false;

    g_autoptr(GString) note = g_string_new(NULL);
    if (has_one_node)
        g_string_append(note, "The machine has one NUMA node, so nothing was remote.");
    else if (traffic->len > 0)
        append_totals(note, query, topology->node_count, traffic, objects);
    if (!has_one_node || by_object)
        mp_note_left_out(note, query, mp_query_unknown_samples(query));
    return by_object ? list_objects(objects, has_one_node, note, request)
                     : mp_numa_list_traffic(traffic, owner, note->str, request);
}

const struct mp_view mp_numa_view = {
    .name = "numa",
    .summary = "local and remote accesses; --by object, matrix, thread, function or region",
    .render = render,
    .further_fields = MP_EVERY_FIELD,
    .units = units,
};
